#include "tests/support/fake_driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    MOST_GPUS = 4,
    MOST_KERNELS = 8,
    INVALID_VALUE = 1,
    NOT_INITIALISED = 3,
    NO_BINARY_FOR_GPU = 209,
    INVALID_CLUSTER_SIZE = 912,
    STATIC_SHARED = 1024,
    DEFAULT_SHARED = 48 * 1024,
    OPT_IN_SHARED = 227 * 1024,
};

struct CUctx_st {
    int capability;
};

struct CUkern_st {
    cu_library library;
    char name[128];
    int dynamic_shared[MOST_GPUS]; /* 0: the default. */
    int large_clusters[MOST_GPUS];
};

struct CUlib_st {
    int cubin_arch; /* 0 for PTX. */
    size_t kernel_count;
    struct CUkern_st kernels[MOST_KERNELS];
};

static struct CUctx_st gpus[MOST_GPUS];
static int gpu_count;
static _Thread_local cu_context current;
static char captured[16];
static size_t captured_size;
static void *waited;

static void context_use(int device)
{
    current = &gpus[device];
}

EXPORTED struct fake_driver fake_driver = {.use = context_use};

/* Declared from the library's own table, so that the two cannot drift apart. */
#define X(member, symbol, ...) EXPORTED int symbol(__VA_ARGS__);
DRIVER_FUNCTIONS(X)

int cuInit(unsigned flags)
{
    char *list = getenv("FAKE_GPUS");
    for (gpu_count = 0; list && *list && gpu_count < MOST_GPUS; list += *list == ',')
        gpus[gpu_count++].capability = (int)strtol(list, &list, 10);
    fake_driver.initialised = gpu_count > 0;
    return flags ? INVALID_VALUE : gpu_count ? CU_SUCCESS : CU_ERROR_NO_DEVICE;
}

int cuDriverGetVersion(int *version)
{
    *version = getenv("FAKE_OLD_DRIVER") ? 12020 : 99000;
    return CU_SUCCESS;
}

int cuGetErrorName(int result, const char **name)
{
    *name = result == INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE" : "CUDA_ERROR_OTHER";
    return CU_SUCCESS;
}

int cuGetErrorString(int result, const char **text)
{
    *text = result == INVALID_VALUE ? "invalid argument" : "another error";
    return CU_SUCCESS;
}

int cuDeviceGetCount(int *count)
{
    *count = gpu_count;
    return fake_driver.initialised ? CU_SUCCESS : NOT_INITIALISED;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "Fake GPU %d", device);
    return CU_SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    int capability = gpus[device].capability;
    *value = attribute == CU_DEVICE_MAJOR   ? capability / 10
             : attribute == CU_DEVICE_MINOR ? capability % 10
                                            : OPT_IN_SHARED;
    return CU_SUCCESS;
}

int cuDevicePrimaryCtxRetain(cu_context *context, int device)
{
    __atomic_add_fetch(&fake_driver.primary_retains, 1, __ATOMIC_RELAXED);
    *context = &gpus[device];
    return CU_SUCCESS;
}

int cuCtxSetCurrent(cu_context context)
{
    current = context;
    return CU_SUCCESS;
}

int cuCtxGetDevice(int *device)
{
    *device = current ? (int)(current - gpus) : -1;
    return current ? CU_SUCCESS : CU_ERROR_INVALID_CONTEXT;
}

int cuLibraryLoadData(cu_library *library, const void *code, void *jit, void *jit_values,
                      unsigned jit_count, void *options, void *values, unsigned count)
{
    const unsigned char *header = code;
    if (jit || jit_values || jit_count || options || values || count)
        return INVALID_VALUE;
    *library = calloc(1, sizeof **library);
    if (header[0] == 0x7f)
        (*library)->cubin_arch = header[8] >= 8 ? header[49] : header[48];
    fake_driver.libraries++;
    return CU_SUCCESS;
}

int cuLibraryUnload(cu_library library)
{
    fake_driver.libraries--;
    free(library);
    return CU_SUCCESS;
}

static int library_check(cu_library library)
{
    if (!current)
        return CU_ERROR_INVALID_CONTEXT;
    int arch = library->cubin_arch;
    if (!arch)
        return getenv("FAKE_OLD_DRIVER") ? CU_ERROR_UNSUPPORTED_PTX_VERSION : CU_SUCCESS;
    bool runs = arch / 10 == current->capability / 10 && arch <= current->capability;
    return runs ? CU_SUCCESS : NO_BINARY_FOR_GPU;
}

int cuLibraryGetModule(struct CUmod_st **module, cu_library library)
{
    *module = (struct CUmod_st *)library;
    return library_check(library);
}

int cuLibraryGetKernel(cu_kernel *kernel, cu_library library, const char *name)
{
    *kernel = &library->kernels[library->kernel_count++ % MOST_KERNELS];
    (*kernel)->library = library;
    snprintf((*kernel)->name, sizeof(*kernel)->name, "%s", name);
    return CU_SUCCESS;
}

/* A variable's "address" is its mangled name. */
int cuModuleGetGlobal_v2(void **address, size_t *size, struct CUmod_st *module, const char *name)
{
    *address = (void *)name;
    if (size)
        *size = strlen(name);
    return library_check((cu_library)module);
}

int cuKernelGetFunction(struct CUfunc_st **function, cu_kernel kernel)
{
    *function = (struct CUfunc_st *)kernel;
    return library_check(kernel->library);
}

int cuKernelGetAttribute(int *value, int attribute, cu_kernel kernel, int device)
{
    int dynamic = kernel->dynamic_shared[device];
    *value = attribute != CU_KERNEL_MAX_DYNAMIC_SHARED ? 1024 /* Threads, and static bytes. */
             : dynamic                                 ? dynamic
                                                       : DEFAULT_SHARED - STATIC_SHARED;
    return CU_SUCCESS;
}

int cuKernelSetAttribute(int attribute, int value, cu_kernel kernel, int device)
{
    int *places =
        attribute == CU_KERNEL_LARGE_CLUSTERS ? kernel->large_clusters : kernel->dynamic_shared;
    places[device] = value;
    return CU_SUCCESS;
}

int cuLaunchKernelEx(const struct cu_launch *config, cu_kernel kernel, void **arguments,
                     void **extra)
{
    if (captured_size)
        memcpy(captured, arguments[0], captured_size);
    int result = library_check(kernel->library);
    if (result != CU_SUCCESS)
        return result;
    int device = (int)(current - gpus);
    int allowed;
    cuKernelGetAttribute(&allowed, CU_KERNEL_MAX_DYNAMIC_SHARED, kernel, device);
    if (extra || config->shared_bytes > (unsigned)allowed ||
        config->block[0] * config->block[1] * config->block[2] > 1024)
        return INVALID_VALUE;

    for (unsigned i = 0; i < config->attribute_count; i++) {
        const struct cu_launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == CU_LAUNCH_CLUSTER && attribute->as.values[0] > 8 &&
            !kernel->large_clusters[device])
            return INVALID_CLUSTER_SIZE;
        fake_driver.launch.attributes[i] = *attribute;
    }
    fake_driver.launch.device = device;
    fake_driver.launch.from_ptx = !kernel->library->cubin_arch;
    fake_driver.launch.config = *config;
    memcpy(fake_driver.launch.kernel, kernel->name, sizeof kernel->name);
    return CU_SUCCESS;
}

/* For the Python tests, which would otherwise have to repeat the struct. */

EXPORTED void fake_capture(size_t size);
EXPORTED const void *fake_argument(void);
EXPORTED const void *fake_stream(void);
EXPORTED const void *fake_waited(void);
EXPORTED int cuStreamSynchronize(void *stream);

/* Later launches keep this much of their first argument. */
void fake_capture(size_t size)
{
    captured_size = size;
}

const void *fake_argument(void)
{
    return captured;
}

const void *fake_stream(void)
{
    return fake_driver.launch.config.stream;
}

const void *fake_waited(void)
{
    return waited;
}

int cuStreamSynchronize(void *stream)
{
    waited = stream;
    return CU_SUCCESS;
}
