// Uses the standard headers. The assertions hold for the host's own, too.
static_assert(sizeof(int8_t) == 1 && sizeof(uint16_t) == 2 && sizeof(std::int32_t) == 4, "");
static_assert(sizeof(uintptr_t) == sizeof(void *) && sizeof(std::uint64_t) == 8, "");
static_assert(INT32_MIN == -2147483647 - 1 && UINT8_MAX == 255 && UINT64_C(1) << 63 > 0, "");
static_assert(INT64_MAX == 0x7fffffffffffffff && SIZE_MAX == ~size_t(0) && CHAR_BIT == 8, "");
static_assert(INT_MAX == 0x7fffffff && UINT_MAX == ~0U && SHRT_MIN == -0x8000, "");
static_assert(FLT_MAX == 0x1.fffffep127F && FLT_MIN == 0x1p-126F && FLT_EPSILON == 0x1p-23F, "");
static_assert(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_EPSILON == 0x1p-52, "");
static_assert(M_PI == 0x1.921fb54442d18p1 && M_E == 0x1.5bf0a8b145769p1, "");
static_assert(M_SQRT2 == 0x1.6a09e667f3bcdp0 && M_LN2 == 0x1.62e42fefa39efp-1, "");

static_assert(std::numeric_limits<int>::min() == INT_MIN, "");
static_assert(std::numeric_limits<int>::max() == INT_MAX, "");
static_assert(std::numeric_limits<uint8_t>::max() == 255 && !std::numeric_limits<uint>::is_signed, "");
static_assert(std::numeric_limits<const int64_t>::lowest() == INT64_MIN, "");
static_assert(std::numeric_limits<uint64_t>::max() == ~0ULL, "");
static_assert(std::numeric_limits<bool>::max() && std::numeric_limits<int>::digits10 == 9, "");
static_assert(std::numeric_limits<float>::lowest() == -FLT_MAX, "");
static_assert(std::numeric_limits<double>::infinity() > DBL_MAX, "");
static_assert(std::numeric_limits<float>::max_digits10 == 9, "");

struct Base {};
struct Derived : Base {};
enum class Small : char {};
static_assert(std::is_same_v<std::decay_t<const int (&)[3]>, const int *>, "");
static_assert(std::is_same_v<std::decay_t<const int &>, int>, "");
static_assert(std::is_same_v<std::make_unsigned_t<const long long>, const unsigned long long>, "");
static_assert(std::is_same_v<std::make_signed_t<unsigned char>, signed char>, "");
static_assert(std::is_same_v<std::common_type_t<char, int, float>, float>, "");
static_assert(std::is_same_v<std::remove_pointer_t<float *const>, float>, "");
static_assert(std::is_same_v<std::underlying_type_t<Small>, char>, "");
static_assert(std::is_same_v<std::make_index_sequence<3>, std::index_sequence<0, 1, 2>>, "");
static_assert(std::is_integral_v<const bool> && !std::is_integral_v<float>, "");
static_assert(std::is_signed_v<float> && std::is_unsigned_v<uint> && !std::is_signed_v<Base>, "");
static_assert(std::is_base_of_v<Base, Derived> && !std::is_convertible_v<Base *, Derived *>, "");
static_assert(std::is_pointer_v<int *const> && !std::is_pointer_v<int[2]>, "");
static_assert(!std::conjunction_v<std::true_type, std::false_type>, "");
static_assert(std::disjunction_v<std::false_type, std::true_type>, "");

static_assert(std::is_same_v<decltype(std::sqrt(2)), double>, "");
static_assert(std::is_same_v<decltype(std::sqrt(2.0F)), float>, "");
static_assert(std::is_same_v<decltype(std::pow(2.0F, 2.0F)), float>, "");
static_assert(std::is_same_v<decltype(std::fmax(2.0F, 1.0)), double>, "");
static_assert(std::clamp(5, 0, 3) == 3 && std::make_pair(1, 2.0).second == 2.0, "");

extern "C" __global__ void uses(float *out, uint n)
{
    assert(n > 0);
    float a = -INFINITY, b = NAN;
    std::swap(a, b);
    std::memcpy(out, &b, sizeof b);
    out[1] = std::isnan(a) + std::abs(out[1]) + std::exp(out[2]) + fminf(out[3], HUGE_VALF);
    out[2] = std::max(out[0], 1.0F) + offsetof(float2, y) + std::move(a);
    std::printf("%u\n", n);
}
