// Build with: nvcc --shared -Xcompiler -fPIC example.cu -o example.so
__global__ void example_kernel(int *d) { d[3] = d[0] + d[1] * d[2]; }
