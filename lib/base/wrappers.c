#include "lib/base/wrappers.h"

#include "lib/base/capture.h"
#include "lib/base/size.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every release of ccache lists its settings for this option. */
#define SETTINGS_OPTION "-p"

/* This is set once ccache has been started to pick a compiler. Its pick may be a link to kcache,
 * which must not start ccache again. */
#define PICKED_VARIABLE "KCACHE_EXEC_PICKED"

static bool is_wrappers_name(const char *path)
{
    static const char *const names[] = {WRAPPER_NAMES};
    return text_matches_any(text_base_name(path), names, COUNT_OF(names));
}

/* Only ccache knows all the places that its settings come from. A ccache that refuses its settings
 * stays in place, to say so. */
static bool wrapper_picks_compiler(const char *path)
{
    static const char *const settings[] = {") compiler = ", ") path = ", ") prefix_command = "};
    if (!text_equal(text_base_name(path), "ccache"))
        return false;
    struct arena arena = {0};
    struct bytes listing;
    struct error error;
    bool is_listed = program_capture(&arena, (const char *[]){path, SETTINGS_OPTION, NULL}, MIB,
                                     &listing, &error);
    bool picks = !is_listed && error.status == STATUS_TOOLCHAIN;
    for (size_t i = 0; is_listed && i < COUNT_OF(settings); i++) {
        const char *line = strstr((const char *)listing.data, settings[i]);
        picks |= line && line[strlen(settings[i])] != '\n';
    }
    arena_release(&arena);
    return picks;
}

enum wrapper wrapper_at(const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real) || !is_wrappers_name(real))
        return WRAPPER_NONE;
    return wrapper_picks_compiler(real) ? WRAPPER_PICKS : WRAPPER_CACHES;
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
    while (words < compiler && !wrapper_picks_compiler(*words))
        words++;
    return words;
}

char **own_wrapped_words(char **words)
{
    char **wrapped = wrapped_words(words);
    bool stays = !wrapped || is_wrappers_name(*wrapped) ||
                 (wrapped == words && wrapper_at("/proc/self/exe") == WRAPPER_PICKS);
    return stays ? NULL : wrapped;
}

static bool is_to_run(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
        return false;
    enum wrapper wrapper = wrapper_at(path);
    return !wrapper || (wrapper == WRAPPER_PICKS && !getenv(PICKED_VARIABLE));
}

bool wrapped_program_find(const char *name, char *found)
{
    if (strchr(name, '/') && wrapper_at(name) != WRAPPER_CACHES)
        return snprintf(found, PATH_MAX, "%s", name) < PATH_MAX && is_to_run(found);
    const char *folders = getenv("PATH");
    for (bool more = folders; more; more = *folders++) {
        int length = (int)strcspn(folders, ":");
        snprintf(found, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folders : ".",
                 text_base_name(name));
        if (is_to_run(found))
            return true;
        folders += length;
    }
    return false;
}

bool wrapped_program_choose(const char *name, char *found)
{
    if (!wrapped_program_find(name, found))
        return false;
    if (wrapper_at(found))
        setenv(PICKED_VARIABLE, "1", true);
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
