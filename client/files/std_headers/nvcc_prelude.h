/* What nvcc gives every file unasked, by way of cuda_runtime.h and the host's headers. The worker
 * adds this only to a file that turns out to need it, since others may define these names. */
#include "/<kcache>/cmath"
#include "/<kcache>/climits"
#include "/<kcache>/cstddef"
#include "/<kcache>/cstdint"
#include "/<kcache>/cstdio"
#include "/<kcache>/cstdlib"
#include "/<kcache>/cstring"
#if __cplusplus >= 201103L
#include "/<kcache>/algorithm"
#include "/<kcache>/limits"
#include "/<kcache>/type_traits"
#include "/<kcache>/utility"
#endif
