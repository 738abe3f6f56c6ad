/* What lies in a remote: an object for each entry, and an index of the entries for each digest and
 * architecture. docs/formats.md has the layout. Nothing read from there is believed unchecked. */
#pragma once

#include "proto/limits.h"
#include "proto/match.h"

#define INDEX_MOST_BYTES MIB
#define OBJECT_MOST_BYTES (LIMIT_ARTIFACT_BYTES + 256 * MIB)

struct index {
    struct offers LIST_OF(struct offer) offers; /* Newest first. */
};

const char *index_name(struct arena *arena, struct hash digest, const char *arch);
const char *entry_name(struct arena *arena, struct hash key);

struct bytes index_wrap(struct arena *arena, const struct index *index);
struct bytes entry_wrap(struct arena *arena, struct bytes parcel);

/* False if the object is not whole. */
bool index_unwrap(struct arena *arena, struct bytes object, struct index *index);
bool entry_unwrap(struct arena *arena, struct bytes object, struct parcel *parcel,
                  struct unpacked *parts);
