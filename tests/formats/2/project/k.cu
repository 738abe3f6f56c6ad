#include <v.h>
extern "C" __global__ void probe(int *out) { *out = VALUE; }
