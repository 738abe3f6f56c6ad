#include "proto/frame.h"

#include "lib/base/reader.h"
#include "proto/limits.h"

enum {
    MAGIC = 'k' | 'c' << 8,
    LENGTH_OFFSET = 8,
};

enum frame_scan frame_scan(struct bytes input, struct frame *frame, size_t *size)
{
    *size = FRAME_HEAD_BYTES;
    if (input.size < FRAME_HEAD_BYTES)
        return FRAME_PARTIAL;

    struct reader reader = reader_of(input);
    uint64_t magic = reader_number(&reader, 2);
    frame->type = (unsigned)reader_number(&reader, 2);
    frame->id = (uint32_t)reader_number(&reader, 4);
    uint64_t length = reader_number(&reader, 4);
    if (magic != MAGIC || length > LIMIT_FRAME_BYTES)
        return FRAME_INVALID;

    *size += length;
    frame->body = reader_take(&reader, length);
    return reader.failed ? FRAME_PARTIAL : FRAME_COMPLETE;
}

void frame_append(struct buffer *buffer, const struct frame *frame)
{
    uint8_t head[FRAME_HEAD_BYTES];
    number_put(head, MAGIC, 2);
    number_put(head + 2, frame->type, 2);
    number_put(head + 4, frame->id, 4);
    number_put(head + LENGTH_OFFSET, frame->body.size, 4);
    buffer_append(buffer, head, sizeof head);
    buffer_append(buffer, frame->body.data, frame->body.size);
}

void frame_append_message(struct buffer *buffer, enum message_type type, uint32_t id,
                          const void *message)
{
    size_t start = buffer->size;
    frame_append(buffer, &(struct frame){.type = type, .id = id});
    record_append(buffer, message_schema(type), message);
    if (!buffer->failed)
        number_put(buffer->data + start + LENGTH_OFFSET, buffer->size - start - FRAME_HEAD_BYTES,
                   4);
}

bool frame_decode(struct arena *arena, const struct frame *frame, void *message,
                  struct error *error)
{
    const struct schema *schema = message_schema(frame->type);
    if (!schema)
        return FAIL(error, STATUS_UNSUPPORTED, "message %u needs a newer kcache", frame->type);
    return record_decode(arena, schema, frame->body, message, error);
}

bool frame_decode_copy(struct arena *arena, const struct frame *frame, void *message,
                       struct error *error)
{
    struct frame copy = {frame->type, frame->id, arena_copy(arena, frame->body)};
    return arena->failed ? FAIL_MEMORY(error) : frame_decode(arena, &copy, message, error);
}
