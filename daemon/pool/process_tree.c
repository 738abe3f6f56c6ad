#include "daemon/pool/process_tree.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/size.h"

#include <glob.h>
#include <stdlib.h>

#define MAX_PROCESSES 1024

/* In /proc/PID/stat, the four times start at this field after the program's name. */
#define FIRST_TIME_FIELD 11

static struct texts words_read(struct arena *arena, const char *path)
{
    struct loaded_file file;
    struct error ignored;
    const char *text =
        file_load(arena, path, MIB, NULL, &file, &ignored) ? (const char *)file.content.data : "";
    return text_split(arena, strrchr(text, ')') ? strrchr(text, ')') + 1 : text, " \n");
}

uint64_t process_tree_ticks(pid_t pid)
{
    struct arena arena = {0};
    struct texts pids = {0};
    uint64_t ticks = 0;
    LIST_PUSH(&arena, &pids, arena_format(&arena, "%d", (int)pid));
    for (size_t i = 0; i < pids.count && i < MAX_PROCESSES; i++) {
        struct texts fields =
            words_read(&arena, arena_format(&arena, "/proc/%s/stat", pids.items[i]));
        for (size_t field = FIRST_TIME_FIELD; field < FIRST_TIME_FIELD + 4 && field < fields.count;
             field++)
            ticks += strtoull(fields.items[field], NULL, 10);
        glob_t lists = {0};
        glob(arena_format(&arena, "/proc/%s/task/*/children", pids.items[i]), GLOB_NOSORT, NULL,
             &lists);
        if (!i)
            ticks = lists.gl_pathc ? ticks + 1 : 0;
        for (size_t list = 0; list < lists.gl_pathc; list++) {
            struct texts children = words_read(&arena, lists.gl_pathv[list]);
            LIST_EACH (child, &children)
                LIST_PUSH(&arena, &pids, *child);
        }
        globfree(&lists);
    }
    arena_release(&arena);
    return ticks;
}
