#include "client/files/std_headers.h"

#include <stdlib.h>

static int name_order(const void *name, const void *header)
{
    return strcmp(name, ((const struct standard_header *)header)->name);
}

struct standard_header *standard_header_find(const char *name)
{
    return bsearch(name, standard_headers, standard_header_count, sizeof *standard_headers,
                   name_order);
}

/* Threads that race here store the same hash. */
struct hash standard_header_hash(struct standard_header *header)
{
    union {
        struct hash whole;
        uint64_t halves[2];
    } hash;
    if (!header->is_hashed) {
        hash.whole = hash_of(bytes_of(header->text, header->size));
        header->hash[0] = hash.halves[0];
        header->hash[1] = hash.halves[1];
        header->is_hashed = true;
    }
    hash.halves[0] = header->hash[0];
    hash.halves[1] = header->hash[1];
    return hash.whole;
}
