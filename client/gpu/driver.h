/* Loads the CUDA driver at the first call that needs a GPU. This header repeats the part of cuda.h
 * that kcache uses, so that building kcache needs no toolkit. Any thread may call these
 * functions. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    CU_SUCCESS = 0,
    CU_ERROR_OUT_OF_MEMORY = 2,
    CU_ERROR_STUB_LIBRARY = 34,
    CU_ERROR_NO_DEVICE = 100,
    CU_ERROR_INVALID_CONTEXT = 201,
    CU_ERROR_UNSUPPORTED_PTX_VERSION = 222,
    CU_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE = 720,

    CU_DEVICE_MAJOR = 75,
    CU_DEVICE_MINOR = 76,
    CU_DEVICE_SHARED_OPT_IN = 97,

    CU_KERNEL_MAX_THREADS = 0,
    CU_KERNEL_STATIC_SHARED = 1,
    CU_KERNEL_MAX_DYNAMIC_SHARED = 8,
    CU_KERNEL_CARVEOUT = 9,
    CU_KERNEL_LARGE_CLUSTERS = 14,

    CU_LINK_INPUT_PTX = 1,

    CU_LAUNCH_COOPERATIVE = 2,
    CU_LAUNCH_CLUSTER = 4,
    CU_LAUNCH_DEPENDENT = 6,
};

struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;
typedef struct CUctx_st *cu_context;
typedef struct CUlib_st *cu_library;
typedef struct CUlinkState_st *cu_link;

struct cu_launch_attribute {
    int id;
    union {
        unsigned values[3];
        long long alignment;
        char room[64];
    } as;
};

struct cu_launch {
    unsigned grid[3], block[3], shared_bytes;
    struct CUstream_st *stream;
    struct cu_launch_attribute *attributes;
    unsigned attribute_count;
};

/* Each row holds a member name in struct driver, the driver's symbol, and the parameters. Every
 * function returns a CUresult. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(init, cuInit, unsigned)                                                                      \
    X(version, cuDriverGetVersion, int *)                                                          \
    X(error_name, cuGetErrorName, int, const char **)                                              \
    X(error_text, cuGetErrorString, int, const char **)                                            \
    X(device_count, cuDeviceGetCount, int *)                                                       \
    X(device_name, cuDeviceGetName, char *, int, int)                                              \
    X(device_attribute, cuDeviceGetAttribute, int *, int, int)                                     \
    X(primary_retain, cuDevicePrimaryCtxRetain, cu_context *, int)                                 \
    X(primary_release, cuDevicePrimaryCtxRelease_v2, int)                                          \
    X(primary_state, cuDevicePrimaryCtxGetState, int, unsigned *, int *)                           \
    X(context_set, cuCtxSetCurrent, cu_context)                                                    \
    X(context_push, cuCtxPushCurrent_v2, cu_context)                                               \
    X(context_pop, cuCtxPopCurrent_v2, cu_context *)                                               \
    X(context_device, cuCtxGetDevice, int *)                                                       \
    X(context_id, cuCtxGetId, cu_context, uint64_t *)                                              \
    X(library_load, cuLibraryLoadData, cu_library *, const void *, void *, void *, unsigned,       \
      void *, void *, unsigned)                                                                    \
    X(library_unload, cuLibraryUnload, cu_library)                                                 \
    X(library_module, cuLibraryGetModule, struct CUmod_st **, cu_library)                          \
    X(link_create, cuLinkCreate_v2, unsigned, void *, void *, cu_link *)                           \
    X(link_add, cuLinkAddData_v2, cu_link, int, const void *, size_t, const char *, unsigned,      \
      void *, void *)                                                                              \
    X(link_complete, cuLinkComplete, cu_link, void **, size_t *)                                   \
    X(link_destroy, cuLinkDestroy, cu_link)                                                        \
    X(module_load, cuModuleLoadData, struct CUmod_st **, const void *)                             \
    X(module_unload, cuModuleUnload, struct CUmod_st *)                                            \
    X(module_function, cuModuleGetFunction, struct CUfunc_st **, struct CUmod_st *, const char *)  \
    X(module_global, cuModuleGetGlobal_v2, void **, size_t *, struct CUmod_st *, const char *)     \
    X(function_get, cuFuncGetAttribute, int *, int, struct CUfunc_st *)                            \
    X(function_set, cuFuncSetAttribute, struct CUfunc_st *, int, int)                              \
    X(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, int *, struct CUfunc_st *, int,      \
      size_t)                                                                                      \
    X(block_size, cuOccupancyMaxPotentialBlockSize, int *, int *, struct CUfunc_st *, void *,      \
      size_t, int)                                                                                 \
    X(launch, cuLaunchKernelEx, const struct cu_launch *, struct CUfunc_st *, void **, void **)

struct driver {
#define X(member, symbol, ...) int (*member)(__VA_ARGS__);
    DRIVER_FUNCTIONS(X)
#undef X
};

/* Opens and initialises the driver if need be. Returns NULL on failure. */
const struct driver *driver_start(struct error *error);

/* Returns the driver if the application has initialised it already, and otherwise NULL. Creates no
 * CUDA state. */
const struct driver *driver_if_started(void);

/* Gets the current context's id. If there is no current context, makes the first GPU's primary
 * context current. */
bool driver_context(const struct driver *driver, uint64_t *id, struct error *error);

/* What never changes about a context. */
struct context_facts {
    uint64_t id;
    int device;
    unsigned capability;
    bool is_primary;
};

/* Describes the current context, whose id is `id`. Each thread remembers its last context, so the
 * driver is rarely asked. */
bool driver_context_facts(const struct driver *driver, uint64_t id, struct context_facts *facts,
                          struct error *error);

/* Retains and returns the context, if it is a primary context and is still alive. Otherwise returns
 * NULL. */
cu_context driver_primary_retain(const struct driver *driver, const struct context_facts *context);

/* Gets a GPU's compute capability as one number, such as 90 for 9.0. */
bool driver_capability(const struct driver *driver, int device, unsigned *capability,
                       struct error *error);

/* Returns true for CU_SUCCESS. Turns any other result into an error that starts with "cannot " and
 * the formatted words. */
bool driver_check(const struct driver *driver, int result, struct error *error, const char *format,
                  ...) __attribute__((format(printf, 4, 5)));
