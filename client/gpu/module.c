#include "client/gpu/module.h"

#include "client/naming.h"
#include "proto/arch.h"
#include "proto/memory.h"

#include <stdlib.h>

static bool load_refuse(const kcache_module *module, const struct image *image, int result,
                        struct error *error)
{
    const struct artifact *artifact = &module->artifact->record;
    if (result != CU_ERROR_UNSUPPORTED_PTX_VERSION)
        return driver_check(module->driver, result, error, "load %s (%s)", artifact->name,
                            artifact->arch);

    int driver = 0;
    module->driver->version(&driver);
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
static bool code_choose(const kcache_module *module, const struct image *image, int device,
                        bool *use_cubin, struct error *error)
{
    const struct artifact *artifact = &module->artifact->record;
    struct arch cubin;
    struct arch ptx;
    unsigned gpu;
    if (!arch_parse(image_arch(artifact, image, true), &cubin, error) ||
        !arch_parse(image_arch(artifact, image, false), &ptx, error) ||
        !driver_capability(module->driver, device, &gpu, error))
        return false;
    *use_cubin = image->cubin.size && arch_cubin_runs(cubin, gpu);
    if (*use_cubin || (*image->ptx && arch_ptx_runs(ptx, gpu)))
        return true;
    if (!image->cubin.size && !*image->ptx)
        return FAIL(error, STATUS_INVALID, "%s holds no code that can be loaded%s", artifact->name,
                    image->ltoir.size ? ", only LTO IR: link it first" : "");
    return FAIL(error, STATUS_DRIVER,
                "%s is compiled for %s, which GPU %d (sm_%u) cannot run: compile it for sm_%u",
                artifact->name, image_arch(artifact, image, image->cubin.size), device, gpu, gpu);
}

/* The image's code for this GPU, loaded into the current context. The caller holds the lock. */
static bool library_get(kcache_module *module, size_t index, int device, cu_library *library,
                        struct CUmod_st **handle, struct error *error)
{
    const struct driver *driver = module->driver;
    const struct image *image = &module->artifact->record.images.items[index];
    bool use_cubin;
    if (!code_choose(module, image, device, &use_cubin, error))
        return false;

    cu_library *loaded = use_cubin ? &module->images[index].cubin : &module->images[index].ptx;
    const void *code = use_cubin ? (const void *)image->cubin.data : image->ptx;
    int result = CU_SUCCESS;
    if (!*loaded &&
        (result = driver->library_load(library, code, NULL, NULL, 0, NULL, NULL, 0)) == CU_SUCCESS)
        *loaded = *library;
    *library = *loaded;

    /* The driver is lazy. Asking for the module brings its errors here, ahead of any launch. */
    if (result == CU_SUCCESS)
        result = driver->library_module(handle, *library);
    return result == CU_SUCCESS || load_refuse(module, image, result, error);
}

static bool library_current(kcache_module *module, size_t index, cu_library *library,
                            struct CUmod_st **handle, struct error *error)
{
    int device;
    if (!driver_device(module->driver, &device, error))
        return false;
    pthread_mutex_lock(&module->lock);
    bool loaded = library_get(module, index, device, library, handle, error);
    pthread_mutex_unlock(&module->lock);
    return loaded;
}

static bool module_load(const kcache_artifact *artifact, kcache_module **result,
                        struct error *error)
{
    *result = NULL;
    const struct driver *driver = driver_start(error);
    if (!driver)
        return false;
    size_t images = artifact->record.images.count;
    kcache_module *module = memory_new(sizeof *module + images * sizeof *module->images);
    if (!module)
        return FAIL_MEMORY(error);
    module->driver = driver;
    module->artifact = artifact_hold(artifact);
    pthread_mutex_init(&module->lock, NULL);

    /* Of many images, only those whose kernels are asked for are ever loaded. */
    cu_library library;
    struct CUmod_st *handle;
    if (driver_check(driver, driver->device_count(&module->device_count), error,
                     "count the GPUs") &&
        (images > 1 || library_current(module, 0, &library, &handle, error)))
        *result = module;
    else
        kcache_module_free(module);
    return *result;
}

kcache_status kcache_module_load(const kcache_artifact *artifact, kcache_module **module,
                                 kcache_error **error)
{
    struct error cause;
    bool loaded = artifact && module ? module_load(artifact, module, &cause) : FAIL_NULL(&cause);
    return status_report(loaded, &cause, error);
}

void kcache_module_free(kcache_module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < module->artifact->record.images.count; i++) {
        if (module->images[i].cubin)
            module->driver->library_unload(module->images[i].cubin);
        if (module->images[i].ptx)
            module->driver->library_unload(module->images[i].ptx);
    }
    while (module->kernels) {
        kcache_kernel *kernel = module->kernels;
        module->kernels = kernel->next;
        free(kernel);
    }
    pthread_mutex_destroy(&module->lock);
    kcache_artifact_free(module->artifact);
    free(module);
}

static bool residence_fill(kcache_kernel *kernel, int device, struct error *error)
{
    kcache_module *module = kernel->module;
    cu_library library;
    struct CUmod_st *loaded;
    cu_kernel handle;
    if (!library_get(module, kernel->image, device, &library, &loaded, error) ||
        !driver_check(module->driver,
                      module->driver->library_kernel(&handle, library, kernel->symbol->name), error,
                      "find %s", symbol_display_name(kernel->symbol)))
        return false;
    __atomic_store_n(&kernel->devices[device].handle, handle, __ATOMIC_RELEASE);
    return true;
}

struct residence *kernel_residence(kcache_kernel *kernel, int *device, struct error *error)
{
    kcache_module *module = kernel->module;
    if (!driver_device(module->driver, device, error))
        return NULL;
    struct residence *residence = &kernel->devices[*device];
    if (__atomic_load_n(&residence->handle, __ATOMIC_ACQUIRE))
        return residence;

    pthread_mutex_lock(&module->lock);
    bool filled = residence->handle || residence_fill(kernel, *device, error);
    pthread_mutex_unlock(&module->lock);
    return filled ? residence : NULL;
}

static bool kernel_handle(kcache_kernel *kernel, struct CUfunc_st **handle, struct error *error)
{
    const struct driver *driver = kernel->module->driver;
    int device;
    struct residence *residence = kernel_residence(kernel, &device, error);
    return residence && driver_check(driver, driver->kernel_function(handle, residence->handle),
                                     error, "load %s", symbol_display_name(kernel->symbol));
}

static bool kernel_find(kcache_module *module, const char *name, kcache_kernel **result,
                        struct error *error)
{
    struct named found;
    *result = NULL;
    if (!naming_find(&module->artifact->record, NAMING_KERNEL, name, &found, error))
        return false;

    pthread_mutex_lock(&module->lock);
    kcache_kernel *kernel = module->kernels;
    while (kernel && kernel->symbol != found.symbol)
        kernel = kernel->next;
    size_t size = sizeof *kernel + (size_t)module->device_count * sizeof *kernel->devices;
    if (!kernel && (kernel = memory_new(size))) {
        *kernel = (kcache_kernel){module, found.image, found.symbol, module->kernels};
        module->kernels = kernel;
    }
    pthread_mutex_unlock(&module->lock);

    /* Loading a kernel at its first launch could wait for running kernels that wait for it. */
    struct CUfunc_st *handle;
    if (kernel ? kernel_handle(kernel, &handle, error) : FAIL_MEMORY(error))
        *result = kernel;
    return *result;
}

kcache_status kcache_module_kernel(kcache_module *module, const char *name, kcache_kernel **kernel,
                                   kcache_error **error)
{
    struct error cause;
    bool found =
        module && name && kernel ? kernel_find(module, name, kernel, &cause) : FAIL_NULL(&cause);
    return status_report(found, &cause, error);
}

#define SAME_TYPE(name) ((int)KCACHE_TYPE_##name == (int)TYPE_##name)
_Static_assert(SAME_TYPE(UNKNOWN) && SAME_TYPE(SIGNED) && SAME_TYPE(UNSIGNED) &&
                   SAME_TYPE(INTEGER) && SAME_TYPE(BOOL) && SAME_TYPE(FLOAT) && SAME_TYPE(BFLOAT) &&
                   SAME_TYPE(POINTER),
               "the wire's types are the public ones");

kcache_type kcache_kernel_parameter(const kcache_kernel *kernel, size_t index, size_t *size)
{
    const struct symbol *symbol = kernel->symbol;
    bool exists = symbol->has_parameters && index < symbol->parameters.count;
    if (size)
        *size = exists ? symbol->parameters.items[index] : 0;
    if (!exists)
        return KCACHE_TYPE_NONE;
    return index < strlen(symbol->types) ? (kcache_type)symbol->types[index] : KCACHE_TYPE_UNKNOWN;
}

static bool variable_find(kcache_module *module, const char *name, void **address, size_t *size,
                          struct error *error)
{
    const struct driver *driver = module->driver;
    struct named found;
    cu_library library;
    struct CUmod_st *handle = NULL;
    return naming_find(&module->artifact->record, NAMING_VARIABLE, name, &found, error) &&
           library_current(module, found.image, &library, &handle, error) &&
           driver_check(driver, driver->module_global(address, size, handle, found.symbol->name),
                        error, "find the variable %s", name);
}

kcache_status kcache_module_variable(kcache_module *module, const char *name, void **address,
                                     size_t *size, kcache_error **error)
{
    struct error cause;
    bool found = module && name && address ? variable_find(module, name, address, size, &cause)
                                           : FAIL_NULL(&cause);
    return status_report(found, &cause, error);
}

kcache_status kcache_module_handle(kcache_module *module, struct CUmod_st **handle,
                                   kcache_error **error)
{
    struct error cause;
    cu_library library;
    bool found =
        module && handle ? library_current(module, 0, &library, handle, &cause) : FAIL_NULL(&cause);
    return status_report(found, &cause, error);
}

kcache_status kcache_kernel_handle(kcache_kernel *kernel, struct CUfunc_st **handle,
                                   kcache_error **error)
{
    struct error cause;
    bool found = kernel && handle ? kernel_handle(kernel, handle, &cause) : FAIL_NULL(&cause);
    return status_report(found, &cause, error);
}
