/* What lies in a remote: an object for each entry, and an index of the entries for each digest and
 * architecture. docs/formats.md has the layout. Nothing read from there is believed unchecked. */
#pragma once

#include "proto/limits.h"
#include "proto/match.h"

#define INDEX_MAX_BYTES MIB
#define OBJECT_MAX_BYTES (LIMIT_ARTIFACT_BYTES + 256 * MIB)

struct index {
    struct entry_infos LIST_OF(struct entry_info) infos; /* Newest first. */
};

const char *index_name(struct arena *arena, struct hash digest, const char *arch);
const char *entry_name(struct arena *arena, struct hash key);

struct bytes index_wrap(struct arena *arena, const struct index *index);
struct bytes entry_wrap(struct arena *arena, struct bytes packed);

/* False if the object is not whole. */
bool index_unwrap(struct arena *arena, struct bytes object, struct index *index);
bool entry_unwrap(struct arena *arena, struct bytes object, struct packed_entry *packed,
                  struct unpacked_entry *parts);
