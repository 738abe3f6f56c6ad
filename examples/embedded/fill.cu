#include <start.h>

extern "C" __global__ void fill(int *out) { out[threadIdx.x] = START + STEP * threadIdx.x; }
