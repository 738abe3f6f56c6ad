/* What happens when memory runs out. The library reports it to its caller. A program of our own
 * has nothing better to do than stop, and says so once, so its code needs no checks. */
#pragma once

#include <stddef.h>

/* From now on the functions below, arenas and buffers abort the process rather than fail. */
void memory_failure_is_fatal(void);

void *memory_new(size_t size); /* Zeroed. */
void *memory_resize(void *block, size_t size);
