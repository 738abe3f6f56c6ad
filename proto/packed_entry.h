/* A packed entry is a whole cache entry in one record, for copying into or out of a store, a bundle
 * or the remote. */
#pragma once

#include "proto/entry.h"

/* These flags say which parts were stripped from an entry. Of two copies of an entry, the copy with
 * the smaller sum of flags is preferred. */
enum {
    STRIPPED_HEADERS = 1,
    /* The source, the text of the in-memory headers, the lines that the log quotes, and any IR. */
    STRIPPED_SOURCE = 2,
    STRIPPED_LOG = 4,
    STRIPPED_PTX = 8,
    /* With either flag, part of NVRTC's output is missing. */
    STRIPPED_OUTPUT = STRIPPED_LOG | STRIPPED_PTX,
    /* This replaces both flags in the entry of a tool, which still serves its call without them. */
    STRIPPED_TOOL_OUTPUT = 16,
};

#define NO_SOURCE_TEXT "its source was stripped, as in a remote or by --strip source"

/* How an entry, or a label, came into a store. These numbers are stored. */
enum arrival {
    ARRIVAL_UNKNOWN = 0, /* A release before 2.0 stored it. */
    ARRIVAL_OWN = 1,
    /* It was made here, but perhaps out of entries from outside that nothing had verified. */
    ARRIVAL_DERIVED = 2,
    ARRIVAL_REMOTE = 3,
    ARRIVAL_BUNDLE = 4,
};

struct provenance {
    const char *label; /* Empty for the entry itself. */
    uint64_t arrival;
    struct bytes signature; /* See signing/signatures.h. It is empty if there is none. */
    /* This machine made it or has just verified it, and so may sign it. This is never stored. */
    bool is_trusted;
};
struct provenances LIST_OF(struct provenance);

struct packed_entry {
    struct hash key;
    struct bytes request; /* The request without its source, which variants of a kernel share. */
    struct bytes source;
    struct hash source_hash; /* Set even if the source was stripped. */
    struct bytes manifest, artifact;
    struct contents headers; /* The content of each file in the manifest, in its order. */
    uint64_t lacks;
    struct texts labels, tags;
    /* The paths of the source and the compiler library on the machine that made the entry. */
    const char *origin, *library;
    struct provenance provenance;
    struct provenances label_provenances; /* A label that is not listed is the user's own. */
    /* The SHA-256 of the whole request, for signing an entry whose source is then stripped. */
    struct bytes request_hash;
    bool replaces; /* The entry replaces a stored one with its key. */
};

extern const struct schema packed_entry_schema;

/* Returns the label's provenance, which must be one of the entry's labels. */
struct provenance label_provenance(const struct packed_entry *packed, const char *label);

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

/* Sets `request`, `source` and `source_hash` from an encoded request that includes its source. */
bool packed_entry_take_request(struct arena *arena, struct packed_entry *packed,
                               struct bytes submitted, struct error *error);
