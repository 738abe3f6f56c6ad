#include "tools/trace_reader.h"

#include "client/files/tool_paths.h"
#include "client/files/tool_values.h"
#include "lib/base/file.h"
#include "lib/base/installed.h"
#include "lib/base/path.h"
#include "lib/base/size.h"
#include "lib/base/table.h"
#include "lib/base/wrappers.h"
#include "lib/cuda/tools.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

struct indexed_path {
    struct used_path used;
    struct table_link link;
};

struct trace_reader {
    struct arena *arena;
    const struct traced_run *run;
    const struct path_map *paths;
    struct used_paths *used;
    struct table index;
    struct texts program_folders, library_folders, libraries;
    struct texts variable_folders, preloads; /* From LD_LIBRARY_PATH and LD_PRELOAD. */
    struct pairs resolved;                   /* Each path that was resolved, and its real path. */
};

/* The output of these programs depends only on their arguments, their environment and their files.
 * Any other program, such as `date` in a wrapper script, may depend on more. */
/* clang-format off */
static const char *const known_programs[] = {
    "cicc", "cudafe++", "fatbinary", "nvlink", "tileiras", DEVICE_QUERY_PROGRAM,
    "*gcc", "*gcc-[0-9]*", "*g++", "*g++-[0-9]*", "*-cc", "*c++", "cc1", "cc1plus", "as", "*-as",
    "collect2", "ld", "ld.*", "*-ld", "*-ld.*", "lld", "lto-wrapper", "lto1", WRAPPER_NAMES,
    "sh", "dash", "bash", "env", "rm", "dirname", "basename"};
/* clang-format on */

static const char *const hidden_variables[] = {HIDDEN_VARIABLES};

/* These paths describe the machine or the process. Any other path below /proc or /sys, such as one
 * through /proc/self/cwd, is a dependency. */
static const char *const ignored_paths[] = {"/dev/null",
                                            "/dev/tty",
                                            "/dev/urandom",
                                            "/dev/random",
                                            "/proc",
                                            "/proc/self",
                                            "/proc/self/exe",
                                            "/proc/self/fd",
                                            "/proc/self/maps",
                                            "/proc/self/stat*",
                                            "/proc/self/cgroup",
                                            "/proc/self/mount*",
                                            "/proc/cpuinfo",
                                            "/proc/meminfo",
                                            "/proc/stat",
                                            "/proc/sys/*",
                                            "/sys/devices/system/*",
                                            "/sys/fs/cgroup/*",
                                            "/sys/kernel/mm/*"};

/* Returns the path's item, which it adds if need be. If memory runs out, the item is a spare. */
static struct used_path *path_use(struct trace_reader *reader, const char *path)
{
    static struct used_path spare;
    struct indexed_path *item = table_find(&reader->index, bytes_of_text(path));
    if (item)
        return &item->used;
    if (!(item = arena_new(reader->arena, 1, sizeof *item)))
        return &spare;
    item->used.path = path;
    reader->arena->failed |= !table_add(&reader->index, &item->link, bytes_of_text(path), item);
    LIST_PUSH(reader->arena, reader->used, &item->used);
    return &item->used;
}

static void value_use(struct trace_reader *reader, const char *prefix, const char *name)
{
    path_use(reader, arena_format(reader->arena, "%s%s", prefix, name))->is_value = true;
}

static void variable_use(struct trace_reader *reader, const char *name)
{
    if (!variable_is_ignored(name) && !(variable_is_locale(name) && reader->run->for_library))
        value_use(reader, VALUE_VARIABLE, name);
}

/* A shell reads its variables unseen, so every word of a script is taken for a variable's name.
 * Only the words that are set get into the manifest, which must not give the script's text away. */
static bool script_use(struct trace_reader *reader, const char *path, struct error *error)
{
    struct texts words;
    if (!script_words_read(reader->arena, path_map_show(reader->arena, reader->paths, path), &words,
                           error))
        return false;
    value_use(reader, VALUE_SCRIPT, path);
    LIST_EACH (word, &words) {
        if (text_equal(*word, "PWD") || text_equal(*word, "pwd"))
            value_use(reader, VALUE_FOLDER, "");
        if (secure_getenv(*word))
            variable_use(reader, *word);
    }
    return true;
}

static bool records_agree(const struct trace_record *a, const struct trace_record *b)
{
    return a->device == b->device && a->inode == b->inode && a->bytes == b->bytes &&
           memcmp(a->changed, b->changed, sizeof a->changed) == 0 &&
           hash_equal(a->content, b->content);
}

static void text_add_once(struct arena *arena, struct texts *texts, const char *text)
{
    if (!texts_contain(texts, text))
        LIST_PUSH(arena, texts, text);
}

/* The loader's own folders come after ldconfig's cache, so nothing in them can come first. */
static void library_folder_use(struct trace_reader *reader, const char *folder)
{
    static const char *const defaults[] = {"/lib", "/lib64", "/lib/*-linux-gnu"};
    const char *below_usr = text_after(folder, "/usr");
    LIST_EACH (named, &reader->variable_folders) {
        const char *rest = text_after(*named, folder);
        if (rest && !rest[strspn(rest, "/")])
            return;
    }
    if (!text_matches_any(below_usr ? below_usr : folder, defaults, COUNT_OF(defaults)))
        text_add_once(reader->arena, &reader->library_folders, folder);
}

/* The loader searches for libraries unseen, and preloads those in a file of the system's. */
static void loader_use(struct trace_reader *reader)
{
    static const char preloads[] = "/etc/ld.so.preload";
    const char *folders = "";
    LIST_EACH (folder, &reader->library_folders)
        folders = arena_format(reader->arena, "%s:%s", folders, *folder);
    LIST_EACH (name, &reader->libraries)
        value_use(reader, VALUE_LIBRARY, arena_format(reader->arena, "%s%s", *name, folders));
    path_use(reader, preloads)->is_program = access(preloads, F_OK) == 0;
}

/* gcc opens a system header by its real path, so the entry depends on where the links led. Many
 * headers share the shortest part of the path that holds those links. */
static void links_use(struct trace_reader *reader, const char *path, const char *real)
{
    struct arena *arena = reader->arena;
    size_t length = strlen(path);
    size_t real_length = strlen(real);
    size_t shared = 0;
    while (shared < length && shared < real_length &&
           path[length - shared - 1] == real[real_length - shared - 1])
        shared++;
    /* A folder of the user's that is no link today may become one. */
    if (!path_is_installed(path) && shared > strlen(text_base_name(path)))
        shared = strlen(text_base_name(path)) + 1;
    else if (shared == length)
        return;

    for (;; shared--) {
        if (shared && (path[length - shared] != '/' || shared == length || shared == real_length))
            continue;
        const char *part = arena_format(arena, "%.*s", (int)(length - shared), path);
        const char *target = arena_format(arena, "%.*s", (int)(real_length - shared), real);
        struct used_path *used = path_use(reader, arena_format(arena, VALUE_REAL_PATH "%s", part));
        used->is_value = true;
        used->resolved = used->resolved ? used->resolved : path_resolve(arena, part);
        bool agrees = text_equal(used->resolved, target);
        used->changed |= !agrees && !shared;
        if (agrees || !shared)
            return;
    }
}

/* The library's compiles pass over every ccache, so that no application has to run one. */
static void wrapper_use(struct trace_reader *reader, const char *name)
{
    if (!reader->run->for_library)
        value_use(reader, VALUE_WRAPPER, name);
}

/* Another PATH could find another program. */
static void searches_use(struct trace_reader *reader, const struct trace_record *record)
{
    const char *name = text_base_name(record->text);
    size_t length = (size_t)(name - record->text);
    if (record->event == TRACE_LIBRARY)
        text_add_once(reader->arena, &reader->libraries, name);
    if (record->event != TRACE_PROBE && record->event != TRACE_EXEC)
        return;
    LIST_EACH (folder, &reader->program_folders) {
        const char *rest = text_after(record->text, *folder);
        bool is_in_folder =
            length ? rest && rest + strspn(rest, "/") == name : text_equal(*folder, ".");
        if (is_in_folder && *name)
            value_use(reader, VALUE_SEARCH, name);
        if (is_in_folder && record->by_shell && tool_of_path(name))
            wrapper_use(reader, name);
    }
}

static bool path_record_read(struct trace_reader *reader, const struct trace_record *record,
                             struct error *error)
{
    const char *path = record->text;
    /* clang resolves a descriptor to name a file that it has opened, and so already depends on. */
    bool is_descriptor = fnmatch("/proc/*/fd/*", path, 0) == 0;
    if (is_descriptor && record->event == TRACE_READ)
        return FAIL(error, STATUS_UNTRACKED, "the compiler read the descriptor %s", path);
    if (is_descriptor || text_after(path, reader->run->temporary) ||
        text_matches_any(path, ignored_paths, COUNT_OF(ignored_paths)))
        return true;
    if (record->event == TRACE_RESOLVE) {
        const char *real = path + strlen(path) + 1;
        links_use(reader, path, real);
        if (!text_equal(path, real))
            LIST_PUSH(reader->arena, &reader->resolved, {path, real});
        return true;
    }

    if (record->event == TRACE_LIBRARY && texts_contain(&reader->preloads, path))
        return true; /* The value of LD_PRELOAD covers it. */
    if (text_after(path, FIXED_FOLDER))
        path = path_name(reader->arena, reader->paths, path);
    if (record->event == TRACE_LIST)
        value_use(reader, VALUE_LISTING, path);
    if (record->event == TRACE_START && text_equal(text_base_name(path), "ccache"))
        wrapper_use(reader, path);
    searches_use(reader, record);

    struct used_path *used = path_use(reader, path);
    used->absent |= !record->exists;
    used->present |= record->exists;
    used->written |= record->event == TRACE_WRITE;
    used->is_program |= record->event == TRACE_EXEC || record->event == TRACE_START ||
                        record->event == TRACE_LIBRARY;
    if (record->event != TRACE_READ || !record->exists)
        return true;
    used->changed |= used->opened && !records_agree(used->opened, record);
    used->opened = used->opened ? used->opened : record;
    return !record->by_shell || script_use(reader, path, error);
}

static bool record_read(struct trace_reader *reader, const struct trace_record *record,
                        struct error *error)
{
    if (record->event == TRACE_UNSUPPORTED)
        return FAIL(error, STATUS_UNTRACKED, "the compiler called %s, which kcache cannot follow",
                    record->text);
    if (record->event == TRACE_START && !tool_of_path(record->text) &&
        !text_matches_any(text_base_name(record->text), known_programs, COUNT_OF(known_programs)))
        return FAIL(error, STATUS_UNTRACKED, "the compiler ran %s, which kcache does not know",
                    record->text);
    if (record->event == TRACE_CLOCK)
        return FAIL(error, STATUS_UNTRACKED, "it uses __DATE__, __TIME__ or __TIMESTAMP__");

    if (record->event == TRACE_LIBRARY_FOLDER)
        library_folder_use(reader, record->text);
    else if (record->event != TRACE_VARIABLE_READ)
        return path_record_read(reader, record, error);
    else if (record->by_linker || !text_equal(record->text, "LD_LIBRARY_PATH"))
        variable_use(reader, record->text); /* nvcc only hands that variable on to the loader. */
    return true;
}

bool trace_read(const struct traced_run *run, const struct path_map *paths, struct used_paths *used,
                struct error *error)
{
    struct arena *arena = run->arena;
    struct trace_reader reader = {arena,
                                  run,
                                  paths,
                                  used,
                                  {0},
                                  search_path_split(arena, "PATH"),
                                  .variable_folders = search_path_split(arena, "LD_LIBRARY_PATH"),
                                  .preloads = text_split(arena, preloads_of_others(arena), ":")};
    value_use(&reader, VALUE_TOOL, "");
    for (size_t i = 0; i < COUNT_OF(hidden_variables); i++)
        variable_use(&reader, hidden_variables[i]);

    bool read = traced_run_is_complete(run) || FAIL(error, STATUS_UNTRACKED,
                                                    "the compiler ran a program that kcache cannot "
                                                    "observe, such as a statically linked one");
    for (size_t offset = 0; read && offset < run->log->used;) {
        const struct trace_record *record =
            (const struct trace_record *)(run->log->records + offset);
        read = record->size
                   ? record_read(&reader, record, error)
                   : FAIL(error, STATUS_UNTRACKED, "a process of the compiler's was killed");
        offset += record->size;
    }
    loader_use(&reader);
    LIST_EACH (link, &reader.resolved)
        if (table_find(&reader.index, bytes_of_text(link->value)))
            path_use(&reader, link->name)->alias = link->value;
    table_clear(&reader.index);
    return read && (!arena->failed || FAIL_MEMORY(error));
}
