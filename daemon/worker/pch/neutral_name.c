#include "daemon/worker/pch/neutral_name.h"

#include <sys/mman.h>
#include <unistd.h>

#define NEUTRAL_NAME "kcache-7c1e94d2.cu"

/* A precompiled header holds the program's name this many times, and once more for each string
 * literal that has the name. Any other count is taken for an expansion. */
#define NAME_COPIES 3

static const char *name_of(const struct request *request)
{
    return *request->name ? request->name : DEFAULT_PROGRAM_NAME;
}

const char *neutral_name_of(struct arena *arena, const struct request *request)
{
    const char *name = name_of(request);
    return arena_format(arena, "%.*s" NEUTRAL_NAME, (int)(text_base_name(name) - name), name);
}

bool neutral_name_was_expanded(int fd)
{
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    char *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return true;
    size_t copies = 0;
    for (const char *next = data;
         (next = memmem(next, size - (size_t)(next - data), NEUTRAL_NAME, strlen(NEUTRAL_NAME)));
         next++)
        copies++;
    munmap(data, size);
    return copies != NAME_COPIES;
}

bool program_name_was_sought(const struct snapshot *snapshot, const struct request *request)
{
    LIST_EACH (entry, &snapshot->entries)
        if (text_equal(text_base_name(entry->path), text_base_name(name_of(request))))
            return true;
    return false;
}
