/* A tier is the daemon's state for one remote, which is storage that machines share. Peers that
 * name the same remote config share one tier, and so one remote client. Call these functions, and
 * all others in this folder, on the event loop. */
#pragma once

#include "daemon/cache/request.h"
#include "daemon/pool/remote_client.h"
#include "daemon/state/state.h"
#include "lib/base/table.h"

struct tiers {
    struct cache_state *state;
    const char *program; /* The path of kcache-remote. */
    bool shared_only;    /* Only shared entries are uploaded, as in a system daemon. */
    struct tier *list;
    struct table fetches; /* By identity. */
    size_t uploads;       /* How many uploads are queued or under way. */
    size_t writes;        /* As `uploads`, with all else that the remotes have yet to be told. */
    struct peer_request *drains;
    /* The longest time for which any remote config would wait for the pending writes. */
    uint64_t drain_milliseconds;
    void (*on_drained)(struct tiers *tiers); /* If set, runs whenever the last write ends. */
};

/* How long the latest jobs of the tools with one hash took. */
#define DURATION_SLOTS 256
struct duration {
    uint64_t tool, milliseconds;
};

struct tier {
    struct tiers *tiers;
    struct hash identity;
    size_t holders;
    struct arena arena;
    struct remote_config remote;
    struct remote_client client;
    struct error notice; /* The latest entry that was withheld, or object that was damaged. */
    int open_handles;    /* The remote client counts as one. */
    struct tier *prev, *next;

    /* upload.c */
    struct table uploads_by_digest;
    uv_timer_t retry;
    uint64_t retry_milliseconds; /* The latest pause, which doubles until an upload succeeds. */
    bool has_resumed;
    bool uploads_fail; /* A new entry has failed to upload, and no upload has succeeded since. */

    /* usage.c */
    uv_timer_t flush;
    struct arena noted_arena;
    struct table noted; /* The hashes of what the remote has been told since `noted_since`. */
    uint64_t noted_since;
    struct note *uses; /* The list of uses that is yet to be written, or NULL. */

    /* fleet.c */
    bool lacks_leases;
    struct duration durations[DURATION_SLOTS];

    /* prefetch.c */
    struct run *runs;
    void (*on_freed)(struct tier *tier);
};

void tiers_start(struct tiers *tiers, struct cache_state *state, const char *program,
                 bool shared_only);
void tiers_stop(struct tiers *tiers);

/* Returns NULL if the remote config has no address. Pair each tier_ref with a tier_unref. */
struct tier *tier_ref(struct tiers *tiers, const struct remote_config *remote);
void tier_unref(struct tier *tier);

/* Returns true if the peer has a remote to which its entries go. */
bool tier_takes_entries(const struct peer *peer);

/* Between these calls the tier stays, and a drain waits. */
void tier_write_begin(struct tier *tier);
void tier_write_end(struct tier *tier);

/* Takes ownership of the request, and answers it when all writes have ended. */
void drain_begin(struct tiers *tiers, struct peer_request *request);

/* Puts the remote's address and its last error in the status. */
void tier_describe(const struct tier *tier, struct daemon_status *state);
