/* Plans a program's own call of a tool. The key has a root's name in place of each folder's path.
 */
#include "client/files/generated.h"
#include "client/files/tool_paths.h"
#include "client/plan/plan.h"
#include "lib/base/file.h"
#include "lib/cuda/arch.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The name that the tool is shown in place of a temporary file's. */
#define FIXED_STEM "kcache-input"

struct tool_planner {
    struct plan *plan;
    struct arena *arena;
    const struct tool_call *call;
    bool relocatable;
};

static bool is_folder(const struct tool_word *word)
{
    return word->role == ROLE_INCLUDE_FOLDER || word->role == ROLE_LIBRARY_FOLDER;
}

/* Returns the word's folder with one slash at its end, or "" for a bare file name. */
static const char *prefix_of(struct arena *arena, const struct tool_word *word)
{
    const char *path = word->path;
    size_t length = is_folder(word) ? strlen(path) : (size_t)(text_base_name(path) - path);
    bool has_folder = length;
    while (length && path[length - 1] == '/')
        length--;
    return has_folder ? arena_format(arena, "%.*s/", (int)length, path) : "";
}

static bool has_random_name(const struct tool_planner *planner, const struct tool_word *word)
{
    const struct tool_call *call = planner->call;
    return word->path == call->source && !call->depfile && !tool_is_host_compiler(call->tool) &&
           (call->tool == TOOL_PTXAS ? path_is_in_temporary_folder(planner->arena, word->path)
                                     : path_is_temporary(planner->arena, word->path));
}

/* Only what is compiled gets a fixed name, because a link writes a library's path into its output
 * for the loader. Debug information must lead to the real file. */
static bool gets_fixed_name(const struct tool_planner *planner, const struct tool_word *word,
                            const char *prefix)
{
    static const char *const sources[] = {"*.c", "*.cc", "*.cpp", "*.cxx", "*.cu"};
    const struct tool_call *call = planner->call;
    bool is_absolute = *prefix == '/';
    if (call->tool == TOOL_PTXAS)
        return word->role == ROLE_SOURCE && !call->debug;
    bool is_compiled =
        word->role == ROLE_INCLUDE_FOLDER || (word->role == ROLE_INCLUDE_FILE && is_absolute) ||
        (word->role == ROLE_SOURCE && text_matches_any(word->path, sources, COUNT_OF(sources)));
    if (!is_compiled || !call->compiles || call->uses_output_name || call->minds_paths ||
        strpbrk(prefix, "#$\\\"\n") || (is_absolute && path_is_systems(prefix)) ||
        planner->plan->paths.list.count >= LIMIT_FIXED_FOLDERS)
        return false;
    if (planner->relocatable)
        return true;
    if (call->debug || call->host_debug)
        return false;
    /* Frameworks give nvcc their temporary files. People and their scripts give gcc theirs. */
    const char *folder = *prefix ? prefix : ".";
    return has_random_name(planner, word) ||
           ((is_absolute || (word->role == ROLE_SOURCE && call->line_info)) &&
            (folder_is_in_cache(planner->arena, folder) ||
             (call->tool == TOOL_NVCC && path_is_temporary(planner->arena, folder))));
}

/* Returns the word's path as the tool is given it. */
static const char *path_fix(struct tool_planner *planner, const struct tool_word *word,
                            const char *prefix)
{
    struct arena *arena = planner->arena;
    struct path_map *paths = &planner->plan->paths;
    const char *name = text_base_name(word->path);
    if (has_random_name(planner, word))
        name = arena_format(arena, FIXED_STEM "%s", strrchr(name, '.') ? strrchr(name, '.') : "");
    const char *folder = root_add_fixed(arena, paths, prefix);
    return is_folder(word) ? folder : arena_format(arena, "%s/%s", folder, name);
}

/* A compiler would escape some paths, so that no other path could be put in their place. */
static void escapes_note(struct tool_planner *planner, const char *name, const char *folder)
{
    if (path_needs_escapes(folder))
        LIST_PUSH(
            planner->arena, &planner->plan->request.environment,
            {name, arena_text(planner->arena, hash_format(hash_of(bytes_of_text(folder))).text)});
}

/* Gives the word's folder its root. Returns the word as the tool is given it. */
static const char *word_place(struct tool_planner *planner, const struct tool_word *word)
{
    struct arena *arena = planner->arena;
    struct path_map *paths = &planner->plan->paths;
    if (!word->path || word->role == ROLE_HOST_COMPILER)
        return word->text;
    const char *prefix = prefix_of(arena, word);
    if (gets_fixed_name(planner, word, prefix))
        return arena_format(arena, "%.*s%s", (int)(word->path - word->text), word->text,
                            path_fix(planner, word, prefix));

    LIST_EACH (root, &paths->list) {
        const char *rest = text_after(prefix, root->folders.items[0]);
        if (root->kind == ROOT_ARGUMENT && rest && text_equal(rest, "/"))
            return word->text;
    }
    const char *name = arena_format(arena, ROOT_PREFIX "folder %zu>", paths->list.count + 1);
    root_add(arena, paths, name, prefix,
             word->role == ROLE_DEPFILE_TARGET ? ROOT_FALLBACK : ROOT_ARGUMENT);
    if (*prefix == '/')
        escapes_note(planner, name, prefix);
    return word->text;
}

static bool has_relative_paths(const struct tool_planner *planner)
{
    const struct tool_words *words = &planner->call->words;
    for (size_t i = 0; i < words->count; i++) {
        const struct tool_word *word = &words->items[i];
        if (word->path && *word->path != '/' && word->role <= ROLE_LIBRARY_FOLDER &&
            word->text == planner->plan->tool_arguments.items[i])
            return true;
    }
    return false;
}

static void roots_make(struct tool_planner *planner, const struct tool_command *command)
{
    struct arena *arena = planner->arena;
    struct plan *plan = planner->plan;
    struct path_map *paths = &plan->paths;
    const struct tool_call *call = planner->call;
    LIST_EACH (word, &call->words) {
        const char *shown = word_place(planner, word);
        LIST_PUSH(arena, &plan->tool_arguments, shown);
        if (word->path && word->path == call->source)
            paths->source = (struct pair){shown, call->source};
    }
    if (arena->failed)
        return;
    if (call->default_target)
        word_place(planner, &(struct tool_word){call->default_target, ROLE_DEPFILE_TARGET,
                                                call->default_target});
    if (planner->relocatable && !call->uses_output_name && !call->minds_paths)
        paths->shown_folder = root_add_fixed(arena, paths, "");
    root_add(arena, paths, ROOT_TOOLCHAIN,
             path_folder(arena, path_folder(arena, path_resolve(arena, command->program))),
             ROOT_ARGUMENT);
    root_add(arena, paths, ROOT_WORK, path_resolve(arena, "."),
             has_relative_paths(planner) ? ROOT_FALLBACK : ROOT_UNNAMED);
    root_add(arena, paths, ROOT_HOME, secure_getenv("HOME"), ROOT_FALLBACK);
    paths->output = call->output;
    tool_identify(arena, paths, command->name, command->program);
}

static const char *word_name(const struct tool_planner *planner, const char *word)
{
    return (const char *)roots_name(planner->arena, &planner->plan->paths, bytes_of_text(word),
                                    MENTION_LIKELY)
        .data;
}

/* A compiler drops an include folder that is another one, or the system's, under a second name. */
static void same_folders_note(struct tool_planner *planner)
{
    struct arena *arena = planner->arena;
    struct texts reals = {0};
    const char *same = "";
    LIST_EACH (word, &planner->call->words) {
        if (word->role != ROLE_INCLUDE_FOLDER || !word->path)
            continue;
        const char *real = path_resolve(arena, word->path);
        for (size_t i = 0; i < reals.count; i++)
            if (text_equal(real, reals.items[i]))
                same = arena_format(arena, "%s %zu=%zu", same, reals.count, i);
        if (path_is_systems(real) && !path_is_systems(word->path))
            same = arena_format(arena, "%s %zu=%s", same, reals.count, real);
        LIST_PUSH(arena, &reals, real);
    }
    if (*same)
        LIST_PUSH(arena, &planner->plan->request.environment, {"same folders", same});
}

/* The outputs' paths are not in the key. Only gcc and clang mind where the one source stands. */
static void options_make(struct tool_planner *planner)
{
    struct request *request = &planner->plan->request;
    const struct tool_call *call = planner->call;
    request->options = (struct texts){0};
    for (size_t i = 0; i < call->words.count; i++) {
        enum tool_role role = call->words.items[i].role;
        if (role != ROLE_NEUTRAL && !role_names_output(role) &&
            (role != ROLE_SOURCE || call->links || tool_is_host_compiler(call->tool)))
            LIST_PUSH(planner->arena, &request->options,
                      word_name(planner, planner->plan->tool_arguments.items[i]));
    }
    if (call->default_target)
        LIST_PUSH(planner->arena, &request->environment,
                  {"target", word_name(planner, call->default_target)});
    if (planner->plan->paths.shown_folder)
        LIST_PUSH(planner->arena, &request->environment,
                  {"PWD", planner->plan->paths.shown_folder});
    request->name = call->links ? text_base_name(call->output)
                                : word_name(planner, planner->plan->paths.source.name);
}

static bool source_read(struct plan *plan, const char *path, struct error *error)
{
    struct loaded_file source;
    if (!file_load(&plan->arena, path, LIMIT_FILE_BYTES, NULL, &source, error))
        return false;
    plan->request.source = (const char *)source.content.data;
    if (strlen(plan->request.source) != source.content.size) /* The text ends at the first NUL. */
        LIST_PUSH(&plan->arena, &plan->request.inputs, hash_of(source.content));
    return true;
}

/* The manifest has a link's inputs too. Their hashes in the key keep an entry's variants few. */
static bool inputs_hash(struct plan *plan, const struct texts *inputs, struct error *error)
{
    plan->request.source = "";
    LIST_EACH (path, inputs) {
        struct hash hash;
        int fd = open(*path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        bool hashed = (fd >= 0 && hash_of_file(fd, &hash)) ||
                      FAIL(error, STATUS_IO, "cannot read %s: %s", *path, error_describe(errno));
        if (fd >= 0)
            close(fd);
        if (!hashed)
            return false;
        LIST_PUSH(&plan->arena, &plan->request.inputs, hash);
    }
    return true;
}

static const char *archs_join(struct arena *arena, const struct texts *archs)
{
    const char *all = "";
    LIST_EACH (arch, archs)
        all = arena_format(arena, "%s%s%s", all, *all ? ARCH_SEPARATOR : "", *arch);
    return !*all ? ARCH_DEFAULT : strlen(all) > LIMIT_ARCH_BYTES ? ARCH_SEVERAL : all;
}

bool tool_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
               struct error *error)
{
    struct arena *arena = &plan->arena;
    const struct tool_command *command = spec->tool;
    const struct tool_call *call = &command->call;
    struct tool_planner planner = {plan, arena, call, spec->relocatable};
    if (!(call->links ? inputs_hash(plan, &call->inputs, error)
                      : source_read(plan, call->source, error)))
        return false;
    LIST_EACH (fact, &command->machine)
        LIST_PUSH(arena, &plan->request.environment, *fact);
    roots_make(&planner, command);
    if (arena->failed)
        return FAIL_MEMORY(error);
    options_make(&planner);
    same_folders_note(&planner);
    plan->submission.query.arch =
        tool_is_host_compiler(call->tool) ? ARCH_HOST : archs_join(arena, &call->archs);
    return plan_tool_choose(plan, planning->client, command->program, error);
}
