#pragma once

/* The functions are built into NVRTC, for float and for double. */
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifndef M_E
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#endif

#ifndef INFINITY
#define INFINITY ((float)__INFINITY__)
#endif
#ifndef NAN
#define NAN ((float)__NAN__)
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)__INFINITY__)
#endif
#ifndef HUGE_VALF
#define HUGE_VALF ((float)__INFINITY__)
#endif

typedef float float_t;
typedef double double_t;

/* C++ also takes integers, and arguments of mixed types, and works them out in double. */
extern "C++" {
template <class, class = float> struct __kcache_real {};
#define __KCACHE_REAL(T) \
    template <class U> struct __kcache_real<T, U> { typedef double type, integer; };
__KCACHE_REAL(bool) __KCACHE_REAL(char) __KCACHE_REAL(signed char) __KCACHE_REAL(unsigned char)
__KCACHE_REAL(short) __KCACHE_REAL(unsigned short) __KCACHE_REAL(int) __KCACHE_REAL(unsigned)
__KCACHE_REAL(long) __KCACHE_REAL(unsigned long) __KCACHE_REAL(long long)
__KCACHE_REAL(unsigned long long)
template <class U> struct __kcache_real<float, U> { typedef double type; };
template <class U> struct __kcache_real<double, U> { typedef double type; };

#define __KCACHE_UNARY(f) \
    template <class T> __device__ typename __kcache_real<T>::integer f(T x) { return f((double)x); }
#define __KCACHE_BINARY(f) \
    template <class T, class U> \
    __device__ typename __kcache_real<T, typename __kcache_real<U>::type>::type f(T x, U y) \
    { return f((double)x, (double)y); }
__KCACHE_UNARY(acos) __KCACHE_UNARY(acosh) __KCACHE_UNARY(asin) __KCACHE_UNARY(asinh)
__KCACHE_UNARY(atan) __KCACHE_UNARY(atanh) __KCACHE_UNARY(cbrt) __KCACHE_UNARY(ceil)
__KCACHE_UNARY(cos) __KCACHE_UNARY(cosh) __KCACHE_UNARY(erf) __KCACHE_UNARY(erfc)
__KCACHE_UNARY(exp) __KCACHE_UNARY(exp2) __KCACHE_UNARY(expm1) __KCACHE_UNARY(fabs)
__KCACHE_UNARY(floor) __KCACHE_UNARY(lgamma) __KCACHE_UNARY(log) __KCACHE_UNARY(log10)
__KCACHE_UNARY(log1p) __KCACHE_UNARY(log2) __KCACHE_UNARY(logb) __KCACHE_UNARY(nearbyint)
__KCACHE_UNARY(rint) __KCACHE_UNARY(round) __KCACHE_UNARY(sin) __KCACHE_UNARY(sinh)
__KCACHE_UNARY(sqrt) __KCACHE_UNARY(tan) __KCACHE_UNARY(tanh) __KCACHE_UNARY(tgamma)
__KCACHE_UNARY(trunc)
__KCACHE_BINARY(atan2) __KCACHE_BINARY(copysign) __KCACHE_BINARY(fdim) __KCACHE_BINARY(fmax)
__KCACHE_BINARY(fmin) __KCACHE_BINARY(fmod) __KCACHE_BINARY(hypot) __KCACHE_BINARY(nextafter)
__KCACHE_BINARY(pow) __KCACHE_BINARY(remainder)
template <class T, class U, class V>
__device__ typename __kcache_real<T, typename __kcache_real<U, typename __kcache_real<V>::type>::type>::type
fma(T x, U y, V z) { return fma((double)x, (double)y, (double)z); }

#define __KCACHE_GIVING(R, f) \
    template <class T, class = typename __kcache_real<T>::integer> \
    __device__ R f(T x) { return f((double)x); }
#define __KCACHE_SCALING(f, E) \
    template <class T> __device__ typename __kcache_real<T>::integer f(T x, E exponent) \
    { return f((double)x, exponent); }
__KCACHE_GIVING(int, ilogb) __KCACHE_GIVING(long, lrint)
__KCACHE_GIVING(long, lround) __KCACHE_GIVING(long long, llrint) __KCACHE_GIVING(long long, llround)
__KCACHE_SCALING(frexp, int *) __KCACHE_SCALING(ldexp, int) __KCACHE_SCALING(scalbln, long)
__KCACHE_SCALING(scalbn, int)
/* NVRTC's own functions of these names give an int. Those in std must give a bool. */
#define __KCACHE_TEST(f) \
    namespace __kcache_tests { \
    template <class T, class = typename __kcache_real<T>::type> __device__ bool f(T x) \
    { return ::f((typename __kcache_exact<T>::type)x); } \
    } \
    using __kcache_tests::f;
template <class> struct __kcache_exact { typedef double type; };
template <> struct __kcache_exact<float> { typedef float type; };
__KCACHE_TEST(isfinite) __KCACHE_TEST(isinf) __KCACHE_TEST(isnan) __KCACHE_TEST(signbit)

/* NVRTC's own pow(float, int) works in float, and nvcc's in double. This overload makes such a call
 * ambiguous, and the worker then compiles again with nvcc_pow.h. */
#ifndef pow
__device__ double pow(const float &, const int &);
#endif

#undef __KCACHE_TEST
#undef __KCACHE_GIVING
#undef __KCACHE_SCALING
#undef __KCACHE_REAL
#undef __KCACHE_UNARY
#undef __KCACHE_BINARY
}
