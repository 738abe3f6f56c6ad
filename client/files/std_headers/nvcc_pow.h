/* Gives pow the overloads that it has under nvcc. NVRTC's own cannot be removed, so the name changes.
 * The worker adds this only to a file that includes <math.h> and calls pow(float, int), and
 * then checks that no visible symbol was renamed. */
__device__ inline float __kcache_pow(float x, float y) { return pow(x, y); }
__device__ inline double __kcache_pow(double x, double y) { return pow(x, y); }
#define pow __kcache_pow
#include "/<kcache>/math.h"
