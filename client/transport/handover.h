/* Keeps the handover (proto/published.h) through which a client reads the answers of the system
 * daemon, or of the daemon that KCACHE_SOCKET names. Any thread may call these functions. */
#pragma once

#include "lib/base/kept_file.h"
#include "proto/channel.h"
#include "proto/published.h"

/* How long a client waits for each step of asking for a handover. */
#define HANDOVER_MILLISECONDS 100

struct handover {
    struct kept_file files[HANDOVER_FILES];
    unsigned holders;
};

/* A client's handover, if it has one. A zeroed struct has none. */
struct handover_slot {
    struct handover *_Atomic handover;
    _Atomic size_t requests;   /* How many have gone through the socket. */
    _Atomic uint64_t next_ask; /* No handover is asked for before this time. */
};

/* Counts requests that have gone through the socket. Returns true if it is now time to ask. */
bool handover_is_due(struct handover_slot *slot, size_t requests);

/* The reply may be left outstanding, so the caller must then close the connection. */
void handover_ask(struct handover_slot *slot, struct channel *daemon);

/* Returns NULL unless the client has a handover whose daemon keeps the answers true, and has room
 * for more uses. Pass the result to handover_release. */
struct handover *handover_take(struct handover_slot *slot);
void handover_release(struct handover *handover);
