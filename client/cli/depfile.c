#include "client/cli/depfile.h"

#include "client/cli/output/write.h"

void depfile_add(struct depfile *depfile, const char *path)
{
    struct arena arena = {0};
    if (!depfile->paths)
        depfile->paths = json_object();
    json_object_set_new_nocheck(depfile->paths, path_absolute(&arena, path), json_true());
    arena_release(&arena);
}

void depfile_add_inputs(struct depfile *depfile, const struct plan *plan, struct bytes manifest)
{
    struct arena arena = {0};
    struct manifest decoded;
    struct error ignored; /* The packed entry has already been checked. */
    record_decode(&arena, &manifest_schema, manifest, &decoded, &ignored);
    LIST_EACH (path, &plan->options_files)
        depfile_add(depfile, *path);
    LIST_EACH (dependency, &decoded.dependencies)
        if (dependency->kind == PATH_FILE && !text_after(dependency->path, ROOT_STANDARD))
            depfile_add(depfile, path_map_show(&arena, &plan->paths, dependency->path));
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

    path_append(&rule, target);
    buffer_append_text(&rule, ":");
    LIST_EACH (each, &paths) {
        buffer_append_text(&rule, " \\\n  ");
        path_append(&rule, *each);
    }
    buffer_append_text(&rule, "\n");
    return output_write(command, path, buffer_finish(&rule, &command->arena), error);
}

void depfile_release(struct depfile *depfile)
{
    json_decref(depfile->paths);
}
