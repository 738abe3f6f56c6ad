#include "tests/gpu/device.h"

#include "client/gpu/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

device_function *device_find(const char *name)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    device_function *function = library ? (device_function *)dlsym(library, name) : NULL;
    device_check(name, function ? 0 : -1);
    return function;
}

void device_check(const char *name, int result)
{
    if (result == 0)
        return;
    fprintf(stderr, "%s failed with %d\n", name, result);
    exit(EXIT_FAILURE);
}

int device_capability(void)
{
    struct error error;
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(driver_start(&error) ? device_start() : 0);
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

int device_start(void)
{
    void *context = NULL;
    int major = 0;
    int minor = 0;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
    CU(cuDeviceGetAttribute, &major, CU_DEVICE_MAJOR, 0);
    CU(cuDeviceGetAttribute, &minor, CU_DEVICE_MINOR, 0);
    return 10 * major + minor;
}

void *device_copy_in(const void *data, size_t size)
{
    void *address = NULL;
    CU(cuMemAlloc_v2, &address, size);
    CU(cuMemcpyHtoD_v2, address, data, size);
    CU(cuCtxSynchronize, 0);
    return address;
}

void device_copy_out(void *data, const void *address, size_t size)
{
    CU(cuCtxSynchronize, 0);
    CU(cuMemcpyDtoH_v2, data, address, size);
}
