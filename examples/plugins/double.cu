__device__ float transform(float x) { return 2 * x; }
