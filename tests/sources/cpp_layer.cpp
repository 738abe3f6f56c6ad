// Uses kcache.hpp against the fake driver, and prints what happens. test_authoring.py checks that.
#include <cstdio>
#include <kcache.hpp>

namespace shapes
{
enum class Layout : char {
    rows = 1
};
template <class, int> struct Tile {
};
} // namespace shapes

struct Pair {
    int a, b;
};
struct Sizes {
    unsigned x, y, z;
};

static const char source[] = R"(
namespace shapes { enum class Layout : char { rows = 1 }; template <class, int> struct Tile {}; }
#include "pair.h"
template <class, class, int, auto, bool, shapes::Layout, class> __global__ void all() {}
__global__ void k(float *, int, float, Pair) { __shared__ volatile int s[8]; s[threadIdx.x] = 1; }
)";

template <class Action> static void attempt(Action action)
{
    try {
        action();
        std::puts("ok");
    } catch (const kcache::Error &error) {
        std::printf("%d %s|%.20s\n", error.status(), error.what(), error.log());
    }
}

int main()
{
    using kcache::type;
    std::string name = kcache::instance("all", type<const float *>, type<shapes::Tile<short, 2>>,
                                        -3, ~0UL, true, shapes::Layout::rows, "half_t");
    std::puts(name.c_str());
    auto request = kcache::Request::source(source).arch("90").name(name).label("all");
    request.header("pair.h", "struct Pair { int a, b; }; struct half_t;");
    kcache::Client(kcache_client_options{}).prefetch({request});
    kcache::compile(request).load().kernel(name).launch({1, 1});

    kcache::Kernel kernel = kcache::fetch("all", "90").load().kernel("k");
    kcache::Resources used = kcache::fetch("all", "90").resources("k");
    kernel.set_carveout(50);
    std::printf("%d %d %u %u\n", int(*used.shared_bytes), int(*used.spills), kernel.occupancy(256),
                kernel.block_size());

    float *pointer = nullptr;
    int count = 2;
    attempt([&] { kernel.launch({{count, count}, Sizes{2, 2, 2}}, pointer, 1, 1.F, Pair{}); });
    attempt([&] { kernel.launch({1, 1, 100000}, nullptr, 1U, 1.F, Pair{}); });
    attempt([&] { kernel.launch({1, 1}, pointer, 1.F, 1.F, Pair{}); });
    attempt([&] { kernel.launch({1, 1}, pointer, 1, 1, Pair{}); });
    attempt([&] { kernel.launch({1, 1}, pointer, 1, 1.0, Pair{}); });
    attempt([&] { kernel.launch({1, 1}, pointer); });
    attempt([&] { kernel.launch({-count, 1}, pointer, 1, 1.F, Pair{}); });
    attempt([&] { kernel.launch({1, 1, size_t(count) * sizeof(float)}, pointer, 1, 1.F, Pair{}); });
    attempt([&] { kernel.launch({1, 1, -count}, pointer, 1, 1.F, Pair{}); });
    attempt([&] { kernel.launch({1, 1}, pointer, KCACHE_OK, KCACHE_OK, Pair{}); });
    attempt([&] { kernel.launch({1, 1}, &count, 1, 1.F, Pair{}); });
    attempt([&] { kcache::fetch("all", "90").load().kernel("absent"); });
    attempt([&] { kcache::compile(kcache::Request::source("bad", "b.cu").arch("90")); });
}
