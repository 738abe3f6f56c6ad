#include "client/gpu/context.h"

#include "lib/base/memory.h"

#include <stdlib.h>

struct context_module {
    struct context_facts context;
    struct context_module *next;
    struct CUmod_st *images[];
};

struct libraries {
    cu_library cubin, ptx;
};

static bool load_fail(const struct context_modules *modules, const struct image *image, int result,
                      struct error *error)
{
    const struct artifact *artifact = modules->artifact;
    if (result != CU_ERROR_UNSUPPORTED_PTX_VERSION)
        return driver_check(modules->driver, result, error, "load %s (%s)", artifact->name,
                            artifact->arch);

    int driver = 0;
    modules->driver->version(&driver);
    const char *version = strstr(image->ptx, ".version ");
    version = version ? version + strlen(".version ") : "";
    return FAIL(error, STATUS_DRIVER,
                "cannot load %s: its PTX is version %.*s, from %s, and the driver knows only CUDA "
                "%d.%d; compile for this GPU's own sm_ architecture, use an older NVRTC, or "
                "upgrade the driver",
                artifact->name, (int)strspn(version, "0123456789."), version, artifact->toolchain,
                driver / 1000, driver % 1000 / 10);
}

/* A cubin is preferred, because it loads at once, and loads on drivers older than its compiler. */
static bool code_choose(const struct context_modules *modules, const struct image *image,
                        const struct context_facts *context, bool *use_cubin, struct error *error)
{
    const struct artifact *artifact = modules->artifact;
    unsigned gpu = context->capability;
    *use_cubin = image_rank(artifact, image, true, gpu);
    if (*use_cubin || image_rank(artifact, image, false, gpu))
        return true;
    if (!image->cubin.size && !*image->ptx)
        return FAIL(error, STATUS_INVALID, "%s holds no code that can be loaded%s", artifact->name,
                    image->ltoir.size ? ", only LTO IR: link it first" : "");
    return FAIL(error, STATUS_DRIVER,
                "%s is compiled for %s, which GPU %d (sm_%u) cannot run: compile it for sm_%u",
                artifact->name, image_arch(artifact, image, image->cubin.size), context->device,
                gpu, gpu);
}

static struct context_module *context_module_get(struct context_modules *modules, uint64_t context,
                                                 struct error *error)
{
    struct context_module *loaded = modules->first;
    while (loaded && loaded->context.id != context)
        loaded = loaded->next;
    struct context_facts facts;
    if (loaded || !driver_context_facts(modules->driver, context, &facts, error))
        return loaded;

    loaded = memory_new(sizeof *loaded + modules->artifact->images.count * sizeof *loaded->images);
    if (!loaded) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    *loaded = (struct context_module){facts, modules->first};
    return modules->first = loaded;
}

static int library_load(const struct driver *driver, cu_library *kept, const void *code,
                        struct CUmod_st **handle)
{
    cu_library library = *kept;
    int result =
        library ? CU_SUCCESS : driver->library_load(&library, code, NULL, NULL, 0, NULL, NULL, 0);
    if (result != CU_SUCCESS)
        return result;
    *kept = library;
    return driver->library_module(handle, library);
}

/* Links PTX that has several modules. The cubin lives until the caller destroys `link`. */
static int ptx_link(const struct driver *driver, const char *ptx, cu_link *link, void **cubin)
{
    struct arena arena = {0};
    struct texts parts = ptx_modules_split(&arena, ptx);
    int result = arena.failed ? CU_ERROR_OUT_OF_MEMORY : driver->link_create(0, NULL, NULL, link);
    LIST_EACH (part, &parts)
        if (result == CU_SUCCESS)
            result = driver->link_add(*link, CU_LINK_INPUT_PTX, *part, strlen(*part) + 1, "", 0,
                                      NULL, NULL);
    if (result == CU_SUCCESS)
        result = driver->link_complete(*link, cubin, &(size_t){0});
    arena_release(&arena);
    return result;
}

static bool image_load(struct context_modules *modules, struct context_module *loaded, size_t index,
                       struct error *error)
{
    const struct images *images = &modules->artifact->images;
    const struct image *image = &images->items[index];
    bool use_cubin;
    if (!code_choose(modules, image, &loaded->context, &use_cubin, error))
        return false;
    if (!loaded->context.is_primary && !modules->libraries &&
        !(modules->libraries = memory_new(images->count * sizeof *modules->libraries)))
        return FAIL_MEMORY(error);

    const struct driver *driver = modules->driver;
    void *code = use_cubin ? (void *)image->cubin.data : (void *)image->ptx;
    cu_link link = NULL;
    int result = !use_cubin && strstr(image->ptx, PTX_MODULE_SEPARATOR)
                     ? ptx_link(driver, image->ptx, &link, &code)
                     : CU_SUCCESS;
    struct CUmod_st *handle = NULL;
    if (result == CU_SUCCESS && loaded->context.is_primary) {
        result = driver->module_load(&handle, code);
    } else if (result == CU_SUCCESS) {
        struct libraries *libraries = &modules->libraries[index];
        result =
            library_load(driver, use_cubin ? &libraries->cubin : &libraries->ptx, code, &handle);
    }
    if (link)
        driver->link_destroy(link);
    if (result != CU_SUCCESS)
        return load_fail(modules, image, result, error);
    loaded->images[index] = handle;
    return true;
}

struct CUmod_st *context_modules_get(struct context_modules *modules, uint64_t context,
                                     size_t index, struct error *error)
{
    struct context_module *loaded = context_module_get(modules, context, error);
    return loaded && (loaded->images[index] || image_load(modules, loaded, index, error))
               ? loaded->images[index]
               : NULL;
}

static void modules_unload(const struct context_modules *modules,
                           const struct context_module *loaded)
{
    const struct driver *driver = modules->driver;
    cu_context primary = driver_primary_retain(driver, &loaded->context);
    if (!primary)
        return;
    if (driver->context_push(primary) == CU_SUCCESS) {
        for (size_t i = 0; i < modules->artifact->images.count; i++)
            if (loaded->images[i])
                driver->module_unload(loaded->images[i]);
        driver->context_pop(&primary);
    }
    driver->primary_release(loaded->context.device);
}

void context_modules_release(struct context_modules *modules)
{
    while (modules->first) {
        struct context_module *loaded = modules->first;
        modules->first = loaded->next;
        if (loaded->context.is_primary)
            modules_unload(modules, loaded);
        free(loaded);
    }
    for (size_t i = 0; modules->libraries && i < modules->artifact->images.count; i++) {
        if (modules->libraries[i].cubin)
            modules->driver->library_unload(modules->libraries[i].cubin);
        if (modules->libraries[i].ptx)
            modules->driver->library_unload(modules->libraries[i].ptx);
    }
    free(modules->libraries);
}
