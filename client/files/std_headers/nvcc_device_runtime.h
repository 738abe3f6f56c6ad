/* nvcc declares the device runtime for every file. The worker adds this only to a file that turns out
 * to need it. */
#if __has_include(<cuda_device_runtime_api.h>)
#include <cuda_device_runtime_api.h>
#endif
