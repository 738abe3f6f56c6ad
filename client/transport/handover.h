/* Keeps the handover (proto/published.h) through which a client reads the answers of the system
 * daemon, or of the daemon that KCACHE_SOCKET names. Any thread may call these functions. */
#pragma once

#include "lib/base/kept_file.h"
#include "proto/channel.h"
#include "proto/published.h"

struct handover {
    struct kept_file files[HANDOVER_FILES];
    struct hash salt;
    unsigned holders;
};

/* A client's handover, if it has one. A zeroed struct has none. */
struct handover_slot {
    struct handover *_Atomic handover;
    _Atomic size_t requests;   /* How many have gone through the socket. */
    _Atomic uint64_t next_ask; /* No handover is asked for before this time. */
};

/* Call this with an idle connection that has just served this many requests. It asks for a handover
 * if one is due. Returns false if the connection must then be closed. */
bool handover_ask(struct handover_slot *slot, struct channel *daemon, size_t requests);

/* Returns NULL unless the client has a handover whose daemon keeps the answers true, and has room
 * for more uses. Pass the result to handover_release. */
struct handover *handover_take(struct handover_slot *slot);
void handover_release(struct handover *handover);
