#include "lib/base/memory.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static bool failure_is_fatal;

void memory_failure_set_fatal(void)
{
    failure_is_fatal = true;
}

static void *allocation_check(void *block)
{
    if (!block && failure_is_fatal) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        abort();
    }
    return block;
}

void *memory_new(size_t size)
{
    return allocation_check(calloc(1, size ? size : 1));
}

void *memory_resize(void *block, size_t size)
{
    return allocation_check(realloc(block, size ? size : 1));
}
