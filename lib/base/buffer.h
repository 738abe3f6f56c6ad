/* A buffer is a growable array of bytes on the heap. A zeroed buffer is empty. A failed allocation
 * sets `failed`, which stays set, so a caller may append many times and check once. */
#pragma once

#include "lib/base/arena.h"

struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

void buffer_release(struct buffer *buffer);

/* Returns room for `size` more bytes at the end, or NULL on failure. The caller adds the number of
 * bytes that it writes to `buffer->size`. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);

/* Drops the first `size` bytes. A large buffer that becomes empty frees its memory. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Moves the content into the arena, NUL-terminated, and releases the buffer. */
struct bytes buffer_finish(struct buffer *buffer, struct arena *arena);
const char *buffer_finish_text(struct buffer *buffer, struct arena *arena);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_of(buffer->data, buffer->size);
}
