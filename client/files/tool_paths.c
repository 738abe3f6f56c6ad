#include "client/files/tool_paths.h"

#include "lib/base/path.h"

#include <fnmatch.h>
#include <stdlib.h>

void tool_identify(struct arena *arena, struct path_map *paths, const char *name,
                   const char *program)
{
    paths->base = "";
    paths->tool = *program ? arena_format(arena, "%s\n%s", path_name(arena, paths, name),
                                          path_name(arena, paths, path_resolve(arena, program)))
                           : "";
}

/* The options are in the key as they are spelled, so a folder that they name must be no root. */
static void home_add(struct arena *arena, const struct request *request, struct path_map *paths)
{
    const char *home = secure_getenv("HOME");
    LIST_EACH (option, &request->options)
        if (home && strstr(*option, home))
            return;
    root_add(arena, paths, ROOT_HOME, home, ROOT_FALLBACK);
}

void nvcc_paths_make(struct arena *arena, const struct request *request, const char *source,
                     const char *program, struct path_map *paths)
{
    paths->source = (struct pair){request->name, source};
    if (text_is_empty(request->folder)) {
        paths->source.name = arena_format(arena, FIXED_FOLDER "/%s", request->name);
        root_add_fixed(arena, paths,
                       arena_format(arena, "%.*s", (int)(text_base_name(source) - source), source));
        home_add(arena, request, paths);
    }
    tool_identify(arena, paths, program, program);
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
