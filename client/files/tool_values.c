#include "client/files/tool_values.h"

#include "client/exec.h"
#include "client/files/program_id.h"
#include "client/files/tool_roots.h"
#include "lib/base/file.h"
#include "lib/base/loader.h"
#include "lib/base/path.h"
#include "lib/base/size.h"
#include "lib/base/wrappers.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_SCRIPT_BYTES MIB

const char *preloads_of_others(struct arena *arena)
{
    const char *value = secure_getenv("LD_PRELOAD");
    const char *others = "";
    struct texts libraries = text_split(arena, value ? value : "", ": ");
    LIST_EACH (library, &libraries)
        if (!text_equal(text_base_name(*library), EXEC_HOOK_NAME))
            others = arena_format(arena, "%s%s:", others, *library);
    return others;
}

struct texts search_path_split(struct arena *arena, const char *variable)
{
    struct texts folders = {0};
    const char *list = secure_getenv(variable);
    for (bool more = list; more; more = *list++) {
        int length = (int)strcspn(list, ":");
        LIST_PUSH(arena, &folders, length ? arena_format(arena, "%.*s", length, list) : ".");
        list += length;
    }
    return folders;
}

static const char *program_search(struct arena *arena, const char *name)
{
    struct texts folders = search_path_split(arena, "PATH");
    const char *found = NULL;
    for (size_t i = 0; i < folders.count && !found; i++) {
        found = executable_in(arena, folders.items[i], name);
        found = found && program_is_wrapper(found) ? NULL : found;
    }
    return found;
}

static const char *folder_list(struct arena *arena, const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return NULL;
    struct texts names = {0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        LIST_PUSH(arena, &names, arena_format(arena, "%s/", entry->d_name));
    closedir(folder);
    texts_sort_unique(&names);
    struct buffer all = {0};
    LIST_EACH (name, &names)
        buffer_append_text(&all, *name);
    return buffer_finish_text(&all, arena);
}

/* A path that goes through no link gives "", so that a relative one is the same in any folder. */
static const char *links_resolve(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return NULL;
    return text_equal(real, path_normalize(arena, path_absolute(arena, path)))
               ? ""
               : arena_text(arena, real);
}

static const char *library_search(struct arena *arena, const struct path_map *paths,
                                  const char *name_and_folders)
{
    struct texts words = text_split(arena, name_and_folders, ":");
    struct texts folders = {0};
    for (size_t i = 1; i < words.count; i++)
        LIST_PUSH(arena, &folders, path_map_show(arena, paths, words.items[i]));
    struct texts more = search_path_split(arena, "LD_LIBRARY_PATH");
    return words.count ? loader_candidates(arena, words.items[0], &more, &folders) : NULL;
}

/* A preloaded library counts by its content, wherever it lies. */
static const char *preloads_describe(struct arena *arena, const struct path_map *paths)
{
    struct texts libraries = text_split(arena, preloads_of_others(arena), ":");
    const char *all = "";
    struct program_id id;
    LIST_EACH (library, &libraries)
        all = strchr(*library, '/') && program_id_read(*library, paths->program_ids, &id)
                  ? arena_format(arena, "%s%s:", all, hash_format(id.hash).text)
                  : arena_format(arena, "%s%s:", all, *library);
    return all;
}

/* Takes the names of two roots, one after the other. */
static const char *nesting_describe(const struct path_map *paths, const char *names)
{
    const char *rest;
    const struct root *inner = path_map_find(paths, names, &rest);
    const struct root *outer = inner ? path_map_find(paths, rest, &rest) : NULL;
    return outer ? path_below(inner->folders.items[0], outer->folders.items[0]) : NULL;
}

static const char *working_folder_describe(struct arena *arena)
{
    const char *folder = path_resolve(arena, ".");
    const char *spelled = working_folder_alias(arena, folder);
    return spelled ? arena_format(arena, "%s\n%s", folder, spelled) : folder;
}

/* No link takes outputs from two users' home folders, so those may share an entry. */
static const char *output_describe(struct arena *arena, const char *output)
{
    const char *home = secure_getenv("HOME");
    const char *path = path_absolute(arena, output);
    const char *rest = text_is_empty(home) ? NULL : path_below(path, home);
    return rest ? arena_format(arena, ROOT_HOME "%s", rest) : path;
}

static const char *paths_name(struct arena *arena, const struct path_map *paths, const char *text)
{
    return text ? (const char *)roots_name(arena, paths, bytes_of_text(text), MENTION_PATH).data
                : NULL;
}

static const char *terminal_describe(struct arena *arena)
{
    static const char *const always[] = {COLOUR_VARIABLES};
    static const char *const all[] = {COLOUR_VARIABLES, TERMINAL_VARIABLES};
    int out = isatty(STDOUT_FILENO);
    int err = isatty(STDERR_FILENO);
    const char *text = arena_format(arena, "%d %d", out, err);
    for (size_t i = 0; i < (out || err ? COUNT_OF(all) : COUNT_OF(always)); i++)
        if (secure_getenv(all[i]))
            text = arena_format(arena, "%s %s=%s", text, all[i], secure_getenv(all[i]));
    return text;
}

bool variable_is_ignored(const char *name)
{
    static const char *const ignored[] = {"PATH",
                                          "PWD",
                                          "OLDPWD",
                                          "TMPDIR",
                                          "TMP",
                                          "TEMP",
                                          "MAKEFLAGS",
                                          "SHLVL",
                                          "_",
                                          "MALLOC_*",
                                          "KCACHE_*",
                                          COLOUR_VARIABLES,
                                          TERMINAL_VARIABLES};
    return text_matches_any(name, ignored, COUNT_OF(ignored));
}

bool variable_is_locale(const char *name)
{
    return text_after(name, "LC_") || text_equal(name, "LANG") || text_equal(name, "LANGUAGE");
}

bool script_words_read(struct arena *arena, const char *path, struct texts *words,
                       struct error *error)
{
    struct loaded_file script;
    *words = (struct texts){0};
    if (!file_load(arena, path, MAX_SCRIPT_BYTES, NULL, &script, error))
        return false;
    for (const char *next = (const char *)script.content.data;
         *(next += strcspn(next, WORD_CHARACTERS));) {
        size_t length = strspn(next, WORD_CHARACTERS);
        LIST_PUSH(arena, words, (const char *)arena_copy(arena, bytes_of(next, length)).data);
        next += length;
    }
    texts_sort_unique(words);
    return true;
}

static const char *script_variables_list(struct arena *arena, const char *path)
{
    static const char *hidden[] = {HIDDEN_VARIABLES}; /* Each is a dependency by itself. */
    struct texts words;
    struct error ignored;
    if (!script_words_read(arena, path, &words, &ignored))
        return NULL;
    const char *names = "";
    LIST_EACH (word, &words)
        if (secure_getenv(*word) && !variable_is_ignored(*word) &&
            !texts_contain(&(struct texts){hidden, COUNT_OF(hidden), 0}, *word))
            names = arena_format(arena, "%s %s", names, *word);
    return names;
}

static const char *value_read(struct arena *arena, const struct path_map *paths, const char *path)
{
    const char *rest;
    if ((rest = text_after(path, VALUE_VARIABLE)))
        return text_equal(rest, "LD_PRELOAD") ? preloads_describe(arena, paths)
                                              : secure_getenv(rest);
    if ((rest = text_after(path, VALUE_SCRIPT)))
        return script_variables_list(arena, path_map_show(arena, paths, rest));
    if ((rest = text_after(path, VALUE_SEARCH)))
        return paths_name(arena, paths, program_search(arena, rest));
    if ((rest = text_after(path, VALUE_WRAPPER)))
        return wrapper_changes_call(strchr(rest, '/') ? path_map_show(arena, paths, rest) : rest)
                   ? "changes"
                   : NULL;
    if ((rest = text_after(path, VALUE_LISTING)))
        return folder_list(arena, path_map_show(arena, paths, rest));
    if ((rest = text_after(path, VALUE_REAL_PATH)))
        return paths_name(arena, paths, links_resolve(arena, path_map_show(arena, paths, rest)));
    if ((rest = text_after(path, VALUE_LIBRARY)))
        return paths_name(arena, paths, library_search(arena, paths, rest));
    if ((rest = text_after(path, VALUE_ROOT)))
        return path_map_show(arena, paths, rest);
    if ((rest = text_after(path, VALUE_NESTING)))
        return nesting_describe(paths, rest);
    if (text_equal(path, VALUE_SOURCE_PATH))
        return paths->source.value;
    if (text_equal(path, VALUE_OUTPUT_PATH))
        return paths->output ? output_describe(arena, paths->output) : NULL;
    if (text_equal(path, VALUE_TERMINAL))
        return terminal_describe(arena);
    if (text_equal(path, VALUE_FOLDER))
        return working_folder_describe(arena);
    return text_equal(path, VALUE_TOOL) ? paths->tool : "a value that only a later release knows";
}

struct hash tool_value_hash(struct arena *arena, const struct path_map *paths, const char *path)
{
    const char *value = value_read(arena, paths, path);
    return value ? hash_of(bytes_of_text(value)) : (struct hash){{0}};
}

struct pair tool_value_explain(struct arena *arena, const struct path_map *paths, const char *path)
{
    const char *rest;
    if ((rest = text_after(path, VALUE_VARIABLE)))
        return (struct pair){"environment", arena_format(arena, "the variable %s changed", rest)};
    if ((rest = text_after(path, VALUE_SCRIPT))) {
        const char *script = path_map_show(arena, paths, rest);
        const char *names = script_variables_list(arena, script);
        return (struct pair){"environment",
                             arena_format(arena,
                                          "of the variables that %s names, these are now set:%s",
                                          script, text_is_empty(names) ? " none" : names)};
    }
    if ((rest = text_after(path, VALUE_SEARCH))) {
        const char *found = program_search(arena, rest);
        return (struct pair){"toolchain", arena_format(arena, "PATH now gives %s for %s",
                                                       found ? found : "nothing", rest)};
    }
    if (text_after(path, VALUE_WRAPPER))
        return (struct pair){"toolchain", "ccache is now set to change the call"};
    if ((rest = text_after(path, VALUE_LISTING)))
        return (struct pair){"header", arena_format(arena, "the names in the folder %s changed",
                                                    path_map_show(arena, paths, rest))};
    if ((rest = text_after(path, VALUE_REAL_PATH))) {
        rest = path_map_show(arena, paths, rest);
        if (text_after(rest, ROOT_PREFIX))
            return (struct pair){"folder",
                                 "the entry's call named a folder that this call does not"};
        return (struct pair){
            "header", arena_format(arena, "%s now leads to %s", rest, path_resolve(arena, rest))};
    }
    if ((rest = text_after(path, VALUE_ROOT)))
        return (struct pair){
            "folder",
            arena_format(arena, "the output depends on the path of a folder that is now %s",
                         path_map_show(arena, paths, rest))};
    if (text_after(path, VALUE_NESTING))
        return (struct pair){"folder", "its folders lie in each other in another way"};
    if (text_equal(path, VALUE_SOURCE_PATH))
        return (struct pair){"folder", "the code holds the source's path, which changed"};
    if (text_equal(path, VALUE_OUTPUT_PATH))
        return (struct pair){"folder", "the result depends on the output's path, which changed"};
    if ((rest = text_after(path, VALUE_LIBRARY)))
        return (struct pair){"toolchain", arena_format(arena, "the loader now finds %.*s at%s",
                                                       (int)strcspn(rest, ":"), rest,
                                                       library_search(arena, paths, rest))};
    if (text_equal(path, VALUE_TERMINAL))
        return (struct pair){"environment",
                             "its messages were printed for another kind of terminal, or for none"};
    if (text_equal(path, LABEL_ONLY_PATH))
        return (struct pair){"uncacheable", "its entry was kept only for its label"};
    if (text_equal(path, VALUE_FOLDER))
        return (struct pair){"folder", "the output records the working folder, which changed"};
    return (struct pair){"toolchain", "the tool was started by another path"};
}
