#include "lib/base/wrappers.h"

#include "lib/base/capture.h"
#include "lib/base/file.h"
#include "lib/base/size.h"
#include "lib/base/text.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every release of ccache lists its settings for this option. */
#define SETTINGS_OPTION "-p"

/* This is set once ccache has been started to change a call. The compiler that it runs may be a
 * link to kcache, which must not start ccache again. */
#define STARTED_VARIABLE "KCACHE_EXEC_CCACHE"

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

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool path_search(const char *name, bool (*accepts)(const char *path), char *found)
{
    const char *folders = getenv("PATH");
    for (bool more = folders; more; more = *folders++) {
        int length = (int)strcspn(folders, ":");
        snprintf(found, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folders : ".", name);
        if (accepts(found))
            return true;
        folders += length;
    }
    return false;
}

/* Only ccache knows all the places that its settings come from. A ccache that refuses its settings
 * lists none, and so stays in place to say why. */
static bool ccache_changes_call(const char *path)
{
    static const char *const settings[] = {") compiler = \n", ") path = \n",
                                           ") prefix_command = \n", ") base_dir = \n"};
    struct arena arena = {0};
    struct bytes listing;
    struct error ignored;
    program_capture(&arena, (const char *[]){path, SETTINGS_OPTION, NULL}, MIB, &listing, &ignored);
    bool changes = false;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        changes |= !strstr((const char *)listing.data, settings[i]);
    arena_release(&arena);
    return changes;
}

static bool is_ccache(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && text_equal(text_base_name(real), "ccache");
}

/* The other wrappers are always passed over, so a ccache behind one of them counts. */
static bool is_compiler_or_ccache(const char *path)
{
    return is_program(path) && (!program_is_wrapper(path) || is_ccache(path));
}

bool wrapper_changes_call(const char *name)
{
    char found[PATH_MAX];
    char real[PATH_MAX];
    const char *path = strchr(name, '/')                                 ? name
                       : path_search(name, is_compiler_or_ccache, found) ? found
                                                                         : "";
    return !getenv(WRAPPERS_PASS_VARIABLE) && is_ccache(path) && realpath(path, real) &&
           (!file_has_magic(real, ELFMAG) || ccache_changes_call(real));
}

bool wrapper_lists_settings(char **words)
{
    return words[0] && words[1] && text_equal(words[1], SETTINGS_OPTION) && !words[2];
}

char **wrapped_words(char **words)
{
    char **compiler = words;
    while (*compiler && is_wrappers_name(*compiler))
        compiler++;
    if (!*compiler || **compiler == '-')
        return NULL;
    while (words < compiler && !wrapper_changes_call(*words))
        words++;
    return words;
}

char **own_wrapped_words(char **words)
{
    char **wrapped = wrapped_words(words);
    bool stays = !wrapped || is_wrappers_name(*wrapped) ||
                 (wrapped == words && wrapper_changes_call("/proc/self/exe"));
    return stays ? NULL : wrapped;
}

static bool is_to_run(const char *path)
{
    return is_program(path) &&
           (!program_is_wrapper(path) || (!getenv(STARTED_VARIABLE) && wrapper_changes_call(path)));
}

bool wrapped_program_find(const char *name, char *found)
{
    bool is_path = strchr(name, '/');
    if (is_path && is_to_run(name))
        return snprintf(found, PATH_MAX, "%s", name) < PATH_MAX;
    return (!is_path || program_is_wrapper(name)) &&
           path_search(text_base_name(name), is_to_run, found);
}

bool wrapped_program_choose(const char *name, char *found)
{
    if (!wrapped_program_find(name, found))
        return false;
    if (program_is_wrapper(found))
        setenv(STARTED_VARIABLE, "1", true);
    return true;
}

void wrapped_program_exec(char **words)
{
    char program[PATH_MAX];
    char *name = *words;
    if (!wrapped_program_choose(name, program))
        return;
    *words = program;
    execv(program, words);
    *words = name;
}
