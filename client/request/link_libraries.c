#include "client/request/link_libraries.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/cuda/nvcc_options.h"
#include "proto/limits.h"

#define DEVICE_RUNTIME "cudadevrt"

/* The device runtime's own archive may be among the parts already. */
static bool needs_device_runtime(const struct job_spec *spec, bool calls)
{
    for (size_t i = 0; i < spec->parts.count; i++) {
        if (text_equal(text_base_name(spec->titles.items[i]), "lib" DEVICE_RUNTIME ".a"))
            return false;
        calls |= bytes_hold(spec->parts.items[i], "__cudaCDP");
    }
    return calls;
}

/* Returns false if no folder holds the file. */
static bool library_add(struct arena *arena, const struct texts *folders, const char *name,
                        struct job_spec *spec)
{
    LIST_EACH (folder, folders) {
        const char *path = arena_format(arena, "%s/%s", *folder, name);
        struct loaded_file file;
        struct error ignored;
        if (!file_load(arena, path, LIMIT_INPUTS_BYTES, NULL, &file, &ignored))
            continue;
        /* A thin archive is passed on too, so that the link's error says why it cannot be used. */
        if ((bytes_hold(file.content, "__nv_relfatbin") ||
             bytes_start_with(file.content, "!<thin>")) &&
            !texts_contain(&spec->titles, path)) {
            LIST_PUSH(arena, &spec->parts, file.content);
            LIST_PUSH(arena, &spec->titles, path);
        }
        return true;
    }
    return false;
}

struct texts link_libraries_add(struct arena *arena, kcache_client *client, bool assumes_runtime,
                                struct job_spec *spec)
{
    struct texts missing = {0};
    struct texts options = {0};
    struct translation flags;
    struct error ignored; /* The link's plan reports the errors of its options. */
    if (!plan_texts_borrow(&options, spec->request.options, spec->request.option_count,
                           LIMIT_OPTIONS, "options", &ignored) ||
        !nvcc_translate(arena, &options, &flags, &ignored))
        return missing;
    if (needs_device_runtime(spec, assumes_runtime) &&
        !texts_contain(&flags.libraries, DEVICE_RUNTIME))
        LIST_PUSH(arena, &flags.libraries, DEVICE_RUNTIME);
    LIST_EACH (name, &flags.libraries) {
        struct texts folders = {flags.library_folders.items, flags.library_folders.count, 0};
        const struct toolchain *toolchain =
            text_equal(*name, DEVICE_RUNTIME) ? client_toolchain(client, &ignored) : NULL;
        if (toolchain) {
            LIST_PUSH(arena, &folders, path_folder(arena, toolchain->library));
            LIST_EACH (folder, &toolchain->includes)
                LIST_PUSH(arena, &folders, arena_format(arena, "%s/../lib", *folder));
        }
        const char *file = **name == ':' ? *name + 1 : arena_format(arena, "lib%s.a", *name);
        if (!library_add(arena, &folders, file, spec))
            LIST_PUSH(arena, &missing, file);
    }
    return missing;
}
