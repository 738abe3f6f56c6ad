/* Loads an embedded fatbin with the driver alone, and prints 101 103. */
#include "fill.fatbin.h"

#include <cuda.h>
#include <stdio.h>

int main(void)
{
    CUcontext context;
    CUmodule module;
    CUfunction fill;
    CUdeviceptr memory;
    int values[2];
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuModuleLoadData(&module, fill_fatbin) || cuModuleGetFunction(&fill, module, "fill") ||
        cuMemAlloc(&memory, sizeof values) ||
        cuLaunchKernel(fill, 1, 1, 1, 2, 1, 1, 0, NULL, (void *[]){&memory}, NULL) ||
        cuMemcpyDtoH(values, memory, sizeof values)) {
        fputs("the driver cannot run the kernel\n", stderr);
        return 1;
    }
    printf("%d %d\n", values[0], values[1]);
}
