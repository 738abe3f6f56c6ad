#include "client/gpu/module.h"

#include "client/kernel_lookup.h"
#include "lib/base/memory.h"
#include "proto/signature.h"

#include <stdlib.h>

static bool image_module_get(kcache_module *module, size_t index, struct CUmod_st **handle,
                             struct error *error)
{
    uint64_t context;
    if (!driver_context(module->modules.driver, &context, error))
        return false;
    pthread_mutex_lock(&module->lock);
    *handle = context_modules_get(&module->modules, context, index, error);
    pthread_mutex_unlock(&module->lock);
    return *handle;
}

static bool module_load(const kcache_artifact *artifact, kcache_module **result,
                        struct error *error)
{
    *result = NULL;
    if (!artifact->record.images.count)
        return FAIL(error, STATUS_INVALID, "%s holds no code that can be loaded",
                    artifact->record.name);
    const struct driver *driver = driver_start(error);
    if (!driver)
        return false;
    kcache_module *module = memory_new(sizeof *module);
    if (!module)
        return FAIL_MEMORY(error);
    module->modules = (struct context_modules){driver, &artifact->record};
    module->artifact = artifact_retain(artifact);
    pthread_mutex_init(&module->lock, NULL);

    /* If the artifact has several images, each image is loaded only when it is first used. */
    struct CUmod_st *handle;
    if (artifact->record.images.count > 1 || image_module_get(module, 0, &handle, error))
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
    context_modules_release(&module->modules);
    while (module->kernels) {
        kcache_kernel *kernel = module->kernels;
        module->kernels = kernel->next;
        for (struct context_function *next; kernel->functions; kernel->functions = next) {
            next = kernel->functions->next;
            free(kernel->functions);
        }
        free(kernel);
    }
    pthread_mutex_destroy(&module->lock);
    kcache_artifact_free(module->artifact);
    free(module);
}

static struct context_function *context_function_find(const kcache_kernel *kernel, uint64_t context)
{
    struct context_function *loaded = __atomic_load_n(&kernel->functions, __ATOMIC_ACQUIRE);
    while (loaded && loaded->context != context)
        loaded = loaded->next;
    return loaded;
}

/* The caller holds the module's lock. */
static struct context_function *context_function_add(kcache_kernel *kernel, uint64_t context,
                                                     struct error *error)
{
    struct context_modules *modules = &kernel->module->modules;
    struct CUmod_st *image = context_modules_get(modules, context, kernel->image, error);
    struct CUfunc_st *function;
    if (!image ||
        !driver_check(modules->driver,
                      modules->driver->module_function(&function, image, kernel->symbol->name),
                      error, "load %s", symbol_display_name(kernel->symbol)))
        return NULL;
    struct context_function *loaded = memory_new(sizeof *loaded);
    if (!loaded) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    *loaded = (struct context_function){context, function, kernel->functions};
    __atomic_store_n(&kernel->functions, loaded, __ATOMIC_RELEASE);
    return loaded;
}

struct context_function *kernel_context_function(kcache_kernel *kernel, struct error *error)
{
    kcache_module *module = kernel->module;
    uint64_t context;
    if (!driver_context(module->modules.driver, &context, error))
        return NULL;
    struct context_function *loaded = context_function_find(kernel, context);
    if (loaded)
        return loaded;

    pthread_mutex_lock(&module->lock);
    if (!(loaded = context_function_find(kernel, context)))
        loaded = context_function_add(kernel, context, error);
    pthread_mutex_unlock(&module->lock);
    return loaded;
}

static bool kernel_find(kcache_module *module, const char *name, kcache_kernel **result,
                        struct error *error)
{
    struct found_symbol found;
    *result = NULL;
    if (!kernel_lookup(&module->artifact->record, SYMBOL_KERNEL, name, &found, error))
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

    /* The kernel is loaded now. A load at its first launch could deadlock, by waiting for running
     * kernels that wait for this kernel. */
    if ((kernel || FAIL_MEMORY(error)) && kernel_context_function(kernel, error))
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

kcache_type kcache_kernel_element(const kcache_kernel *kernel, size_t index, size_t *size)
{
    struct arena arena = {0};
    struct element element = signature_element(&arena, kernel->symbol, index);
    arena_release(&arena);
    if (size)
        *size = element.size;
    return (kcache_type)element.type;
}

static bool variable_find(kcache_module *module, const char *name, void **address, size_t *size,
                          struct error *error)
{
    const struct driver *driver = module->modules.driver;
    struct found_symbol found;
    struct CUmod_st *handle = NULL;
    return kernel_lookup(&module->artifact->record, SYMBOL_VARIABLE, name, &found, error) &&
           image_module_get(module, found.image, &handle, error) &&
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
    bool found = module && handle ? image_module_get(module, 0, handle, &cause) : FAIL_NULL(&cause);
    return status_report(found, &cause, error);
}

kcache_status kcache_kernel_handle(kcache_kernel *kernel, struct CUfunc_st **handle,
                                   kcache_error **error)
{
    struct error cause;
    const struct context_function *loaded =
        (kernel && handle) || FAIL_NULL(&cause) ? kernel_context_function(kernel, &cause) : NULL;
    if (loaded)
        *handle = loaded->function;
    return status_report(loaded, &cause, error);
}
