#include "client/gpu/context.h"

#include "lib/base/memory.h"

#include <stdlib.h>

struct placement {
    uint64_t context;
    int device;
    bool is_primary;
    struct placement *next;
    struct CUmod_st *images[];
};

struct libraries {
    cu_library cubin, ptx;
};

static bool load_refuse(const struct placements *placements, const struct image *image, int result,
                        struct error *error)
{
    const struct artifact *artifact = placements->artifact;
    if (result != CU_ERROR_UNSUPPORTED_PTX_VERSION)
        return driver_check(placements->driver, result, error, "load %s (%s)", artifact->name,
                            artifact->arch);

    int driver = 0;
    placements->driver->version(&driver);
    const char *version = strstr(image->ptx, ".version ");
    version = version ? version + strlen(".version ") : "";
    return FAIL(error, STATUS_DRIVER,
                "cannot load %s: its PTX is version %.*s, from %s, and the driver knows only CUDA "
                "%d.%d; compile for this GPU's own sm_ architecture, use an older NVRTC, or "
                "upgrade the driver",
                artifact->name, (int)strspn(version, "0123456789."), version, artifact->toolchain,
                driver / 1000, driver % 1000 / 10);
}

/* A cubin is preferred: it loads at once, and on drivers older than its compiler. */
static bool code_choose(const struct placements *placements, const struct image *image, int device,
                        bool *use_cubin, struct error *error)
{
    const struct artifact *artifact = placements->artifact;
    unsigned gpu;
    if (!driver_capability(placements->driver, device, &gpu, error))
        return false;
    *use_cubin = image_rank(artifact, image, true, gpu);
    if (*use_cubin || image_rank(artifact, image, false, gpu))
        return true;
    if (!image->cubin.size && !*image->ptx)
        return FAIL(error, STATUS_INVALID, "%s holds no code that can be loaded%s", artifact->name,
                    image->ltoir.size ? ", only LTO IR: link it first" : "");
    return FAIL(error, STATUS_DRIVER,
                "%s is compiled for %s, which GPU %d (sm_%u) cannot run: compile it for sm_%u",
                artifact->name, image_arch(artifact, image, image->cubin.size), device, gpu, gpu);
}

/* Retains the placement's context, if that is a primary one and still lives. Otherwise NULL. */
static cu_context primary_hold(const struct driver *driver, const struct placement *placement)
{
    unsigned flags;
    int active = 0;
    cu_context primary;
    uint64_t id;
    if (driver->primary_state(placement->device, &flags, &active) != CU_SUCCESS || !active ||
        driver->primary_retain(&primary, placement->device) != CU_SUCCESS)
        return NULL;
    if (driver->context_id(primary, &id) == CU_SUCCESS && id == placement->context)
        return primary;
    driver->primary_release(placement->device);
    return NULL;
}

static struct placement *placement_get(struct placements *placements, uint64_t context,
                                       struct error *error)
{
    const struct driver *driver = placements->driver;
    struct placement *placement = placements->first;
    while (placement && placement->context != context)
        placement = placement->next;
    int device;
    if (placement ||
        !driver_check(driver, driver->context_device(&device), error, "find the context's GPU"))
        return placement;

    placement = memory_new(sizeof *placement +
                           placements->artifact->images.count * sizeof *placement->images);
    if (!placement) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    *placement = (struct placement){context, device, .next = placements->first};
    placement->is_primary = primary_hold(driver, placement);
    if (placement->is_primary)
        driver->primary_release(device);
    return placements->first = placement;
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

static bool image_load(struct placements *placements, struct placement *placement, size_t index,
                       struct error *error)
{
    const struct images *images = &placements->artifact->images;
    const struct image *image = &images->items[index];
    bool use_cubin;
    if (!code_choose(placements, image, placement->device, &use_cubin, error))
        return false;
    if (!placement->is_primary && !placements->libraries &&
        !(placements->libraries = memory_new(images->count * sizeof *placements->libraries)))
        return FAIL_MEMORY(error);

    const void *code = use_cubin ? (const void *)image->cubin.data : image->ptx;
    struct CUmod_st *handle;
    int result;
    if (placement->is_primary) {
        result = placements->driver->module_load(&handle, code);
    } else {
        struct libraries *libraries = &placements->libraries[index];
        result = library_load(placements->driver, use_cubin ? &libraries->cubin : &libraries->ptx,
                              code, &handle);
    }
    if (result != CU_SUCCESS)
        return load_refuse(placements, image, result, error);
    placement->images[index] = handle;
    return true;
}

struct CUmod_st *placements_get(struct placements *placements, uint64_t context, size_t index,
                                struct error *error)
{
    struct placement *placement = placement_get(placements, context, error);
    return placement &&
                   (placement->images[index] || image_load(placements, placement, index, error))
               ? placement->images[index]
               : NULL;
}

static void modules_unload(const struct placements *placements, const struct placement *placement)
{
    const struct driver *driver = placements->driver;
    cu_context primary = primary_hold(driver, placement);
    if (!primary)
        return;
    if (driver->context_push(primary) == CU_SUCCESS) {
        for (size_t i = 0; i < placements->artifact->images.count; i++)
            if (placement->images[i])
                driver->module_unload(placement->images[i]);
        driver->context_pop(&primary);
    }
    driver->primary_release(placement->device);
}

void placements_release(struct placements *placements)
{
    while (placements->first) {
        struct placement *placement = placements->first;
        placements->first = placement->next;
        if (placement->is_primary)
            modules_unload(placements, placement);
        free(placement);
    }
    for (size_t i = 0; placements->libraries && i < placements->artifact->images.count; i++) {
        if (placements->libraries[i].cubin)
            placements->driver->library_unload(placements->libraries[i].cubin);
        if (placements->libraries[i].ptx)
            placements->driver->library_unload(placements->libraries[i].ptx);
    }
    free(placements->libraries);
}
