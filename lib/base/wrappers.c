#include "lib/base/wrappers.h"

#include "lib/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_wrappers_name(const char *path)
{
    static const char *const names[] = {WRAPPER_NAMES};
    return text_matches_any(text_base_name(path), names, COUNT_OF(names));
}

bool program_is_wrapper(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && is_wrappers_name(real);
}

bool wrapper_picks_compiler(const char *path)
{
    static const char *const variables[] = {"CCACHE_COMPILER", "CCACHE_CC", "CCACHE_PATH",
                                            "CCACHE_PREFIX"};
    if (!text_equal(text_base_name(path), "ccache"))
        return false;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (!text_is_empty(getenv(variables[i])))
            return true;
    return false;
}

char **wrapped_words(char **words)
{
    while (*words && is_wrappers_name(*words) && !wrapper_picks_compiler(*words))
        words++;
    return *words && **words != '-' ? words : NULL;
}

static bool is_compiler(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
           !program_is_wrapper(path);
}

bool wrapped_program_find(const char *name, char *found)
{
    if (strchr(name, '/') && !program_is_wrapper(name))
        return snprintf(found, PATH_MAX, "%s", name) < PATH_MAX && is_compiler(found);
    const char *folders = getenv("PATH");
    for (bool more = folders; more; more = *folders++) {
        int length = (int)strcspn(folders, ":");
        snprintf(found, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folders : ".",
                 text_base_name(name));
        if (is_compiler(found))
            return true;
        folders += length;
    }
    return false;
}

void wrapped_program_exec(char **words)
{
    char program[PATH_MAX];
    char *name = *words;
    if (!wrapped_program_find(name, program))
        return;
    *words = program;
    execv(program, words);
    *words = name;
}
