/* A parcel is one entry on the move: into a store, a bundle or the remote tier, or out of one. */
#pragma once

#include "proto/entry.h"

/* What was left out of an entry. The smaller the sum, the more it is worth. */
enum {
    LACKS_HEADERS = 1,
    LACKS_SOURCE = 2, /* And the text of its in-memory headers. */
    LACKS_LOG = 4,
    LACKS_PTX = 8,
    LACKS_OUTPUT = LACKS_LOG | LACKS_PTX, /* It is no longer all that NVRTC would give. */
};

struct packed_entry {
    struct hash key;
    struct bytes request; /* Without its source, which variants of one kernel share. */
    struct bytes source;
    struct hash source_hash; /* Known even where the source is not. */
    struct bytes manifest, artifact;
    struct contents headers; /* The content of each file in the manifest, in its order. */
    uint64_t lacks;
    struct texts labels, tags;
    /* Those of the labels that `prewarm -o` left behind. They rank below the seeds, so that
     * building one bundle does not change what an application gets from another. */
    struct texts leftovers;
    const char *origin, *library; /* Paths on the machine that made it. */
};

extern const struct schema packed_entry_schema;

/* A parcel's records, decoded. They borrow from it. */
struct unpacked_entry {
    struct request request; /* With its source, if the parcel has that. */
    struct manifest manifest;
    struct artifact artifact;
};

/* Fails unless the key, the digest and every hash in the manifest agree with the content. */
bool packed_entry_unpack(struct arena *arena, const struct packed_entry *packed,
                         struct unpacked_entry *unpacked, struct error *error);

/* Leaves out more. Fails if that would leave no code. */
bool packed_entry_strip(struct arena *arena, struct packed_entry *packed, uint64_t lacks,
                        struct error *error);

/* Sets the request, the source and its hash, from a request as it was submitted. */
bool packed_entry_take_request(struct arena *arena, struct packed_entry *packed,
                               struct bytes submitted, struct error *error);
