/* Names, encodes and decodes the objects in a remote. A remote has an object for each entry, and an
 * index of the entries for each digest and architecture. docs/formats.md describes the layout.
 * Everything that is read from a remote is checked before use. */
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

/* These functions return false if the object is truncated or damaged. */
bool index_unwrap(struct arena *arena, struct bytes object, struct index *index);
bool entry_unwrap(struct arena *arena, struct bytes object, struct packed_entry *packed,
                  struct unpacked_entry *parts);
