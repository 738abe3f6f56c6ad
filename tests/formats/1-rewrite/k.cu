#include <cmath>
#include <cstdint>
#include <type_traits>
extern "C" __global__ void probe(std::uint32_t *out) { *out = 100 + std::is_same_v<uint, unsigned>; }
