/* Calls the GPU driver directly, as an application would, for the GPU tests and the benchmark. Any
 * failure ends the process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* CU(cuName, arguments...) calls a driver function. Every argument is passed as a machine word,
 * which suits the integers and pointers of the calls used here. */
#define CU(name, ...)                                                                              \
    do {                                                                                           \
        static device_function *function_;                                                         \
        if (!function_)                                                                            \
            function_ = device_find(#name);                                                        \
        device_check(#name, CU_CALL(function_, __VA_ARGS__, 0, 0, 0, 0, 0));                       \
    } while (0)
#define CU_CALL(function, a, b, c, d, e, ...)                                                      \
    function((uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), (uintptr_t)(e))

typedef int device_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
device_function *device_find(const char *name);
void device_check(const char *name, int result);

/* Returns the first GPU's compute capability, or 0 if there is no GPU. A child process asks the
 * driver, so that this process can still fork tests that use CUDA. */
int device_capability(void);

/* Makes the first GPU's primary context current, and returns its compute capability. */
int device_start(void);

void *device_copy_in(const void *data, size_t size);
void device_copy_out(void *data, const void *address, size_t size); /* Waits for the GPU. */
