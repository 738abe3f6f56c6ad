__device__ float transform(float x) { return x <= 1 ? 1 : x * transform(x - 1); }
