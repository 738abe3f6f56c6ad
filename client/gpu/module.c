#include "client/gpu/module.h"

#include "client/kernel_lookup.h"
#include "lib/base/memory.h"

#include <stdlib.h>

static bool image_current(kcache_module *module, size_t index, struct CUmod_st **handle,
                          struct error *error)
{
    uint64_t context;
    if (!driver_context(module->placements.driver, &context, error))
        return false;
    pthread_mutex_lock(&module->lock);
    *handle = placements_get(&module->placements, context, index, error);
    pthread_mutex_unlock(&module->lock);
    return *handle;
}

static bool module_load(const kcache_artifact *artifact, kcache_module **result,
                        struct error *error)
{
    *result = NULL;
    const struct driver *driver = driver_start(error);
    if (!driver)
        return false;
    kcache_module *module = memory_new(sizeof *module);
    if (!module)
        return FAIL_MEMORY(error);
    module->placements = (struct placements){driver, &artifact->record};
    module->artifact = artifact_hold(artifact);
    pthread_mutex_init(&module->lock, NULL);

    /* Of many images, only those whose kernels are asked for are ever loaded. */
    struct CUmod_st *handle;
    if (artifact->record.images.count > 1 || image_current(module, 0, &handle, error))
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
    placements_release(&module->placements);
    while (module->kernels) {
        kcache_kernel *kernel = module->kernels;
        module->kernels = kernel->next;
        for (struct residence *next; kernel->residences; kernel->residences = next) {
            next = kernel->residences->next;
            free(kernel->residences);
        }
        free(kernel);
    }
    pthread_mutex_destroy(&module->lock);
    kcache_artifact_free(module->artifact);
    free(module);
}

static struct residence *residence_find(const kcache_kernel *kernel, uint64_t context)
{
    struct residence *residence = __atomic_load_n(&kernel->residences, __ATOMIC_ACQUIRE);
    while (residence && residence->context != context)
        residence = residence->next;
    return residence;
}

/* The caller holds the lock. */
static struct residence *residence_add(kcache_kernel *kernel, uint64_t context, struct error *error)
{
    struct placements *placements = &kernel->module->placements;
    struct CUmod_st *image = placements_get(placements, context, kernel->image, error);
    struct CUfunc_st *function;
    if (!image ||
        !driver_check(placements->driver,
                      placements->driver->module_function(&function, image, kernel->symbol->name),
                      error, "load %s", symbol_display_name(kernel->symbol)))
        return NULL;
    struct residence *residence = memory_new(sizeof *residence);
    if (!residence) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    *residence = (struct residence){context, function, kernel->residences};
    __atomic_store_n(&kernel->residences, residence, __ATOMIC_RELEASE);
    return residence;
}

struct residence *kernel_residence(kcache_kernel *kernel, struct error *error)
{
    kcache_module *module = kernel->module;
    uint64_t context;
    if (!driver_context(module->placements.driver, &context, error))
        return NULL;
    struct residence *residence = residence_find(kernel, context);
    if (residence)
        return residence;

    pthread_mutex_lock(&module->lock);
    if (!(residence = residence_find(kernel, context)))
        residence = residence_add(kernel, context, error);
    pthread_mutex_unlock(&module->lock);
    return residence;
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
    if (!kernel && (kernel = memory_new(sizeof *kernel))) {
        *kernel = (kcache_kernel){module, found.image, found.symbol, module->kernels};
        module->kernels = kernel;
    }
    pthread_mutex_unlock(&module->lock);

    /* Loading a kernel at its first launch could wait for running kernels that wait for it. */
    if ((kernel || FAIL_MEMORY(error)) && kernel_residence(kernel, error))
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
    const struct driver *driver = module->placements.driver;
    struct named found;
    struct CUmod_st *handle = NULL;
    return naming_find(&module->artifact->record, NAMING_VARIABLE, name, &found, error) &&
           image_current(module, found.image, &handle, error) &&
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
    bool found = module && handle ? image_current(module, 0, handle, &cause) : FAIL_NULL(&cause);
    return status_report(found, &cause, error);
}

kcache_status kcache_kernel_handle(kcache_kernel *kernel, struct CUfunc_st **handle,
                                   kcache_error **error)
{
    struct error cause;
    const struct residence *residence =
        (kernel && handle) || FAIL_NULL(&cause) ? kernel_residence(kernel, &cause) : NULL;
    if (residence)
        *handle = residence->function;
    return status_report(residence, &cause, error);
}
