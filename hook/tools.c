/* Catches the tools under `kcache exec`. The loader runs this constructor in every program,
 * however that program was started, so it runs before the main function of each tool. */
#include "client/exec.h"
#include "tools/cached_tool.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static void why_exec(const char *kcache, int argc, char **argv)
{
    struct arena arena = {0};
    struct texts words = {0};
    LIST_PUSH(&arena, &words, kcache);
    LIST_PUSH(&arena, &words, "why");
    if (getenv(EXEC_WHY_JSON_VARIABLE))
        LIST_PUSH(&arena, &words, "--json");
    for (int i = 0; i <= argc; i++)
        LIST_PUSH(&arena, &words, argv[i]);
    if (!arena.failed)
        execv(kcache, (char *const *)words.items);
    _exit(EXIT_FAILURE);
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void tool_catch(int argc, char **argv)
{
    int saved = errno;
    char program[PATH_MAX] = "";
    enum tool tool = readlink("/proc/self/exe", program, sizeof program - 1) > 0 && argc > 0
                         ? tool_of_path(program)
                         : TOOL_NONE;
    /* A compiler's cc is a link. A file of that name is another program, or a wrapper. */
    if (text_equal(text_base_name(program), "cc"))
        tool = TOOL_NONE;
    static const char *const other_caches[] = {"ccache", "sccache"};
    if (text_matches_any(text_base_name(program), other_caches, COUNT_OF(other_caches)))
        wrapper_pass(argv);
    const char *why = tool ? secure_getenv(EXEC_WHY_VARIABLE) : NULL;
    if (why)
        why_exec(why, argc, argv);
    int status =
        tool ? cached_tool_run(tool, program, &(struct texts){(const char **)argv, (size_t)argc, 0})
             : TOOL_RUNS_ITSELF;
    if (status != TOOL_RUNS_ITSELF)
        _exit(status);
    errno = saved;
}
