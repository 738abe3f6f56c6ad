#include "tests/support/fake_driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    MAX_GPUS = 4,
    MAX_CONTEXTS = 2 * MAX_GPUS,
    MAX_KERNELS = 8,
    INVALID_VALUE = 1,
    NOT_INITIALISED = 3,
    NO_BINARY_FOR_GPU = 209,
    INVALID_CLUSTER_SIZE = 912,
    STATIC_SHARED = 1024,
    DEFAULT_SHARED = 48 * 1024,
    OPT_IN_SHARED = 227 * 1024,
};

struct CUctx_st {
    int device;
    uint64_t id; /* 0 until the context is created, and after it is destroyed. */
};

struct CUfunc_st {
    struct CUmod_st *module;
    char name[128];
    int dynamic_shared; /* The limit on dynamic shared memory, or 0 for the default. */
    bool large_clusters;
};

struct CUmod_st {
    uint64_t context;
    int cubin_arch; /* 0 for PTX. */
    size_t function_count;
    struct CUfunc_st functions[MAX_KERNELS];
};

struct CUlib_st {
    const void *code;
    struct CUmod_st modules[MAX_CONTEXTS];
};

/* The first MAX_GPUS contexts are the primary contexts. */
static struct CUctx_st contexts[MAX_CONTEXTS];
static int capabilities[MAX_GPUS];
static int gpu_count;
static uint64_t last_id;
static _Thread_local cu_context current, previous_context;
static char captured_argument[16];
static size_t captured_size;
static void *synchronised_stream;

static cu_context context_ensure(int index, int device)
{
    if (!contexts[index].id)
        contexts[index] = (struct CUctx_st){device, ++last_id};
    return &contexts[index];
}

static void context_use(int device)
{
    current = context_ensure(device, device);
}

static void context_create(int device)
{
    current = context_ensure(MAX_GPUS + device, device);
}

static void context_destroy(void)
{
    current->id = 0;
    current = NULL;
}

EXPORTED struct fake_driver fake_driver = {
    .use = context_use, .create = context_create, .destroy = context_destroy};

/* The functions are declared from libkcache's own table, so the signatures cannot drift apart. */
#define X(member, symbol, ...) EXPORTED int symbol(__VA_ARGS__);
DRIVER_FUNCTIONS(X)

int cuInit(unsigned flags)
{
    if (getenv("FAKE_SLOW_START"))
        sleep(30);
    char *list = getenv("FAKE_GPUS");
    for (gpu_count = 0; list && *list && gpu_count < MAX_GPUS; list += *list == ',')
        capabilities[gpu_count++] = (int)strtol(list, &list, 10);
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
    int capability = capabilities[device];
    *value = attribute == CU_DEVICE_MAJOR   ? capability / 10
             : attribute == CU_DEVICE_MINOR ? capability % 10
                                            : OPT_IN_SHARED;
    return CU_SUCCESS;
}

int cuDevicePrimaryCtxRetain(cu_context *context, int device)
{
    __atomic_add_fetch(&fake_driver.primary_retains, 1, __ATOMIC_RELAXED);
    *context = context_ensure(device, device);
    return CU_SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    __atomic_sub_fetch(&fake_driver.primary_retains, 1, __ATOMIC_RELAXED);
    return contexts[device].id ? CU_SUCCESS : CU_ERROR_INVALID_CONTEXT;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = contexts[device].id != 0;
    return CU_SUCCESS;
}

int cuCtxSetCurrent(cu_context context)
{
    current = context;
    return CU_SUCCESS;
}

int cuCtxPushCurrent_v2(cu_context context)
{
    previous_context = current;
    return cuCtxSetCurrent(context);
}

int cuCtxPopCurrent_v2(cu_context *context)
{
    *context = current;
    return cuCtxSetCurrent(previous_context);
}

int cuCtxGetDevice(int *device)
{
    *device = current ? current->device : -1;
    return current ? CU_SUCCESS : CU_ERROR_INVALID_CONTEXT;
}

int cuCtxGetId(cu_context context, uint64_t *id)
{
    *id = context ? context->id : current ? current->id : 0;
    return *id ? CU_SUCCESS : CU_ERROR_INVALID_CONTEXT;
}

static int module_fill(struct CUmod_st *module, const unsigned char *code)
{
    if (!current)
        return CU_ERROR_INVALID_CONTEXT;
    int arch = code[0] != 0x7f ? 0 : code[8] >= 8 ? code[49] : code[48];
    int capability = capabilities[current->device];
    *module = (struct CUmod_st){current->id, arch};
    if (!arch)
        return getenv("FAKE_OLD_DRIVER") ? CU_ERROR_UNSUPPORTED_PTX_VERSION : CU_SUCCESS;
    return arch / 10 == capability / 10 && arch <= capability ? CU_SUCCESS : NO_BINARY_FOR_GPU;
}

/* A link only counts its inputs, and its result loads as PTX does. */
int cuLinkCreate_v2(unsigned count, void *options, void *values, cu_link *link)
{
    fake_driver.linked_inputs = 0;
    *link = malloc(1);
    return count || options || values || !*link ? INVALID_VALUE : CU_SUCCESS;
}

int cuLinkAddData_v2(cu_link link, int kind, const void *code, size_t size, const char *name,
                     unsigned count, void *options, void *values)
{
    const char *version = strstr(code, ".version ");
    bool is_one_module = version && !strstr(version + 1, ".version ") && size == strlen(code) + 1;
    fake_driver.linked_inputs++;
    return link && kind == CU_LINK_INPUT_PTX && is_one_module && name && !count && !options &&
                   !values
               ? CU_SUCCESS
               : INVALID_VALUE;
}

int cuLinkComplete(cu_link link, void **cubin, size_t *size)
{
    *cubin = "linked";
    *size = sizeof "linked";
    return link ? CU_SUCCESS : INVALID_VALUE;
}

int cuLinkDestroy(cu_link link)
{
    free(link);
    return CU_SUCCESS;
}

/* Aborts if the module belongs to another context, because the real driver may then do anything. */
static void module_check(const struct CUmod_st *module)
{
    if (!current || module->context != current->id)
        abort();
}

int cuModuleLoadData(struct CUmod_st **module, const void *code)
{
    *module = malloc(sizeof **module);
    int result = *module ? module_fill(*module, code) : INVALID_VALUE;
    if (result == CU_SUCCESS)
        __atomic_add_fetch(&fake_driver.modules, 1, __ATOMIC_RELAXED);
    else
        free(*module);
    return result;
}

int cuModuleUnload(struct CUmod_st *module)
{
    module_check(module);
    __atomic_sub_fetch(&fake_driver.modules, 1, __ATOMIC_RELAXED);
    free(module);
    return CU_SUCCESS;
}

int cuLibraryLoadData(cu_library *library, const void *code, void *jit, void *jit_values,
                      unsigned jit_count, void *options, void *values, unsigned count)
{
    if (jit || jit_values || jit_count || options || values || count ||
        !(*library = calloc(1, sizeof **library)))
        return INVALID_VALUE;
    (*library)->code = code;
    fake_driver.libraries++;
    return CU_SUCCESS;
}

int cuLibraryUnload(cu_library library)
{
    fake_driver.libraries--;
    free(library);
    return CU_SUCCESS;
}

int cuLibraryGetModule(struct CUmod_st **module, cu_library library)
{
    *module = &library->modules[current - contexts];
    return module_fill(*module, library->code);
}

int cuModuleGetFunction(struct CUfunc_st **function, struct CUmod_st *module, const char *name)
{
    module_check(module);
    *function = &module->functions[module->function_count++ % MAX_KERNELS];
    **function = (struct CUfunc_st){module};
    snprintf((*function)->name, sizeof(*function)->name, "%s", name);
    return CU_SUCCESS;
}

/* A variable's "address" is its mangled name. */
int cuModuleGetGlobal_v2(void **address, size_t *size, struct CUmod_st *module, const char *name)
{
    module_check(module);
    *address = (void *)name;
    if (size)
        *size = strlen(name);
    return CU_SUCCESS;
}

int cuFuncGetAttribute(int *value, int attribute, struct CUfunc_st *function)
{
    int dynamic = function->dynamic_shared;
    *value = attribute != CU_KERNEL_MAX_DYNAMIC_SHARED ? 1024 /* Max threads, or static bytes. */
             : dynamic                                 ? dynamic
                                                       : DEFAULT_SHARED - STATIC_SHARED;
    return CU_SUCCESS;
}

int cuFuncSetAttribute(struct CUfunc_st *function, int attribute, int value)
{
    if (attribute == CU_KERNEL_LARGE_CLUSTERS)
        function->large_clusters = value;
    else if (attribute == CU_KERNEL_CARVEOUT)
        fake_driver.carveout = value;
    else
        function->dynamic_shared = value;
    return CU_SUCCESS;
}

/* As in the real driver, a kernel that has not opted in to its shared memory fits nowhere. */
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, struct CUfunc_st *function,
                                                int threads, size_t shared_bytes)
{
    int allowed;
    cuFuncGetAttribute(&allowed, CU_KERNEL_MAX_DYNAMIC_SHARED, function);
    int by_memory = OPT_IN_SHARED / ((int)shared_bytes + STATIC_SHARED);
    *blocks = (int)shared_bytes > allowed  ? 0
              : by_memory < 2048 / threads ? by_memory
                                           : 2048 / threads;
    return CU_SUCCESS;
}

int cuOccupancyMaxPotentialBlockSize(int *grid, int *threads, struct CUfunc_st *function,
                                     void *shared_of_threads, size_t shared_bytes, int limit)
{
    *threads = 1024;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(grid, function, *threads, shared_bytes);
    return shared_of_threads || limit || !*grid ? INVALID_VALUE : CU_SUCCESS;
}

int cuLaunchKernelEx(const struct cu_launch *config, struct CUfunc_st *kernel, void **arguments,
                     void **extra)
{
    if (captured_size)
        memcpy(captured_argument, arguments[0], captured_size);
    module_check(kernel->module);
    int allowed;
    cuFuncGetAttribute(&allowed, CU_KERNEL_MAX_DYNAMIC_SHARED, kernel);
    if (extra || config->shared_bytes > (unsigned)allowed ||
        config->block[0] * config->block[1] * config->block[2] > 1024)
        return INVALID_VALUE;

    for (unsigned i = 0; i < config->attribute_count; i++) {
        const struct cu_launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == CU_LAUNCH_CLUSTER && attribute->as.values[0] > 8 &&
            !kernel->large_clusters)
            return INVALID_CLUSTER_SIZE;
        fake_driver.launch.attributes[i] = *attribute;
    }
    fake_driver.launch.device = current->device;
    fake_driver.launch.from_ptx = !kernel->module->cubin_arch;
    fake_driver.launch.config = *config;
    memcpy(fake_driver.launch.kernel, kernel->name, sizeof kernel->name);
    return CU_SUCCESS;
}

/* These accessors save the Python tests from declaring struct fake_driver again. */

EXPORTED void fake_capture(size_t size);
EXPORTED const void *fake_argument(void);
EXPORTED const void *fake_stream(void);
EXPORTED const void *fake_waited(void);
EXPORTED int cuStreamSynchronize(void *stream);

/* Makes later launches record the first `size` bytes of their first argument. */
void fake_capture(size_t size)
{
    captured_size = size;
}

const void *fake_argument(void)
{
    return captured_argument;
}

const void *fake_stream(void)
{
    return fake_driver.launch.config.stream;
}

const void *fake_waited(void)
{
    return synchronised_stream;
}

int cuStreamSynchronize(void *stream)
{
    synchronised_stream = stream;
    return CU_SUCCESS;
}
