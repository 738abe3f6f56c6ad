/* What nvcc gives every file unasked, by way of cuda_runtime.h and the host's headers. The worker
 * adds this only to a file that turns out to need it, since others may define these names. */
#include "cmath"
#include "climits"
#include "cstddef"
#include "cstdint"
#include "cstdio"
#include "cstdlib"
#include "cstring"
#if __cplusplus >= 201103L
#include "algorithm"
#include "limits"
#include "type_traits"
#include "utility"
#endif
