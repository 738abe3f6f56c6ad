#include "client/tools/trace_reader.h"

#include "client/compile/tool_paths.h"
#include "client/compile/tool_values.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/size.h"
#include "lib/base/table.h"

#include <fnmatch.h>
#include <stdlib.h>

#define MAX_SCRIPT_BYTES MIB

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
    struct texts program_folders, library_folders;
};

/* The output of these programs depends only on their arguments, their environment and their files.
 * Any other program, such as `date` in a wrapper script, may depend on more. */
static const char *const known_programs[] = {
    "nvcc", "cicc",        "ptxas", "cudafe++",     "fatbinary", "nvlink",   DEVICE_QUERY_PROGRAM,
    "*gcc", "*gcc-[0-9]*", "*g++",  "*g++-[0-9]*",  "cc",        "*-cc",     "*c++",
    "cc1",  "cc1plus",     "clang", "clang-[0-9]*", "as",        "*-as",     "sh",
    "dash", "bash",        "env",   "rm",           "dirname",   "basename",
};

/* These variables say only where to find things that are recorded by themselves, where to put
 * temporary files, or how many jobs to run. */
static const char *const ignored_variables[] = {"PATH",  "PWD",  "OLDPWD",  "TMPDIR",
                                                "TMP",   "TEMP", "TERM",    "MAKEFLAGS",
                                                "SHLVL", "_",    "KCACHE_*"};

/* The loader and the C library read these without calling getenv. */
static const char *const hidden_variables[] = {
    "LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT", "TZ",          "LANG",
    "LANGUAGE",   "LC_ALL",          "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC"};

static const char *const ignored_paths[] = {"/dev/null", "/dev/tty", "/dev/urandom", "/dev/random",
                                            "/sys/*",    "/proc",    "/proc/*"};

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((*patterns[i] == *text || *patterns[i] == '*') && fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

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
    bool is_locale = text_after(name, "LC_") || text_after(name, "LANG");
    if (!matches_any(name, ignored_variables, COUNT_OF(ignored_variables)) &&
        !(is_locale && reader->run->for_library))
        value_use(reader, VALUE_VARIABLE, name);
}

/* A shell reads its variables unseen, so every word of a script is taken for a variable's name. */
static bool script_use(struct trace_reader *reader, const char *path, struct error *error)
{
    struct loaded_file script;
    if (!file_load(reader->arena, path_map_show(reader->arena, reader->paths, path),
                   MAX_SCRIPT_BYTES, NULL, &script, error))
        return false;
    for (const char *next = (const char *)script.content.data;
         *(next += strcspn(next, WORD_CHARACTERS));) {
        size_t length = strspn(next, WORD_CHARACTERS);
        const char *word = arena_format(reader->arena, "%.*s", (int)length, next);
        if (text_equal(word, "PWD") || text_equal(word, "pwd"))
            value_use(reader, VALUE_FOLDER, "");
        variable_use(reader, word);
        next += length;
    }
    return true;
}

static bool records_agree(const struct trace_record *a, const struct trace_record *b)
{
    return a->device == b->device && a->inode == b->inode && a->bytes == b->bytes &&
           memcmp(a->changed, b->changed, sizeof a->changed) == 0;
}

/* Another PATH could find another program, and the loader tries LD_LIBRARY_PATH unseen. */
static void searches_use(struct trace_reader *reader, const struct trace_record *record)
{
    const char *name = text_base_name(record->text);
    size_t length = (size_t)(name - record->text);
    if (record->event == TRACE_LIBRARY)
        LIST_EACH (folder, &reader->library_folders)
            path_use(reader, arena_format(reader->arena, "%s/%s", *folder, name));
    if (record->event != TRACE_PROBE && record->event != TRACE_EXEC)
        return;
    LIST_EACH (folder, &reader->program_folders) {
        const char *rest = text_after(record->text, *folder);
        bool is_in_folder =
            length ? rest && rest + strspn(rest, "/") == name : text_equal(*folder, ".");
        if (is_in_folder && *name)
            value_use(reader, VALUE_SEARCH, name);
    }
}

static bool path_record_read(struct trace_reader *reader, const struct trace_record *record,
                             struct error *error)
{
    const char *path = record->text;
    if (record->event == TRACE_READ && fnmatch("/proc/*/fd/*", path, 0) == 0)
        return FAIL(error, STATUS_UNTRACKED, "the compiler read the descriptor %s", path);
    if (text_after(path, reader->run->temporary) ||
        matches_any(path, ignored_paths, COUNT_OF(ignored_paths)))
        return true;
    const char *rest = reader->paths->renames.count ? text_after(path, FIXED_FOLDER) : NULL;
    if (rest && (!*rest || *rest == '/'))
        path = arena_format(reader->arena, ROOT_SOURCE "%s", rest);
    if (record->event == TRACE_LIST)
        value_use(reader, VALUE_LISTING, path);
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
    if (record->event == TRACE_START &&
        !matches_any(text_base_name(record->text), known_programs, COUNT_OF(known_programs)))
        return FAIL(error, STATUS_UNTRACKED, "the compiler ran %s, which kcache does not know",
                    record->text);
    if (record->event != TRACE_VARIABLE_READ)
        return path_record_read(reader, record, error);
    variable_use(reader, record->text);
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
                                  search_path_split(arena, "LD_LIBRARY_PATH")};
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
    table_clear(&reader.index);
    return read && (!arena->failed || FAIL_MEMORY(error));
}
