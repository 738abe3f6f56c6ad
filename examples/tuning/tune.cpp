// Times the variants that variants.yaml has prewarmed, and labels the fastest "gemm".
// Usage: tune gemm.cu
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cuda_runtime_api.h>
#include <kcache.hpp>

constexpr int n = 1024;

// Returns the seconds of one product, whose operands are full of ones.
static double variant_time(const kcache::Kernel &gemm, int tile, int work, float *ones, float *out)
{
    kcache::Shape shape = {{n / (tile * work), n / (tile * work)}, {tile, tile}};
    std::chrono::duration<double> best = std::chrono::hours(1);
    cudaMemset(out, 0, n * n * sizeof *out);
    for (int round = 0; round < 10; round++) {
        auto start = std::chrono::steady_clock::now();
        gemm.launch(shape, ones, ones, out, n);
        cudaDeviceSynchronize();
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    if (std::count(out, out + n * n, n) != n * n)
        throw std::runtime_error("a variant gives a wrong product");
    return best.count();
}

int main(int argc, char **argv)
try {
    float *ones = nullptr;
    if (argc != 2 || cudaMallocManaged(reinterpret_cast<void **>(&ones), 2 * n * n * sizeof *ones))
        throw std::runtime_error("this needs a GPU, and the path of gemm.cu");
    std::fill(ones, ones + n * n, 1.0F);

    std::optional<kcache::Request> winner;
    double best = 0;
    for (int tile : {8, 16, 32})
        for (int work : {2, 4, 8, 16}) {
            auto request = kcache::Request::file(argv[1])
                               .option("-DTILE=" + std::to_string(tile))
                               .option("-DWORK=" + std::to_string(work));
            std::printf("TILE=%d WORK=%d: ", tile, work);
            std::optional<kcache::Artifact> artifact;
            try { // A variant that is not in the cache did not compile.
                artifact = kcache::compile(kcache::Request(request).flags(KCACHE_CACHED_ONLY));
            } catch (const kcache::Error &error) {
                if (error.status() != KCACHE_ERROR_NOT_CACHED)
                    throw;
            }
            if (!artifact || artifact->resources("gemm").spills > 0) {
                std::puts(artifact ? "spills" : "is not cached");
                continue;
            }
            auto gemm = artifact->load().kernel("gemm");
            double seconds = variant_time(gemm, tile, work, ones, ones + n * n);
            std::printf("%.0f us, %u blocks at once\n", seconds * 1e6, gemm.occupancy(tile * tile));
            if (!winner || seconds < best) {
                winner = request;
                best = seconds;
            }
        }
    if (!winner)
        throw std::runtime_error("no variant is cached: prewarm variants.yaml first");
    kcache::compile(winner->label("gemm"));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
