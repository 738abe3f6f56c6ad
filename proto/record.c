#include "proto/record.h"

#include "lib/base/hash.h"
#include "lib/base/reader.h"

enum {
    LENGTH_BYTES = 4,
    HEAD_BYTES = 1 + LENGTH_BYTES,
};

static size_t value_size(const struct field *field)
{
    switch (field->type) {
    case FIELD_NUMBER:
        return sizeof(uint64_t);
    case FIELD_FLAG:
        return sizeof(bool);
    case FIELD_HASH:
        return sizeof(struct hash);
    case FIELD_TEXT:
        return sizeof(const char *);
    case FIELD_BYTES:
        return sizeof(struct bytes);
    case FIELD_RECORD:
        break;
    }
    return field->schema->size;
}

static void number_append(struct buffer *buffer, uint64_t number)
{
    uint8_t bytes[sizeof number];
    size_t size = 0;
    for (; number; number >>= 8)
        bytes[size++] = (uint8_t)number;
    buffer_append(buffer, bytes, size);
}

/* Appends nothing for a value that is zero or empty. */
static void value_append(struct buffer *buffer, const struct field *field, const void *value)
{
    const char *const *text = value;
    const struct bytes *bytes = value;
    switch (field->type) {
    case FIELD_NUMBER:
        number_append(buffer, *(const uint64_t *)value);
        break;
    case FIELD_FLAG:
        number_append(buffer, *(const bool *)value);
        break;
    case FIELD_HASH:
        if (!hash_is_zero(*(const struct hash *)value))
            buffer_append(buffer, value, sizeof(struct hash));
        break;
    case FIELD_TEXT:
        if (!text_is_empty(*text))
            buffer_append(buffer, *text, strlen(*text) + 1);
        break;
    case FIELD_BYTES:
        buffer_append(buffer, bytes->data, bytes->size);
        break;
    case FIELD_RECORD:
        record_append(buffer, field->schema, value);
        break;
    }
}

static void field_append(struct buffer *buffer, const struct field *field, const void *value)
{
    size_t start = buffer->size;
    buffer_append(buffer, (uint8_t[HEAD_BYTES]){field->tag}, HEAD_BYTES);
    value_append(buffer, field, value);
    if (buffer->failed)
        return;
    size_t length = buffer->size - start - HEAD_BYTES;
    if (length == 0 && !field->max)
        buffer->size = start;
    else
        number_put(buffer->data + start + 1, length, LENGTH_BYTES);
}

void record_append(struct buffer *buffer, const struct schema *schema, const void *record)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->count;
         field++) {
        const uint8_t *member = (const uint8_t *)record + field->offset;
        if (!field->max) {
            field_append(buffer, field, member);
            continue;
        }
        struct any_list list;
        memcpy(&list, member, sizeof list);
        for (size_t i = 0; i < list.count; i++)
            field_append(buffer, field, list.items + i * value_size(field));
    }
}

struct bytes record_encode(struct arena *arena, const struct schema *schema, const void *record)
{
    struct buffer buffer = {0};
    record_append(&buffer, schema, record);
    return buffer_finish(&buffer, arena);
}

static void text_fields_init(const struct schema *schema, uint8_t *record)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->count;
         field++) {
        if (!field->max && field->type == FIELD_TEXT)
            *(const char **)(record + field->offset) = "";
        else if (!field->max && field->type == FIELD_RECORD)
            text_fields_init(field->schema, record + field->offset);
    }
}

static bool scalar_decode(enum field_type type, struct bytes bytes, void *value)
{
    struct reader reader = reader_of(bytes);
    switch (type) {
    case FIELD_NUMBER:
        *(uint64_t *)value = reader_number(&reader, bytes.size);
        return bytes.size <= sizeof(uint64_t);
    case FIELD_FLAG:
        *(bool *)value = reader_number(&reader, bytes.size) != 0;
        return bytes.size <= 1;
    case FIELD_HASH:
        memset(value, 0, sizeof(struct hash));
        if (bytes.size == sizeof(struct hash))
            memcpy(value, bytes.data, bytes.size);
        return bytes.size == 0 || bytes.size == sizeof(struct hash);
    case FIELD_TEXT:
        *(const char **)value = bytes.size ? (const char *)bytes.data : "";
        return !bytes.size || memchr(bytes.data, 0, bytes.size) == bytes.data + bytes.size - 1;
    case FIELD_BYTES:
        *(struct bytes *)value = bytes;
        return true;
    case FIELD_RECORD:
        break;
    }
    return false;
}

static struct bytes value_read(struct reader *reader, unsigned *tag)
{
    *tag = (unsigned)reader_number(reader, 1);
    return reader_take(reader, reader_number(reader, LENGTH_BYTES));
}

/* A list's items are encoded in a row, so the list can get all of its room at once. */
static size_t items_count(const struct field *field, struct reader after_first)
{
    size_t count = 1;
    for (unsigned tag; count < field->max && reader_has_more(&after_first); count++) {
        value_read(&after_first, &tag);
        if (tag != field->tag)
            break;
    }
    return count;
}

/* Returns where the field's next value goes: the member itself, or a new item if the member is a
 * list. */
static void *value_place(struct arena *arena, const struct field *field, uint8_t *member,
                         struct reader rest, struct error *error)
{
    if (!field->max)
        return member;
    struct any_list list;
    memcpy(&list, member, sizeof list);
    if (!list.count) {
        size_t count = items_count(field, rest);
        list.items = arena_reserve(arena, count * value_size(field));
        list.capacity = list.items ? count : 0;
    }
    if (list.count == field->max) {
        error_set(error, STATUS_LIMIT, "a list is past its limit of %zu items", field->max);
        return NULL;
    }
    if (!list_grow(arena, &list, value_size(field))) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    void *place = list.items + list.count++ * value_size(field);
    memcpy(member, &list, sizeof list);
    return place;
}

static const struct field *field_find(const struct schema *schema, unsigned tag)
{
    if (tag - 1 < schema->count && schema->fields[tag - 1].tag == tag) /* This is the usual case. */
        return &schema->fields[tag - 1];
    for (size_t i = 0; i < schema->count; i++)
        if (schema->fields[i].tag == tag)
            return &schema->fields[i];
    return NULL;
}

/* No schema contains itself, so the input cannot cause deep recursion. */
bool record_decode(struct arena *arena, const struct schema *schema, struct bytes bytes,
                   void *record, struct error *error)
{
    memset(record, 0, schema->size);
    text_fields_init(schema, record);

    for (struct reader reader = reader_of(bytes); reader_has_more(&reader);) {
        unsigned tag;
        struct bytes value = value_read(&reader, &tag);
        if (reader.failed)
            return FAIL(error, STATUS_INVALID, "a %s record is cut short", schema->name);

        const struct field *field = field_find(schema, tag);
        if (!field && tag >= TAG_CRITICAL)
            return FAIL(error, STATUS_UNSUPPORTED, "field %u of a %s record needs a newer kcache",
                        tag, schema->name);
        if (!field)
            continue;

        void *place = value_place(arena, field, (uint8_t *)record + field->offset, reader, error);
        if (!place)
            return false;
        if (field->type == FIELD_RECORD) {
            if (!record_decode(arena, field->schema, value, place, error))
                return false;
        } else if (!scalar_decode(field->type, value, place)) {
            return FAIL(error, STATUS_INVALID, "field %u of a %s record is malformed", tag,
                        schema->name);
        }
    }
    return true;
}
