/* Serializes C structs, called records, by following a table of their fields. docs/protocol.md
 * gives the encoding.
 *
 * A decoded record borrows its text and bytes from the input, and its lists live in the arena. Text
 * is never NULL after decoding. A field that is zero or empty is not written. So a new field
 * changes neither the encoding nor the digest of a record that does not use the field. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#include <stddef.h>

/* A decoder skips an unknown field whose tag is below this value, and fails on any other unknown
 * field. */
#define TAG_CRITICAL 128

enum field_type {
    FIELD_NUMBER, /* uint64_t */
    FIELD_FLAG,   /* bool */
    FIELD_HASH,   /* struct hash */
    FIELD_TEXT,   /* const char * */
    FIELD_BYTES,  /* struct bytes */
    FIELD_RECORD, /* The struct that `schema` describes. */
};

struct field {
    uint8_t tag;
    enum field_type type;
    size_t offset;
    size_t max; /* If not 0, the member is a LIST_OF the type, with at most this many items. */
    const struct schema *schema;
};

struct schema {
    const char *name;
    size_t size;
    const struct field *fields;
    size_t count;
};

/* Defines NAME_schema for struct NAME, from rows made by the macros below. */
#define SCHEMA(name, ...)                                                                          \
    static const struct field name##_fields[] = {__VA_ARGS__};                                     \
    const struct schema name##_schema = {#name, sizeof(struct name), name##_fields,                \
                                         COUNT_OF(name##_fields)}

/* clang-format off */
#define ONE(self, tag, type, member) {tag, FIELD_##type, offsetof(struct self, member), 0, NULL}
#define MANY(self, tag, type, member, max) \
    {tag, FIELD_##type, offsetof(struct self, member), max, NULL}
#define ONE_RECORD(self, tag, name, member) MANY_RECORDS(self, tag, name, member, 0)
#define MANY_RECORDS(self, tag, name, member, max) \
    {tag, FIELD_RECORD, offsetof(struct self, member), max, &name##_schema}
/* clang-format on */

void record_append(struct buffer *buffer, const struct schema *schema, const void *record);
struct bytes record_encode(struct arena *arena, const struct schema *schema, const void *record);

/* Overwrites all of `record`. */
bool record_decode(struct arena *arena, const struct schema *schema, struct bytes bytes,
                   void *record, struct error *error);
