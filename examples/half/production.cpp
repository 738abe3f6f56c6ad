// Launches a kernel from half.cu with the CUDA runtime API, as production code would. It gets the
// same cache entry that the Python test, with_pycuda.py, made.
// Usage: production half.cu
#include "../check.h"

#include <array>
#include <cuda_fp16.h>

int main(int argc, char **argv)
{
    kcache_request request = {sizeof request, argv[argc - 1]};
    kcache_artifact *artifact;
    kcache_module *module;
    kcache_kernel *kernel;
    check(kcache_compile(nullptr, &request, &artifact, &error));
    check(kcache_module_load(artifact, &module, &error));
    check(kcache_module_kernel(module, "half_axpy", &kernel, &error));

    int count = 4;
    float a = 1.5F;
    std::array<__half, 8> host = {0.F, 1.F, 2.F, 3.F, 1.F, 1.F, 1.F, 1.F};
    void *x;
    check_cuda(cudaMalloc(&x, sizeof host));
    void *y = static_cast<__half *>(x) + count;

    kcache_launch_options shape = {sizeof shape, {1}, {4}};
    void *arguments[] = {&a, &x, &y, &count};
    check_cuda(cudaStreamCreate(&shape.stream));
    check_cuda(cudaMemcpyAsync(x, host.data(), sizeof host, cudaMemcpyHostToDevice, shape.stream));
    check(kcache_launch(kernel, &shape, arguments, &error));
    check_cuda(cudaMemcpyAsync(host.data(), x, sizeof host, cudaMemcpyDeviceToHost, shape.stream));
    check_cuda(cudaStreamSynchronize(shape.stream));

    printf("%s %g %g %g %g\n", kcache_artifact_key(artifact), float(host[4]), float(host[5]),
           float(host[6]), float(host[7]));
    kcache_module_free(module);
    kcache_artifact_free(artifact);
}
