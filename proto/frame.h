/* Frames: a twelve-byte head (magic, message type, request id, body length) and a record. */
#pragma once

#include "proto/messages.h"

#define FRAME_HEAD_BYTES ((size_t)12)

struct frame {
    unsigned type;
    uint32_t id;
    struct bytes body;
};

enum frame_scan {
    FRAME_COMPLETE,
    FRAME_PARTIAL,
    FRAME_INVALID, /* Not this protocol, or past the limit. The stream cannot go on. */
};

/* Looks at the start of `input`. Unless it is invalid, `size` is how many bytes the frame takes,
 * as far as they tell. */
enum frame_scan frame_scan(struct bytes input, struct frame *frame, size_t *size);

void frame_append(struct buffer *buffer, const struct frame *frame);
void frame_append_message(struct buffer *buffer, enum message_type type, uint32_t id,
                          const void *message);

/* `message` is the type's record, and borrows from the frame. */
bool frame_decode(struct arena *arena, const struct frame *frame, void *message,
                  struct error *error);

/* The same, but `message` borrows from a copy of the frame in the arena. */
bool frame_decode_copy(struct arena *arena, const struct frame *frame, void *message,
                       struct error *error);
