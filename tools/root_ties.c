#include "tools/root_ties.h"

#include "client/files/tool_paths.h"
#include "client/files/tool_values.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "proto/limits.h"

#include <stdlib.h>

struct root_use {
    bool is_used;   /* A dependency is named after the root. */
    bool has_files; /* The run opened one of those. */
};

struct tie_finder {
    struct arena *arena;
    const struct traced_run *run;
    const struct tool_call *call;
    const struct path_map *paths;
    struct root_use *uses; /* One for each root. */
    struct texts ties;
    bool has_relative_files;
};

static const char *real_of(const struct root *root)
{
    return root->folders.items[0];
}

static struct root_use *use_of(const struct tie_finder *finder, const struct root *root)
{
    return &finder->uses[root - finder->paths->list.items];
}

static void value_tie(struct tie_finder *finder, const char *value)
{
    if (!texts_contain(&finder->ties, value))
        LIST_PUSH(finder->arena, &finder->ties, value);
}

static void root_tie(struct tie_finder *finder, const struct root *root)
{
    value_tie(finder, text_equal(root->name, ROOT_WORK)
                          ? VALUE_FOLDER
                          : arena_format(finder->arena, VALUE_ROOT "%s", root->name));
}

/* This is for a result that may hold any path in a form that no search finds. */
static void all_tie(struct tie_finder *finder)
{
    LIST_EACH (root, &finder->paths->list)
        if (use_of(finder, root)->has_files)
            root_tie(finder, root);
}

static void mentions_tie(struct tie_finder *finder, struct bytes text, enum mention mention,
                         bool only_used)
{
    size_t offset = 0;
    for (const struct root *root; (root = root_mention_find(finder->paths, text, mention, &offset));
         offset++)
        if (!only_used || use_of(finder, root)->is_used)
            root_tie(finder, root);
}

/* The tool may have come to a path in one root by way of a root around it. */
static void nesting_tie(struct tie_finder *finder, const struct root *inner, const char *path)
{
    struct arena *arena = finder->arena;
    LIST_EACH (outer, &finder->paths->list) {
        if (outer == inner || outer->kind != ROOT_ARGUMENT || !path_below(path, real_of(outer)))
            continue;
        const char *prefix = arena_format(arena, "%s/", real_of(outer));
        if (!text_equal(outer->name, ROOT_TOOLCHAIN) ||
            toolkits_hold(arena, &(struct texts){&prefix, 1, 0}, path))
            value_tie(finder, arena_format(arena, VALUE_NESTING "%s%s", inner->name, outer->name));
    }
}

/* gcc opens a system header by its real path, which may lie outside the root, behind a "..". */
static void alias_tie(struct tie_finder *finder, const struct used_path *used,
                      const struct root *root)
{
    const struct root *other = root_of_path(finder->paths, used->alias);
    if (root && !path_below(used->alias, real_of(root)))
        root_tie(finder, root);
    else if (*used->path != '/' && !(other && text_equal(other->name, ROOT_WORK)))
        value_tie(finder, VALUE_FOLDER);
}

static void path_note(struct tie_finder *finder, const struct used_path *used)
{
    const struct root *root = root_of_path(finder->paths, used->path);
    finder->has_relative_files |= used->opened && *used->path != '/';
    if (used->alias)
        alias_tie(finder, used, root);
    if (!root)
        return;
    struct root_use *use = use_of(finder, root);
    if (!use->is_used)
        nesting_tie(finder, root, used->path);
    use->is_used = true;
    use->has_files |= used->opened != NULL;
}

/* A file may name another by its absolute path, as a linker script does. */
static void file_scan(struct tie_finder *finder, const struct used_path *used)
{
    if (!used->opened || (path_is_systems(used->path) && !text_after(used->path, "/etc/")))
        return;
    struct arena scratch = {0};
    struct loaded_file file;
    struct error ignored;
    const char *real = path_map_show(&scratch, finder->paths, used->path);
    if (file_load(&scratch, real, LIMIT_FILE_BYTES, NULL, &file, &ignored))
        mentions_tie(finder, file.content, MENTION_PATH, true);
    arena_release(&scratch);
}

/* An option or a variable may also name a folder that holds a root. */
static void setting_scan(struct tie_finder *finder, const char *text, bool is_in_key)
{
    mentions_tie(finder, bytes_of_text(text), MENTION_LIKELY, !is_in_key);
    struct texts parts = text_split(finder->arena, text, ":,= \"'");
    LIST_EACH (part, &parts) {
        const char *folder = strchr(*part, '/');
        folder = folder ? path_normalize(finder->arena, folder) : "/";
        LIST_EACH (root, &finder->paths->list)
            if (use_of(finder, root)->is_used && path_below(real_of(root), folder))
                root_tie(finder, root);
    }
}

static void settings_scan(struct tie_finder *finder, const struct used_paths *used)
{
    LIST_EACH (word, &finder->call->words) {
        bool is_systems_folder = word->path && *word->path == '/' && path_is_systems(word->path);
        if (word->path ? is_systems_folder : !role_names_output(word->role))
            setting_scan(finder, word->text, true);
    }
    if (!finder->call->output) /* A JOB_NVCC has no root for its source's real folder. */
        setting_scan(finder, finder->paths->source.name, false);
    LIST_EACH (word, &finder->call->other_words)
        setting_scan(finder, *word, false);
    LIST_EACH (each, used) {
        const char *name = text_after((*each)->path, VALUE_VARIABLE);
        if (name && !text_equal(name, "LD_PRELOAD") && secure_getenv(name))
            setting_scan(finder, secure_getenv(name), false);
    }
}

/* Returns the lines of a preprocessed file or of PTX, without the markers that say where each line
 * came from. The result is not set if the file cannot be read. */
static bool code_read(struct arena *arena, const char *path, struct bytes *code)
{
    struct loaded_file file;
    struct error ignored;
    if (!file_load(arena, path, LIMIT_ARTIFACT_BYTES, NULL, &file, &ignored))
        return false;
    char *start = (char *)file.content.data;
    char *end = start + file.content.size;
    for (char *line = start; line < end;) {
        char *next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next + 1 : end;
        if (text_after(line, "# ") || text_after(line, "#line "))
            memset(line, ' ', (size_t)(next - line));
        line = next;
    }
    *code = file.content;
    return true;
}

/* These give a file's path after the preprocessor has run. */
static bool asks_for_path(struct bytes code, bool by_clang)
{
    /* clang names a lambda's type by the place where it stands. */
    return bytes_hold(code, "__builtin_FILE") || bytes_hold(code, "__builtin_source_location") ||
           (by_clang && bytes_hold(code, "__PRETTY_FUNCTION__"));
}

/* The output need not show a path that reached it, as sizeof(__FILE__) does not. Returns the number
 * of files. */
static size_t kept_files_scan(struct tie_finder *finder, const char *extension)
{
    struct texts files = traced_run_kept_files(finder->run, extension);
    LIST_EACH (path, &files) {
        struct arena scratch = {0};
        struct bytes code;
        if (!code_read(&scratch, *path, &code) ||
            asks_for_path(code, finder->call->tool == TOOL_CLANG))
            all_tie(finder);
        else
            mentions_tie(finder, code, MENTION_ANY, false);
        arena_release(&scratch);
    }
    return files.count;
}

bool fixed_name_is_expanded(const struct traced_run *run)
{
    struct texts files = traced_run_kept_files(run, ".ii");
    bool is_expanded = false;
    LIST_EACH (path, &files) {
        struct arena scratch = {0};
        struct bytes code;
        is_expanded |= !code_read(&scratch, *path, &code) || asks_for_path(code, false) ||
                       bytes_hold(code, FIXED_FOLDER);
        arena_release(&scratch);
    }
    return is_expanded;
}

/* Debug information and the IR for link-time optimization hold paths, perhaps compressed. */
static bool hides_paths(const struct tool_call *call, struct bytes output)
{
    bool is_hosts = text_equal(call->output_name, OUTPUT_OBJECT) ||
                    text_equal(call->output_name, OUTPUT_EXECUTABLE);
    return call->debug || call->host_debug || call->uses_output_name || call->minds_paths ||
           (is_hosts && (bytes_hold(output, "debug_abbrev") || bytes_hold(output, ".gnu.lto_") ||
                         bytes_start_with(output, "BC")));
}

/* Line information has a path without its dots, and with escapes for other bytes than ASCII. */
static void line_info_tie(struct tie_finder *finder)
{
    if (finder->has_relative_files)
        value_tie(finder, VALUE_FOLDER);
    LIST_EACH (root, &finder->paths->list) {
        bool is_respelled = strstr(real_of(root), "/../") || strstr(real_of(root), "/./") ||
                            text_ends_with(real_of(root), ".") || !text_is_ascii(real_of(root));
        if (is_respelled && use_of(finder, root)->has_files)
            root_tie(finder, root);
    }
}

static void compile_scan(struct tie_finder *finder, struct bytes output)
{
    const struct tool_call *call = finder->call;
    const struct traced_run *run = finder->run;
    bool has_code = kept_files_scan(finder, ".ii") && !run->preprocessor_failed;
    bool has_ptx = kept_files_scan(finder, ".ptx") || text_equal(call->output_name, "ptx");
    bool hides = hides_paths(call, output) || (call->line_info && !has_ptx);
    if (hides || !has_code)
        all_tie(finder);
    if (hides && !finder->paths->shown_folder)
        value_tie(finder, VALUE_FOLDER);
    if (call->line_info)
        line_info_tie(finder);

    /* A source with no external definition gets a random number in its internal names. One link may
     * hold two such outputs of equal sources, and then they must be two entries. */
    bool is_seeded = false;
    LIST_EACH (word, &call->words)
        is_seeded |= strstr(word->text, "frandom-seed") != NULL;
    if (call->uses_output_name ||
        (!call->links && (call->relocatable || text_equal(call->output_name, OUTPUT_OBJECT)) &&
         ((is_seeded && call->tool == TOOL_NVCC) || text_equal(call->output_name, "fatbin") ||
          bytes_hold(output, arena_format(finder->arena, "%d", run->log->name_id)))))
        value_tie(finder, VALUE_OUTPUT_PATH);
}

/* A linker names the symbols of a data file after the file's path, with a _ for each sign. */
static void data_symbols_tie(struct tie_finder *finder, struct bytes output)
{
    if (!bytes_hold(output, "_binary__"))
        return;
    LIST_EACH (root, &finder->paths->list) {
        char *symbol = (char *)arena_format(finder->arena, "_binary_%s", real_of(root));
        for (char *sign = symbol; *(sign += strspn(sign, WORD_CHARACTERS));)
            *sign = '_';
        if (bytes_hold(output, symbol))
            root_tie(finder, root);
    }
}

static void outputs_scan(struct tie_finder *finder, const struct artifact *artifact)
{
    const struct tool_call *call = finder->call;
    const struct traced_run *run = finder->run;
    mentions_tie(finder, bytes_of_text(artifact->log), MENTION_LIKELY, false);
    if (bytes_hold(run->err, call->output) || bytes_hold(run->out, call->output))
        value_tie(finder, VALUE_OUTPUT_PATH);
    LIST_EACH (output, &artifact->outputs) {
        bool is_code = text_equal(output->name, call->output_name);
        mentions_tie(finder, output->content, is_code ? MENTION_ANY : MENTION_LIKELY, false);
        if (is_code && call->links)
            data_symbols_tie(finder, output->content);
        if (is_code && call->tool == TOOL_PTXAS && call->debug)
            value_tie(finder, VALUE_FOLDER);
        else if (is_code && call->tool != TOOL_PTXAS && call->compiles)
            compile_scan(finder, output->content);
    }
}

void root_ties_add(const struct traced_run *run, const struct tool_call *call,
                   const struct path_map *paths, const struct used_paths *used,
                   const struct artifact *artifact, struct manifest *manifest)
{
    struct arena *arena = run->arena;
    struct tie_finder finder = {arena, run, call, paths,
                                arena_new(arena, paths->list.count + 1, sizeof *finder.uses)};
    if (!finder.uses)
        return;
    LIST_EACH (each, used)
        if (!(*each)->is_value)
            path_note(&finder, *each);
    LIST_EACH (each, used)
        file_scan(&finder, *each);
    LIST_EACH (root, &paths->list)
        if (use_of(&finder, root)->has_files && path_needs_escapes(real_of(root)))
            root_tie(&finder, root);
    settings_scan(&finder, used);
    if (call->output)
        outputs_scan(&finder, artifact);
    else
        kept_files_scan(&finder, ".ii");
    LIST_EACH (tie, &finder.ties)
        LIST_PUSH(arena, &manifest->dependencies, {*tie, PATH_VALUE});
}
