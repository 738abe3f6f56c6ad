/* Defines units for sizes in bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Returns one of `parts` equal shares of `whole`, but no more than `max`. */
static inline uint64_t share_of(uint64_t whole, uint64_t parts, uint64_t max)
{
    return whole / parts < max ? whole / parts : max;
}
