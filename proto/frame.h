/* Encodes and decodes frames, which carry the protocol's messages on a socket. A frame is a 12-byte
 * head (magic, message type, request id, body length) followed by one record. */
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
    FRAME_INVALID, /* The magic is wrong or the body is too long. The stream is unusable. */
};

/* Parses the frame at the start of `input`. Unless the frame is invalid, `*size` gets the size of
 * the whole frame, or the size of a head if the head is still incomplete. */
enum frame_scan frame_scan(struct bytes input, struct frame *frame, size_t *size);

void frame_append(struct buffer *buffer, const struct frame *frame);
void frame_append_message(struct buffer *buffer, enum message_type type, uint32_t id,
                          const void *message);

/* Decodes the body into `message`, which must be the struct for the frame's type. The message
 * borrows from the frame. */
bool frame_decode(struct arena *arena, const struct frame *frame, void *message,
                  struct error *error);

/* Like frame_decode, but `message` borrows from a copy of the frame in the arena. */
bool frame_decode_copy(struct arena *arena, const struct frame *frame, void *message,
                       struct error *error);
