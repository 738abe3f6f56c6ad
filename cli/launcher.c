#include "cli/launcher.h"

#include "cli/output/print.h"
#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/wrappers.h"
#include "tools/cached_tool.h"

#include <elf.h>
#include <limits.h>

const char *tool_executable_find(struct arena *arena, const char *name)
{
    char found[PATH_MAX];
    if (!wrapped_program_find(name, found) || !file_has_magic(found, ELFMAG))
        return NULL;
    const char *path = path_resolve(arena, found);
    return tool_of_path(path) ? path : NULL;
}

int launcher_run(struct command *command, struct texts words)
{
    /* The name may lead back to kcache, or to another cache. */
    char found[PATH_MAX];
    if (wrapped_program_choose(words.items[0], found)) {
        words.items[0] = arena_text(&command->arena, found);
    } else {
        struct error error;
        error_set(&error, STATUS_IO, "cannot find the program %s", words.items[0]);
        output_error(&error);
        return EXIT_NO_SUCH_PROGRAM;
    }
    const char *program =
        program_is_wrapper(found) ? NULL : tool_executable_find(&command->arena, found);
    if (!program)
        return hooked_program_exec(command, words);
    int status = cached_tool_run(tool_of_path(program), program, &words);
    LIST_PUSH(&command->arena, &words, NULL);
    return status == TOOL_RUNS_ITSELF ? program_exec(&words) : status;
}
