#pragma once

/* Makes std another name for libcu++'s cuda::std. libcu++ takes several times as long as a small
 * compile, so the worker uses this header only for a file that turns out to need it. kcache's own
 * small C++ headers then give way to libcu++'s. */
#define __KCACHE_LIBCUDACXX
#include <cuda/std/cstddef>
#include <cuda/std/utility>
#include "/<kcache>/cstddef"

/* This has the size and the alignment of glibc's type. */
struct alignas(16) max_align_t { char __bytes[32]; };

namespace std {
using namespace ::cuda::std;
using ::max_align_t;
}
