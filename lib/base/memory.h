/* Allocates heap memory, and decides what happens when memory runs out. libkcache reports the
 * failure to its caller. kcache's own programs can do nothing better than stop, so they call
 * memory_failure_set_fatal once and need no checks after that. */
#pragma once

#include <stddef.h>

/* After this call, a failed allocation aborts the process. That applies to the functions below, to
 * arenas and to buffers. */
void memory_failure_set_fatal(void);

void *memory_new(size_t size); /* The memory is zeroed. */
void *memory_resize(void *block, size_t size);
