#include "lib/base/buffer.h"

#include "lib/base/memory.h"
#include "lib/base/size.h"

#include <stdlib.h>

#define MIN_CAPACITY ((size_t)512)
#define MAX_EMPTY_CAPACITY (2 * MIB)

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->failed)
        return NULL;
    if (!buffer->data || size > buffer->capacity - buffer->size) {
        size_t capacity = buffer->capacity ? buffer->capacity * 2 : MIN_CAPACITY;
        if (capacity < buffer->size + size)
            capacity = buffer->size + size + MIN_CAPACITY;
        uint8_t *data = memory_resize(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    uint8_t *end = size ? buffer_reserve(buffer, size) : NULL;
    if (end) {
        memcpy(end, data, size);
        buffer->size += size;
    }
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (buffer->size && size)
        memmove(buffer->data, buffer->data + size, buffer->size);
    else if (!buffer->size && buffer->capacity > MAX_EMPTY_CAPACITY)
        buffer_release(buffer);
}

struct bytes buffer_finish(struct buffer *buffer, struct arena *arena)
{
    struct bytes copy = arena_copy(arena, buffer_bytes(buffer));
    arena->failed |= buffer->failed;
    buffer_release(buffer);
    return copy;
}

const char *buffer_finish_text(struct buffer *buffer, struct arena *arena)
{
    return (const char *)buffer_finish(buffer, arena).data;
}
