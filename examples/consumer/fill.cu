#include "fill.h"

extern "C" __global__ void fill(int *out) { out[threadIdx.x] = FILLING; }
