#include "client/compile/tool_paths.h"

#include "lib/base/path.h"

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
