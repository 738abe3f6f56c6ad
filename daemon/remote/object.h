/* Names, encodes and decodes the objects in a remote. docs/formats.md describes the layout.
 * Everything that is read from a remote is checked before use. */
#pragma once

#include "proto/limits.h"
#include "proto/match.h"
#include "signing/signatures.h"

#define INDEX_MAX_BYTES (16 * MIB)
#define MAX_INDEX_ITEMS ((size_t)4096)
#define LEASE_MAX_BYTES (64 * KIB) /* A server's error page must fit too. */
#define RUN_MAX_BYTES (4 * MIB)
#define USES_MAX_BYTES (16 * MIB)
#define OBJECT_MAX_BYTES (LIMIT_ARTIFACT_BYTES + 256 * MIB)

enum object_kind {
    OBJECT_ENTRY,
    OBJECT_INDEX,
    OBJECT_LEASE,
    OBJECT_RUN,
    OBJECT_USES,
    OBJECT_KIND_COUNT,
};

/* Nothing in an index is trusted. It only says which entries are worth fetching. */
struct index_item {
    struct hash key;
    const char *arch, *build;
    uint64_t next_arch;
    /* Releases before 2.0 wrote none of the members below. */
    const char *name;
    struct bytes signer;
    struct bytes marks; /* See daemon/remote/marks.h. */
    struct hash run;    /* The run of `kcache exec` that uploaded the entry, or zero. */
};

struct index {
    struct index_items LIST_OF(struct index_item) items; /* Newest first. */
    uint64_t nonce; /* Every write changes this, so that a conditional write notices it. */
};

struct lease {
    uint64_t holder, state;
    uint64_t nonce; /* Every renewal changes this. */
};

struct run_record {
    struct hints hints;
};

/* Names the entries and the runs that were in use when the list was written. */
struct use_list {
    struct hashes objects;
};

extern const struct schema index_schema, lease_schema, run_record_schema, use_list_schema;

const char *object_name(struct arena *arena, enum object_kind kind, struct hash hash);

/* Returns false if the name is not one that object_name gives. */
bool object_name_parse(const char *name, enum object_kind *kind, struct hash *hash);

const char *index_name(struct arena *arena, struct hash digest, const char *arch);

/* Each signer's copy of an entry is an object of its own, so that no upload hides a signed one. */
struct hash entry_object_hash(struct hash key, struct bytes signer);

/* Returns an object that holds these bytes, or this record. */
struct bytes object_wrap(struct arena *arena, struct bytes content);
struct bytes record_wrap(struct arena *arena, const struct schema *schema, const void *record);

/* Returns false if the object is truncated or damaged, or would unpack to more than `limit`. */
bool record_unwrap(struct arena *arena, struct bytes object, size_t limit,
                   const struct schema *schema, void *record);

/* The object has only the entry's signature, and none of its labels, tags and paths. */
struct bytes entry_wrap(struct arena *arena, const struct packed_entry *packed);

/* Fails with STATUS_INVALID if the object is damaged. If `trust` requires signatures, it fails with
 * STATUS_UNTRUSTED instead, and unpacks no more than a trusted signature allows. That error's text
 * is as signature_read gives it. */
bool entry_unwrap(struct arena *arena, struct bytes object, const struct trust *trust,
                  struct packed_entry *packed, struct unpacked_entry *parts, struct error *error);
