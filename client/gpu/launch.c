/* Launches kernels. Makes the opt-ins that a launch needs, for large shared memory and large
 * clusters, and explains a launch that the driver refuses. */
#include "client/gpu/launch.h"

#define PORTABLE_CLUSTER_BLOCKS 8

struct launch {
    kcache_kernel *kernel;
    const struct driver *driver;
    struct context_function *loaded;
    kcache_launch_options options;
};

static const char *launch_name(const struct launch *launch)
{
    return symbol_display_name(launch->kernel->symbol);
}

static void dimensions_complete(unsigned dimensions[3])
{
    dimensions[1] += !dimensions[1];
    dimensions[2] += !dimensions[2];
}

static uint64_t volume_of(const unsigned dimensions[3])
{
    return (uint64_t)dimensions[0] * dimensions[1] * dimensions[2];
}

static bool options_read(struct launch *launch, const kcache_launch_options *given,
                         struct error *error)
{
    kcache_launch_options *options = &launch->options;
    if (!options_copy(options, sizeof *options, given, "kcache_launch_options", error))
        return false;
    if (options->flags & ~(uint64_t)(KCACHE_LAUNCH_COOPERATIVE | KCACHE_LAUNCH_DEPENDENT))
        return FAIL(error, STATUS_INVALID, "the launch's flags hold one that is unknown");
    if (!options->grid[0] || !options->block[0])
        return FAIL(error, STATUS_INVALID,
                    "cannot launch %s: set grid[0] and block[0] to 1 or more", launch_name(launch));
    dimensions_complete(options->grid);
    dimensions_complete(options->block);
    dimensions_complete(options->cluster);
    return true;
}

static int kernel_attribute(const struct launch *launch, int attribute)
{
    int value = 0;
    launch->driver->function_get(&value, attribute, launch->loaded->function);
    return value;
}

/* The limit on dynamic shared memory only rises, so no thread can take away what another thread is
 * about to use. */
static bool shared_memory_allow(struct launch *launch, struct error *error)
{
    const struct driver *driver = launch->driver;
    unsigned wanted = launch->options.shared_bytes;
    unsigned allowed = (unsigned)kernel_attribute(launch, CU_KERNEL_MAX_DYNAMIC_SHARED);
    if (wanted > allowed) {
        int max = 0;
        int fixed = kernel_attribute(launch, CU_KERNEL_STATIC_SHARED);
        int device = 0;
        driver->context_device(&device);
        driver->device_attribute(&max, CU_DEVICE_SHARED_OPT_IN, device);
        if ((int64_t)wanted + fixed > max)
            return FAIL(error, STATUS_INVALID,
                        "cannot launch %s: %u bytes of dynamic shared memory and %d of static are "
                        "more than this GPU's %d a block",
                        launch_name(launch), wanted, fixed, max);
        int result = driver->function_set(launch->loaded->function, CU_KERNEL_MAX_DYNAMIC_SHARED,
                                          (int)wanted);
        if (!driver_check(driver, result, error, "give %s %u bytes of shared memory",
                          launch_name(launch), wanted))
            return false;
        allowed = wanted;
    }
    __atomic_store_n(&launch->loaded->shared_bytes, allowed, __ATOMIC_RELEASE);
    return true;
}

static bool large_clusters_allow(struct launch *launch, struct error *error)
{
    const struct driver *driver = launch->driver;
    int result = driver->function_set(launch->loaded->function, CU_KERNEL_LARGE_CLUSTERS, 1);
    __atomic_store_n(&launch->loaded->large_clusters, result == CU_SUCCESS, __ATOMIC_RELEASE);
    return driver_check(driver, result, error, "give %s clusters of more than %d blocks",
                        launch_name(launch), PORTABLE_CLUSTER_BLOCKS);
}

static bool opt_ins_make(struct launch *launch, struct error *error)
{
    const struct context_function *loaded = launch->loaded;
    bool shared =
        launch->options.shared_bytes > __atomic_load_n(&loaded->shared_bytes, __ATOMIC_ACQUIRE);
    bool clusters = volume_of(launch->options.cluster) > PORTABLE_CLUSTER_BLOCKS &&
                    !__atomic_load_n(&loaded->large_clusters, __ATOMIC_ACQUIRE);
    if (!shared && !clusters)
        return true;

    pthread_mutex_lock(&launch->kernel->module->lock);
    bool made = (!shared || shared_memory_allow(launch, error)) &&
                (!clusters || large_clusters_allow(launch, error));
    pthread_mutex_unlock(&launch->kernel->module->lock);
    return made;
}

struct CUfunc_st *launch_prepare(kcache_kernel *kernel, unsigned shared_bytes, struct error *error)
{
    struct launch launch = {kernel,
                            kernel->module->modules.driver,
                            kernel_context_function(kernel, error),
                            {.shared_bytes = shared_bytes}};
    return launch.loaded && opt_ins_make(&launch, error) ? launch.loaded->function : NULL;
}

/* The driver says "invalid argument" for most mistakes, so this function looks for the likely
 * cause. */
static bool launch_fail(const struct launch *launch, int result, struct error *error)
{
    const kcache_launch_options *options = &launch->options;
    driver_check(launch->driver, result, error,
                 "launch %s with %ux%ux%u blocks of %ux%ux%u threads", launch_name(launch),
                 options->grid[0], options->grid[1], options->grid[2], options->block[0],
                 options->block[1], options->block[2]);

    bool uneven = false;
    for (size_t i = 0; i < 3 && options->cluster[0]; i++)
        uneven |= options->grid[i] % options->cluster[i] != 0;
    int max = kernel_attribute(launch, CU_KERNEL_MAX_THREADS);
    if (max > 0 && volume_of(options->block) > (uint64_t)max)
        error_set(error, error->status, "%s; this kernel takes at most %d threads a block",
                  error->text, max);
    else if (uneven)
        error_set(error, error->status, "%s; the grid must be a whole number of clusters",
                  error->text);
    else if (result == CU_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        error_set(error, error->status, "%s; use no more blocks than the GPU runs at once",
                  error->text);
    return false;
}

static bool launch_run(kcache_kernel *kernel, const kcache_launch_options *given, void **arguments,
                       struct error *error)
{
    struct launch launch = {.kernel = kernel, .driver = kernel->module->modules.driver};
    if (!arguments && kernel->symbol->parameters.count)
        return FAIL(error, STATUS_INVALID, "%s takes %zu arguments, and was given none",
                    launch_name(&launch), kernel->symbol->parameters.count);
    if (!options_read(&launch, given, error) ||
        !(launch.loaded = kernel_context_function(kernel, error)) || !opt_ins_make(&launch, error))
        return false;

    const kcache_launch_options *options = &launch.options;
    const unsigned *cluster = options->cluster;
    struct cu_launch_attribute attributes[3];
    struct cu_launch config = {
        .grid = {options->grid[0], options->grid[1], options->grid[2]},
        .block = {options->block[0], options->block[1], options->block[2]},
        .shared_bytes = options->shared_bytes,
        .stream = options->stream,
        .attributes = attributes,
    };
    if (cluster[0])
        attributes[config.attribute_count++] =
            (struct cu_launch_attribute){CU_LAUNCH_CLUSTER, {{cluster[0], cluster[1], cluster[2]}}};
    if (options->flags & KCACHE_LAUNCH_COOPERATIVE)
        attributes[config.attribute_count++] =
            (struct cu_launch_attribute){CU_LAUNCH_COOPERATIVE, {{1}}};
    if (options->flags & KCACHE_LAUNCH_DEPENDENT)
        attributes[config.attribute_count++] =
            (struct cu_launch_attribute){CU_LAUNCH_DEPENDENT, {{1}}};

    int result = launch.driver->launch(&config, launch.loaded->function, arguments, NULL);
    return result == CU_SUCCESS || launch_fail(&launch, result, error);
}

kcache_status kcache_launch(kcache_kernel *kernel, const kcache_launch_options *options,
                            void **arguments, kcache_error **error)
{
    struct error cause;
    bool launched =
        kernel && options ? launch_run(kernel, options, arguments, &cause) : FAIL_NULL(&cause);
    return status_report(launched, &cause, error);
}

static bool arguments_check(const struct symbol *kernel, void **arguments, const size_t *sizes,
                            size_t count, struct error *error)
{
    const char *name = symbol_display_name(kernel);
    const struct numbers *parameters = &kernel->parameters;
    if (!kernel->has_parameters)
        return FAIL(error, STATUS_INVALID,
                    "the parameters of %s could not be read from its code: use kcache_launch",
                    name);
    if (count != parameters->count)
        return FAIL(error, STATUS_INVALID, "%s takes %zu argument%s, and was given %zu", name,
                    parameters->count, parameters->count == 1 ? "" : "s", count);
    for (size_t i = 0; i < count; i++) {
        if (!arguments[i])
            return FAIL(error, STATUS_INVALID,
                        "argument %zu of %s is NULL: pass the address of each value", i + 1, name);
        if (sizes[i] != parameters->items[i])
            return FAIL(error, STATUS_INVALID,
                        "argument %zu of %s is %zu bytes, but that parameter takes %zu", i + 1,
                        name, sizes[i], (size_t)parameters->items[i]);
    }
    return true;
}

kcache_status kcache_launch_checked(kcache_kernel *kernel, const kcache_launch_options *options,
                                    void **arguments, const size_t *sizes, size_t count,
                                    kcache_error **error)
{
    struct error cause;
    bool launched = (kernel && options && (!count || (arguments && sizes))) || FAIL_NULL(&cause);
    launched = launched && arguments_check(kernel->symbol, arguments, sizes, count, &cause) &&
               launch_run(kernel, options, arguments, &cause);
    return status_report(launched, &cause, error);
}
