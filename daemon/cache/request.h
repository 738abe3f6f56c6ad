/* Tracks each connected client (a peer) and each of its requests, from arrival to reply. The cache
 * sees clients only through these structs, and knows nothing of sockets. Call these functions on
 * the event loop. */
#pragma once

#include "daemon/state/db_thread.h"
#include "proto/frame.h"

struct peer {
    uid_t user;
    pid_t pid;     /* 0 if the peer is in a pid namespace that the daemon cannot see. */
    bool is_self;  /* The peer has the daemon's uid, and so may name paths. */
    bool is_admin; /* The peer has the daemon's uid, or is root. */
    struct scope scope;
    uint64_t keys_stamp;     /* As in the peer's HELLO. */
    bool may_publish;        /* The daemon has no seeds and no trusted keys of its own. */
    const char *signing_key; /* The path of the key that signs a new bundle, or empty. */
    struct tier *tier;       /* The peer's remote tier, or NULL. */
    struct run_identity run;
    uint64_t since; /* When the peer connected, by the loop's clock. */
    void (*send)(struct peer *peer, enum message_type type, uint32_t id, const void *message);
    /* Sends a HANDOVER with its descriptors. Returns false if that cannot be done at once. */
    bool (*hand_over)(struct peer *peer, uint32_t id, const int *files);
    void (*hold)(struct peer *peer, bool held); /* Pauses or resumes the peer's requests. */
    size_t (*unread)(struct peer *peer); /* The bytes received of a message that is incomplete. */
    /* Runs once the peer has disconnected and its last request has ended. */
    void (*release)(struct peer *peer);

    struct peer_request *requests;
    /* How many of the requests are active or on a database thread, and how many are parked. */
    size_t working, parked;
    size_t value_leases;
    size_t bytes; /* The total size of the requests' bodies. */
    bool gone;    /* The peer has disconnected, so replies are dropped. */
};

struct peer_request {
    struct cache *cache;
    struct peer *peer;
    uid_t owner;
    uint32_t id;
    unsigned type;
    uint64_t since; /* When the request arrived, in microseconds. */
    bool parked, cancelled;

    struct arena arena; /* Holds the body, and all that is allocated for the request. */
    size_t bytes;
    union message message, reply;

    struct task task;
    struct search search;
    uint64_t generation; /* The digest's generation when the search began. */
    uint64_t changes;    /* The store_changes when the search began. */
    unsigned searches;
    bool asked_remote, awaited_prefetch, awaited_fleet;
    struct pairs remote_reasons;  /* What the remote said of its miss. */
    const char *remote_untrusted; /* Why the remote's entry is not trusted, or NULL. */
    const char *miss_cause;       /* Set while the request is counted as a miss. */
    /* Asks the remote again, after another machine has run the job. */
    void (*retry)(struct peer_request *request);
    bool alone;                         /* The request shares its compile with no other. */
    struct peer_request *prev, *next;   /* In the list of a flight, a fetch or the drains. */
    struct peer_request *older, *newer; /* In the peer's list of requests. */
};

/* If the frame does not decode, sends the peer an error and returns NULL. */
struct peer_request *request_new(struct cache *cache, struct peer *peer, const struct frame *frame);

/* Parks a request that is about to wait for a compile or the network. A parked request does not
 * hold up the peer's later messages. If the peer has too many parked requests, this function fails
 * the request and returns false. */
bool request_park(struct peer_request *request);

static inline bool request_is_abandoned(const struct peer_request *request)
{
    return request->cancelled || request->peer->gone;
}

/* Each of these functions ends the request and frees it. */
void request_reply(struct peer_request *request, enum message_type type, const void *message);
void request_fail(struct peer_request *request, const struct error *error);
void request_free(struct peer_request *request);

#define REQUEST_REFUSE(request, ...)                                                               \
    do {                                                                                           \
        struct error refusal_;                                                                     \
        error_set(&refusal_, __VA_ARGS__);                                                         \
        request_fail(request, &refusal_);                                                          \
    } while (0)
