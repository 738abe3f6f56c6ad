#include "cli/launcher.h"

#include "tools/cached_tool.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

const char *tool_executable_find(struct arena *arena, const char *name)
{
    const char *path = strchr(name, '/') ? name : path_search(arena, name);
    int fd = path && access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return NULL;
    char magic[SELFMAG];
    bool is_elf = read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(fd);
    path = path_resolve(arena, path);
    return is_elf && tool_of_path(path) == tool_of_path(name) ? path : NULL;
}

int launcher_run(struct command *command, struct texts words)
{
    const char *program = tool_executable_find(&command->arena, words.items[0]);
    if (!program)
        return hooked_program_exec(command, words);
    int status = cached_tool_run(tool_of_path(program), program, &words);
    LIST_PUSH(&command->arena, &words, NULL);
    return status == TOOL_RUNS_ITSELF ? program_exec(&words) : status;
}
