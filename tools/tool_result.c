#include "tools/tool_result.h"

#include "client/files/dependencies.h"
#include "client/files/tool_paths.h"
#include "client/files/tool_values.h"
#include "lib/base/capture.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/installed.h"
#include "lib/base/path.h"
#include "proto/limits.h"
#include "tools/root_ties.h"
#include "tools/trace_reader.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <unistd.h>

struct manifest_maker {
    struct arena *arena;
    const struct traced_run *run;
    const struct tool_job *job;
    const char *source; /* The source's path, as the trace has it. */
    struct texts toolkits;
    struct texts output_paths; /* The paths that lead to an output, or to the working folder. */
    struct manifest manifest;
    struct used_paths used;    /* One for each dependency. */
    struct used_paths located; /* Those, and the source. */
    size_t copies, copied_bytes;
    bool needs_locale;
};

#define REFUSE(error, ...) FAIL(error, STATUS_UNTRACKED, __VA_ARGS__)

static bool is_system_file(const struct manifest_maker *maker, const char *path)
{
    const char *real = path_map_show(maker->arena, maker->job->paths, path);
    const char *normal = path_normalize(maker->arena, real);
    return path_is_installed(normal) || text_after(normal, "/etc/") ||
           toolkits_hold(maker->arena, &maker->toolkits, real);
}

/* Returns the kind that the dependency is to have if it is a regular file. */
static enum path_kind kind_choose(struct manifest_maker *maker, const struct used_path *used)
{
    size_t bytes = used->opened ? (size_t)used->opened->bytes : 0;
    if (used->is_value)
        return PATH_VALUE;
    if (used->is_program || bytes > LIMIT_FILE_BYTES)
        return PATH_PROGRAM;
    if (!used->opened)
        return PATH_PRESENT;
    if (is_system_file(maker, used->path) || path_is_link_input(used->path))
        return PATH_SYSTEM_FILE;
    maker->copies++;
    maker->copied_bytes += bytes;
    return PATH_FILE;
}

/* A value's path may hold real paths too, with colons between them for a library. */
static const char *dependency_name(const struct manifest_maker *maker, const struct used_path *used)
{
    struct arena *arena = maker->arena;
    const struct path_map *paths = maker->job->paths;
    if (!used->is_value)
        return path_name(arena, paths, used->path);
    const char *rest = strchr(used->path, '>') + 1;
    rest += *rest == '/';
    const char *name = arena_format(arena, "%.*s", (int)(rest - used->path), used->path);
    struct texts parts = text_split(arena, rest, text_equal(name, VALUE_LIBRARY) ? ":" : "");
    LIST_EACH (part, &parts)
        name = arena_format(arena, "%s%s%s", name, part == parts.items ? "" : ":",
                            path_name(arena, paths, *part));
    return name;
}

/* The locale decides the language of messages, and how a compiler reads bytes that are not ASCII.
 */
static bool locale_is_needed(struct manifest_maker *maker, const struct used_paths *all)
{
    const struct tool_job *job = maker->job;
    bool needed = maker->run->out.size || maker->run->err.size;
    LIST_EACH (word, &job->call->words)
        needed |= !word->path && !text_is_ascii(word->text);
    LIST_EACH (used, all) {
        const char *path = (*used)->path;
        if (needed || !(*used)->opened || path_is_link_input(path) || is_system_file(maker, path))
            continue;
        struct arena scratch = {0};
        const char *text = (const char *)dependency_read(&scratch, job->paths, path).content.data;
        needed = text && !text_is_ascii(text);
        arena_release(&scratch);
    }
    return needed || !text_is_ascii(job->request->source);
}

/* With -gmodules, clang wraps such a header in an object file. */
static bool is_precompiled_by_clang(const struct tool_call *call, const char *path)
{
    return file_has_magic(path, "CPCH") ||
           (call->tool == TOOL_CLANG && call->compiles && !path_is_link_input(path) &&
            file_has_magic(path, ELFMAG));
}

/* The run's own files are no dependencies. Nor is a mere look at the folders that they go to,
 * because those folders often have random names. */
static bool dependency_add(struct manifest_maker *maker, struct used_path *used,
                           struct error *error)
{
    struct arena *arena = maker->arena;
    const char *real = used->is_value ? "" : path_map_show(arena, maker->job->paths, used->path);
    if (used->written)
        return access(real, F_OK) != 0 || texts_contain(&maker->job->outputs, real) ||
               REFUSE(error, "the compiler also wrote %s", real);
    const char *variable = text_after(used->path, VALUE_VARIABLE);
    bool is_look = !used->opened && (!used->absent || texts_contain(&maker->job->outputs, real));
    if ((is_look && texts_contain(&maker->output_paths, real)) ||
        (variable && variable_is_locale(variable) && !maker->needs_locale))
        return true;
    if (used->opened && !path_is_installed(real) && is_precompiled_by_clang(maker->job->call, real))
        return REFUSE(error, "clang judges the precompiled header %s by its files' times", real);
    LIST_PUSH(arena, &maker->located, used);
    if (text_equal(used->path, maker->source))
        return true;
    LIST_PUSH(arena, &maker->manifest.dependencies,
              {dependency_name(maker, used), kind_choose(maker, used)});
    LIST_PUSH(arena, &maker->used, used);
    return (maker->copies <= LIMIT_HEADERS && maker->copied_bytes <= LIMIT_HEADERS_BYTES) ||
           REFUSE(error, "its headers are past the limit of %zu files or %zu MiB", LIMIT_HEADERS,
                  LIMIT_HEADERS_BYTES / MIB);
}

/* This runs after the file was hashed. So if the file is still as the compiler opened it, the hash
 * is of what the compiler read. */
static bool file_is_unchanged(const struct used_path *used, const char *real, uint64_t start_date)
{
    const struct trace_record *then = used->opened;
    struct stat now;
    if (used->changed || stat(real, &now) != 0)
        return false;
    if (!then) /* A program has no record of its status. */
        return microseconds_of(now.st_ctim) < start_date;
    /* A link reads an object a moment after it was written. The object's hash is compared too. */
    bool is_provable = !then->recent || (then->hashed && then->bytes <= (int64_t)LIMIT_FILE_BYTES);
    return is_provable && (S_ISREG(now.st_mode) || S_ISDIR(now.st_mode)) &&
           now.st_dev == then->device && now.st_ino == then->inode && now.st_size == then->bytes &&
           now.st_ctim.tv_sec == then->changed[0] && now.st_ctim.tv_nsec == then->changed[1] &&
           now.st_mtim.tv_sec == then->modified[0] && now.st_mtim.tv_nsec == then->modified[1];
}

/* A write through a mapping leaves the file's status as it was. */
static bool content_is_unchanged(const struct used_path *used, struct hash content)
{
    return !used->opened || !used->opened->hashed || hash_equal(used->opened->content, content);
}

static bool dependencies_check(const struct manifest_maker *maker, struct error *error)
{
    for (size_t i = 0; i < maker->used.count; i++) {
        const struct used_path *used = maker->used.items[i];
        const struct dependency *now = &maker->manifest.dependencies.items[i];
        const char *link = text_after(used->path, VALUE_REAL_PATH);
        if (link &&
            (used->changed || !text_equal(used->resolved, path_resolve(maker->arena, link))))
            return REFUSE(error, "a link in %s changed during the compile", link);

        const char *real = path_map_show(maker->arena, maker->job->paths, used->path);
        if ((now->kind == PATH_ABSENT ? used->present : used->absent) ||
            ((used->opened || used->is_program) &&
             !file_is_unchanged(used, real, maker->run->start_date)) ||
            (now->kind != PATH_PROGRAM && !content_is_unchanged(used, now->content)))
            return REFUSE(error, "%s changed during the compile, or is not a regular file", real);
    }
    return true;
}

/* The source is in the request and not in the manifest, so the tool must have read that very text.
 */
static bool source_check(const struct manifest_maker *maker, const struct used_paths *all,
                         struct error *error)
{
    const struct request *request = maker->job->request;
    const char *real = maker->job->source;
    struct loaded_file file;
    if (!real)
        return true;
    if (!file_load(maker->arena, real, LIMIT_FILE_BYTES, NULL, &file, error))
        return false;
    bool same = hash_equal(hash_of(file.content), request->inputs.count
                                                      ? request->inputs.items[0]
                                                      : hash_of(bytes_of_text(request->source)));
    LIST_EACH (used, all)
        if ((*used)->opened && text_equal((*used)->path, maker->source) && !maker->run->for_library)
            same &= file_is_unchanged(*used, real, 0) &&
                    content_is_unchanged(*used, hash_of(file.content));
    return same || REFUSE(error, "%s changed during the compile", real);
}

static const uint8_t *blanks_skip(const uint8_t *at, const uint8_t *end)
{
    while (at < end && isblank(*at))
        at++;
    return at;
}

/* `#pragma GCC dependency` warns if another file is newer than this one. */
static bool compares_times(struct bytes text)
{
    static const char *const names[] = {"GCC", "clang"};
    static const char word[] = "dependency";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const uint8_t *end = text.data + text.size;
        for (const uint8_t *at = text.data;
             (at = memmem(at, (size_t)(end - at), names[i], strlen(names[i])));) {
            at = blanks_skip(at + strlen(names[i]), end);
            if (!bytes_start_with(bytes_of(at, (size_t)(end - at)), word))
                continue;
            at = blanks_skip(at + strlen(word), end);
            if (at < end && strchr("\"<\\", *at))
                return true;
        }
    }
    return false;
}

static bool manifest_make(struct manifest_maker *maker, const struct artifact *artifact,
                          struct job_result *result, struct error *error)
{
    struct arena *arena = maker->arena;
    const struct tool_job *job = maker->job;
    struct used_paths all = {0};
    if (job->unstorable)
        return REFUSE(error, "%s", job->unstorable);
    if (!trace_read(maker->run, job->paths, &all, error))
        return false;
    LIST_EACH (used, &all)
        if ((*used)->is_program)
            toolkit_note(arena, &maker->toolkits, (*used)->path);
    const char *shown = job->source ? job->paths->source.name : "";
    maker->source = text_after(shown, FIXED_FOLDER) ? path_name(arena, job->paths, shown) : shown;
    maker->needs_locale = !maker->run->for_library && locale_is_needed(maker, &all);
    LIST_PUSH(arena, &maker->output_paths, path_resolve(arena, "."));
    LIST_PUSH(arena, &maker->output_paths, getenv("PWD") ? getenv("PWD") : ".");
    LIST_EACH (output, &job->outputs) {
        LIST_PUSH(arena, &maker->output_paths, *output);
        LIST_PUSH(arena, &maker->output_paths, path_folder(arena, *output));
    }
    LIST_EACH (used, &all)
        if (!dependency_add(maker, *used, error))
            return false;
    root_ties_add(maker->run, job->call, job->paths, &maker->located, artifact, &maker->manifest);
    if (job->tie)
        LIST_PUSH(arena, &maker->manifest.dependencies, {job->tie, PATH_VALUE});
    if (job->has_colours)
        LIST_PUSH(arena, &maker->manifest.dependencies, {VALUE_TERMINAL, PATH_VALUE});

    if (!dependencies_record(arena, job->paths, &maker->manifest, &result->inputs,
                             &result->answer.stat_cache))
        return REFUSE(error, "kcache cannot examine every file that the compiler used");
    bool uses_times = compares_times(bytes_of_text(job->request->source));
    LIST_EACH (header, &result->inputs)
        uses_times |= compares_times(*header);
    if (uses_times)
        return REFUSE(error, "a #pragma compares the times of files");
    result->answer.manifest = record_encode(arena, &manifest_schema, &maker->manifest);
    return dependencies_check(maker, error) && source_check(maker, &all, error);
}

/* Returns the tool's name and the last version number in what it says of itself. */
static const char *toolchain_describe(struct arena *arena, const char *name, const char *program)
{
    const char *const words[] = {program, "--version", NULL};
    struct bytes text;
    struct error ignored;
    struct texts parts = program_capture(arena, words, MIB, &text, &ignored)
                             ? text_split(arena, (const char *)text.data, " \n(),V")
                             : (struct texts){0};
    const char *version = NULL;
    LIST_EACH (part, &parts)
        if (fnmatch("[0-9]*.*.*[0-9]", *part, 0) == 0 && !(*part)[strspn(*part, "0123456789.")])
            version = *part;
    return version ? arena_format(arena, "%s %.20s", name, version) : name;
}

void tool_result_make(const struct traced_run *run, const struct tool_job *job,
                      struct artifact *artifact, struct job_result *result)
{
    struct arena *arena = run->arena;
    const struct query *query = &job->submission->query;
    artifact->toolchain =
        toolchain_describe(arena, tool_name(job->call->tool), job->submission->library);
    artifact->digest = query->digest;
    artifact->arch = query->arch;
    artifact->build = query->build;
    artifact->compile_microseconds = run->microseconds;

    struct error error;
    *result = (struct job_result){.answer.outcome = OUTCOME_COMPILED};
    bool storable =
        manifest_make(&(struct manifest_maker){arena, run, job}, artifact, result, &error);
    if (answer_set_artifact(arena, &result->answer, artifact, &error) && storable)
        return;
    *result = (struct job_result){
        .answer = {OUTCOME_COMPILED, .artifact = result->answer.artifact,
                   .unstored = arena->failed ? "out of memory" : arena_text(arena, error.text)}};
}
