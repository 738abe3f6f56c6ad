#include <cstdio>
#include <cuda_runtime_api.h>
#include <kcache.hpp>

static const char source[] = "template <class T, int Factor> __global__ void scale(T *values)"
                             "{ values[threadIdx.x] = Factor * T(threadIdx.x); }";

int main()
try {
    float *values = nullptr;
    cudaMallocManaged(reinterpret_cast<void **>(&values), 32 * sizeof(float));

    auto name = kcache::instance("scale", kcache::type<float>, 4); // "scale<float, 4>"
    auto kernel = kcache::compile(kcache::Request::source(source).name(name)).load().kernel(name);
    kernel.launch({1, 32}, values);

    cudaDeviceSynchronize();
    std::printf("%g\n", values[31]); // Prints 124.
} catch (const kcache::Error &error) {
    std::fprintf(stderr, "%s%s\n", error.log(), error.what());
    return 1;
}
