/* A call is one request from a peer, from its arrival to its reply. The cache sees clients only
 * through these, and knows nothing of sockets. All on the loop. */
#pragma once

#include "daemon/cache/lane.h"
#include "proto/frame.h"

struct peer {
    uid_t owner;
    void (*send)(struct peer *peer, enum message_type type, uint32_t id, const void *message);
    void (*release)(struct peer *peer); /* It is gone, and its last call has ended. */

    size_t calls;
    bool gone; /* Replies are dropped. */
};

struct call {
    struct cache *cache;
    struct peer *peer;
    uid_t owner;
    uint32_t id;
    unsigned type;

    struct arena arena; /* Holds the body, and whatever the call makes. */
    struct bytes body;
    union message request, reply;

    struct task task;
    struct search search;
    uint64_t generation; /* Of its digest, when the search began. */
    uint64_t since;      /* When it joined a flight, by the loop's clock. */
    struct call *prev, *next;
};

/* NULL if the frame does not decode, in which case the peer has been told. */
struct call *call_new(struct cache *cache, struct peer *peer, const struct frame *frame);

/* Each of these ends the call. */
void call_reply(struct call *call, enum message_type type, const void *message);
void call_fail(struct call *call, const struct error *error);
void call_free(struct call *call);
