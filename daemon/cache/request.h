/* A call is one request from a peer, from its arrival to its reply. The cache sees clients only
 * through these, and knows nothing of sockets. All on the loop. */
#pragma once

#include "daemon/state/db_thread.h"
#include "proto/frame.h"

struct peer {
    uid_t user;
    bool is_self;  /* It has the daemon's uid, and so may name paths. */
    bool is_admin; /* That, or root. */
    struct scope scope;
    struct tier *tier; /* Its remote, or NULL. */
    uint64_t since;    /* By the loop's clock. */
    void (*send)(struct peer *peer, enum message_type type, uint32_t id, const void *message);
    void (*hold)(struct peer *peer, bool held); /* Whether to take no more requests for now. */
    void (*release)(struct peer *peer);         /* It is gone, and its last call has ended. */

    struct peer_request *requests;
    size_t working, parked; /* Of those, how many are on the lanes, and how many wait elsewhere. */
    size_t bytes;           /* Of their bodies. */
    bool gone;              /* Replies are dropped. */
};

struct peer_request {
    struct cache *cache;
    struct peer *peer;
    uid_t owner;
    uint32_t id;
    unsigned type;
    uint64_t since; /* In microseconds. */
    bool parked, cancelled;

    struct arena arena; /* Holds the body, and whatever the call makes. */
    size_t bytes;
    union message message, reply;

    struct task task;
    struct search search;
    uint64_t generation; /* Of its digest, when the search began. */
    unsigned searches;
    bool asked_remote;
    bool alone;                         /* It shares its compile with nobody. */
    struct peer_request *prev, *next;   /* In whatever it waits for. */
    struct peer_request *older, *newer; /* Of its peer's. */
};

/* NULL if the frame does not decode, in which case the peer has been told. */
struct peer_request *request_new(struct cache *cache, struct peer *peer, const struct frame *frame);

/* For a call that is about to wait for a compile or the network, during which its peer must still
 * be heard. If the peer has too many of those, this ends the call and returns false. */
bool request_park(struct peer_request *request);

static inline bool request_is_abandoned(const struct peer_request *request)
{
    return request->cancelled || request->peer->gone;
}

/* Each of these ends the call. */
void request_reply(struct peer_request *request, enum message_type type, const void *message);
void request_fail(struct peer_request *request, const struct error *error);
void request_free(struct peer_request *request);

#define REQUEST_REFUSE(request, ...)                                                               \
    do {                                                                                           \
        struct error refusal_;                                                                     \
        error_set(&refusal_, __VA_ARGS__);                                                         \
        request_fail(request, &refusal_);                                                          \
    } while (0)
