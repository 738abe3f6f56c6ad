#include "cli/depfile.h"

#include "cli/output/write.h"

#include <unistd.h>

/* make and ninja always rebuild a target that depends on a missing file with an empty rule. */
#define NEVER_MADE "/kcache-always-rebuild"

void depfile_add(struct depfile *depfile, const char *path)
{
    struct arena arena = {0};
    if (!depfile->paths)
        depfile->paths = json_object();
    json_object_set_new_nocheck(depfile->paths, path_absolute(&arena, path), json_true());
    arena_release(&arena);
}

void depfile_add_inputs(struct depfile *depfile, const struct pending_request *pending)
{
    const struct plan *plan = &pending->plan;
    struct arena arena = {0};
    struct manifest decoded;
    struct error ignored; /* The request has already decoded the manifest. */
    record_decode(&arena, &manifest_schema, pending->manifest, &decoded, &ignored);

    /* A missing header may appear in any folder of the search path. */
    bool lacks_header = !pending->artifact && strstr(pending->log, "open source file");
    depfile->incomplete |= lacks_header || plan->uncacheable ||
                           (plan->request.kind == JOB_NVCC && !decoded.dependencies.count);

    if (!pending->spec.request.source)
        depfile_add(depfile, pending->spec.request.path);
    LIST_EACH (path, &plan->options_files)
        depfile_add(depfile, *path);
    LIST_EACH (dependency, &decoded.dependencies) {
        const char *path = path_map_show(&arena, &plan->paths, dependency->path);
        if ((dependency->kind == PATH_FILE || dependency->kind == PATH_SYSTEM_FILE) &&
            access(path, F_OK) == 0)
            depfile_add(depfile, path);
    }
    arena_release(&arena);
}

static void path_append(struct buffer *rule, const char *path)
{
    for (; *path; path++) {
        if (strchr(" \t#$", *path))
            buffer_append_text(rule, *path == '$' ? "$" : "\\");
        buffer_append(rule, path, 1);
    }
}

bool depfile_write(struct depfile *depfile, struct command *command, const char *path,
                   const char *target, struct error *error)
{
    struct buffer rule = {0};
    struct texts paths = {0};
    for (void *each = json_object_iter(depfile->paths); each;
         each = json_object_iter_next(depfile->paths, each))
        LIST_PUSH(&command->arena, &paths, json_object_iter_key(each));
    texts_sort_unique(&paths);

    const char *real = path_resolve(&command->arena, path);
    bool is_in_use = text_equal(real, path_resolve(&command->arena, target));
    LIST_EACH (each, &paths)
        is_in_use |= text_equal(real, path_resolve(&command->arena, *each));
    if (is_in_use)
        return FAIL(error, STATUS_INVALID,
                    "--depfile would overwrite %s, which is an input or the output", path);

    path_append(&rule, target);
    buffer_append_text(&rule, ":");
    LIST_EACH (each, &paths) {
        buffer_append_text(&rule, " \\\n  ");
        path_append(&rule, *each);
    }
    if (depfile->incomplete)
        buffer_append_text(&rule, " \\\n  " NEVER_MADE "\n" NEVER_MADE ":");
    buffer_append_text(&rule, "\n");
    return output_write(command, path, buffer_finish(&rule, &command->arena), error);
}

void depfile_release(struct depfile *depfile)
{
    json_decref(depfile->paths);
}
