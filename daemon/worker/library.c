#include "daemon/worker/library.h"

#include "daemon/worker/sandbox.h"
#include "lib/cuda/build_id.h"

#include <dlfcn.h>

static bool build_confirm(const struct submission *submission, struct error *error)
{
    struct build_id found;
    if (!build_id_read(submission->library, submission->builtins, &found, error))
        return false;
    return text_equal(found.text, submission->query.build) ||
           FAIL(error, STATUS_RETRY, "%s was replaced while in use", submission->library);
}

static void *library_load(const char *path, struct error *error)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        error_set(error, STATUS_TOOLCHAIN,
                  "cannot load %s; reinstall it, or set KCACHE_NVRTC to another toolkit",
                  dlerror());
    return handle;
}

bool library_open(const struct submission *submission, const struct library_symbol *imports,
                  void *table, struct error *error)
{
    if (!build_confirm(submission, error))
        return false;
    /* NVRTC opens its builtins library by soname. Loading the right file first makes the dynamic
     * loader choose that file. */
    if (!text_is_empty(submission->builtins) && !library_load(submission->builtins, error))
        return false;
    void *handle = library_load(submission->library, error);
    if (!handle || !build_confirm(submission, error))
        return false;

    for (; imports->name; imports++) {
        void *function = dlsym(handle, imports->name);
        if (!function && imports->old_name)
            function = dlsym(handle, imports->old_name);
        if (!function && !imports->optional)
            return FAIL(error, STATUS_TOOLCHAIN, "%s has no %s: kcache needs CUDA 12.0 or later",
                        submission->library, imports->name);
        memcpy((char *)table + imports->offset, &function, sizeof function);
    }
    sandbox_apply(submission);
    return true;
}

struct bytes output_take(struct arena *arena, void *handle, struct output output)
{
    size_t size = 0;
    if (!handle || output.size(handle, &size) != 0 || size == 0)
        return bytes_of("", 0);
    char *data = arena_new(arena, size + 1, 1);
    output.get(handle, data);
    return bytes_of(data, size);
}
