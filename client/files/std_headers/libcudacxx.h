#pragma once

/* Makes std another name for libcu++'s cuda::std. libcu++ takes several times as long as a small
 * compile, so the worker uses this header only for a file that turns out to need it. kcache's own
 * small C++ headers then give way to libcu++'s. */
#define __KCACHE_LIBCUDACXX
#include <cuda/std/cstddef>
#include <cuda/std/utility>
#include "/<kcache>/cstddef"

#include "/<kcache>/limits"

/* This has the size and the alignment of glibc's type. */
struct alignas(16) max_align_t { char __bytes[32]; };

namespace std {
using namespace ::cuda::std;
using ::max_align_t;

/* libcu++ lays these types out otherwise than the host's library, so these declarations hide them.
 * failure.c gives a hint for any error that mentions one. */
struct __kcache_hidden;
template <class...> class tuple;
template <class...> class variant;
template <class> class complex;
template <class...> __device__ void make_tuple(__kcache_hidden);
template <class...> __device__ void forward_as_tuple(__kcache_hidden);
template <class...> __device__ void tuple_cat(__kcache_hidden);
template <class...> __device__ void tie(__kcache_hidden);
}
