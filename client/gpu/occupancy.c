/* The public functions that ask about a loaded kernel's occupancy, or change it. */
#include "client/gpu/launch.h"

#include <limits.h>

#define DRIVERS_CHOICE (-1)

static bool result_check(const kcache_kernel *kernel, int result, const char *action,
                         struct error *error)
{
    return driver_check(kernel->module->modules.driver, result, error, "%s of %s", action,
                        symbol_display_name(kernel->symbol));
}

static bool occupancy_get(kcache_kernel *kernel, unsigned threads, unsigned shared_bytes,
                          unsigned *blocks, struct error *error)
{
    if (!threads || threads > INT_MAX)
        return FAIL(error, STATUS_INVALID, "a block cannot have %u threads", threads);
    struct CUfunc_st *function = launch_prepare(kernel, shared_bytes, error);
    const struct driver *driver = kernel->module->modules.driver;
    return function &&
           result_check(kernel,
                        driver->occupancy((int *)blocks, function, (int)threads, shared_bytes),
                        "get the occupancy", error);
}

kcache_status kcache_kernel_occupancy(kcache_kernel *kernel, unsigned threads,
                                      unsigned shared_bytes, unsigned *blocks, kcache_error **error)
{
    struct error cause;
    bool known = kernel && blocks ? occupancy_get(kernel, threads, shared_bytes, blocks, &cause)
                                  : FAIL_NULL(&cause);
    return status_report(known, &cause, error);
}

kcache_status kcache_kernel_block_size(kcache_kernel *kernel, unsigned shared_bytes,
                                       unsigned *threads, kcache_error **error)
{
    struct error cause;
    int grid;
    struct CUfunc_st *function = (kernel && threads) || FAIL_NULL(&cause)
                                     ? launch_prepare(kernel, shared_bytes, &cause)
                                     : NULL;
    bool known =
        function && result_check(kernel,
                                 kernel->module->modules.driver->block_size(
                                     &grid, (int *)threads, function, NULL, shared_bytes, 0),
                                 "get the best block size", &cause);
    return status_report(known, &cause, error);
}

kcache_status kcache_kernel_set_carveout(kcache_kernel *kernel, int percent, kcache_error **error)
{
    struct error cause;
    bool valid = (kernel || FAIL_NULL(&cause)) &&
                 ((percent >= DRIVERS_CHOICE && percent <= 100) ||
                  FAIL(&cause, STATUS_INVALID,
                       "a carve-out is from 0 to 100 percent, or -1, not %d", percent));
    struct CUfunc_st *function = valid ? launch_prepare(kernel, 0, &cause) : NULL;
    bool set = function && result_check(kernel,
                                        kernel->module->modules.driver->function_set(
                                            function, CU_KERNEL_CARVEOUT, percent),
                                        "set the carve-out", &cause);
    return status_report(set, &cause, error);
}
