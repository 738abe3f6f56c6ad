/* The table of the C and C++ standard headers that kcache gives to NVRTC. The headers come from
 * client/files/std_headers, and are built into the library. Any thread may use the table. */
#pragma once

#include "lib/base/hash.h"

struct standard_header {
    const char *name;
    const unsigned char *text;
    size_t size;
    _Atomic bool is_hashed;
    _Atomic uint64_t hash[2];
};

/* The build generates this table, which is sorted by name. */
extern struct standard_header standard_headers[];
extern const size_t standard_header_count;

struct standard_header *standard_header_find(const char *name);

/* Returns the hash of the header's text, which a process works out only once. */
struct hash standard_header_hash(struct standard_header *header);
