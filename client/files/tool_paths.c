#include "client/files/tool_paths.h"

#include "lib/base/path.h"

#include <fnmatch.h>

const char *tool_source_path(struct arena *arena, const struct request *request)
{
    return text_is_empty(request->folder) ? arena_format(arena, FIXED_FOLDER "/%s", request->name)
                                          : request->name;
}

void tool_paths_make(struct arena *arena, const struct request *request, const char *source,
                     const char *name, const char *program, struct path_map *paths)
{
    paths->base = "";
    paths->tool = *program ? arena_format(arena, "%s\n%s", name, path_resolve(arena, program)) : "";
    if (!text_is_empty(request->folder))
        return;
    path_map_add(arena, paths, ROOT_SOURCE, path_folder(arena, source));
    LIST_PUSH(arena, &paths->renames, {tool_source_path(arena, request), source});
    LIST_PUSH(arena, &paths->renames,
              {FIXED_FOLDER "/",
               arena_format(arena, "%.*s", (int)(text_base_name(source) - source), source)});
}

void toolkit_note(struct arena *arena, struct texts *toolkits, const char *program)
{
    static const char compiler[] = "/nvvm/bin/cicc";
    if (!text_ends_with(program, compiler))
        return;
    const char *path = path_normalize(arena, program);
    LIST_PUSH(arena, toolkits,
              arena_format(arena, "%.*s/", (int)(strlen(path) - strlen(compiler)), path));
}

/* A toolkit's folder may be a conda environment, or a home folder that holds projects too. */
bool toolkits_hold(struct arena *arena, const struct texts *toolkits, const char *path)
{
    static const char *const parts[] = {"bin",  "include", "lib",     "lib64",          "libexec",
                                        "nvvm", "share",   "targets", "*-conda-linux-*"};
    path = path_normalize(arena, path);
    LIST_EACH (toolkit, toolkits) {
        const char *rest = text_after(path, *toolkit);
        for (size_t i = 0; rest && i < COUNT_OF(parts); i++)
            if (fnmatch(parts[i], rest, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return true;
    }
    return false;
}
