/* A packed entry is a whole cache entry in one record, for copying into or out of a store, a bundle
 * or the remote. */
#pragma once

#include "proto/entry.h"

/* These flags say which parts were stripped from an entry. Of two copies of an entry, the copy with
 * the smaller sum of flags is preferred. */
enum {
    STRIPPED_HEADERS = 1,
    STRIPPED_SOURCE = 2, /* The source, and the text of the in-memory headers. */
    STRIPPED_LOG = 4,
    STRIPPED_PTX = 8,
    STRIPPED_OUTPUT =
        STRIPPED_LOG | STRIPPED_PTX, /* With either flag, part of NVRTC's output is missing. */
};

struct packed_entry {
    struct hash key;
    struct bytes request; /* The request without its source, which variants of a kernel share. */
    struct bytes source;
    struct hash source_hash; /* Set even if the source was stripped. */
    struct bytes manifest, artifact;
    struct contents headers; /* The content of each file in the manifest, in its order. */
    uint64_t lacks;
    struct texts labels, tags;
    /* The subset of `labels` that `kcache prewarm -o` left in the store. These labels rank below
     * the seeds, so that building one bundle does not change what an application gets from
     * another. */
    struct texts leftovers;
    /* The paths of the source and the compiler library on the machine that made the entry. */
    const char *origin, *library;
};

extern const struct schema packed_entry_schema;

/* The decoded records of a packed entry. They borrow from the packed entry. */
struct unpacked_entry {
    struct request request; /* Includes the source, unless the source was stripped. */
    struct manifest manifest;
    struct artifact artifact;
};

/* Decodes a packed entry. Fails unless the key, the digest and every hash in the manifest agree
 * with the content. */
bool packed_entry_unpack(struct arena *arena, const struct packed_entry *packed,
                         struct unpacked_entry *unpacked, struct error *error);

/* Strips the parts that `lacks` names. Fails if a module would be left with no code. */
bool packed_entry_strip(struct arena *arena, struct packed_entry *packed, uint64_t lacks,
                        struct error *error);

/* Sets `request`, `source` and `source_hash` from an encoded request that includes its source. */
bool packed_entry_take_request(struct arena *arena, struct packed_entry *packed,
                               struct bytes submitted, struct error *error);
