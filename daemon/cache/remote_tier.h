/* The remote tier fetches missing entries from storage that machines share, and uploads newly
 * compiled entries to it. Call these functions on the event loop.
 *
 * Peers that name the same remote config share one tier, and so one remote client. Submissions that
 * would send the same remote request share one fetch. A fetched entry is stored before it is
 * served. An upload reads its entry from the store only when its turn comes, so a long queue holds
 * only keys. */
#pragma once

#include "daemon/cache/request.h"
#include "daemon/state/state.h"
#include "lib/base/table.h"

struct tiers {
    struct cache_state *state;
    const char *program; /* The path of kcache-remote. */
    bool shared_only;    /* Only shared entries are uploaded, as in a system daemon. */
    struct tier *list;
    struct table fetches; /* By identity. */
    size_t uploads;       /* How many uploads are queued or under way. */
    struct peer_request *drains;
    /* The longest time for which any remote config would wait for the pending uploads. */
    uint64_t drain_milliseconds;
    void (*on_drained)(struct tiers *tiers); /* If set, runs whenever the last upload ends. */
};

void tiers_start(struct tiers *tiers, struct cache_state *state, const char *program,
                 bool shared_only);
void tiers_stop(struct tiers *tiers);

/* Returns NULL if the remote config has no address. Pair each tier_ref with a tier_drop. */
struct tier *tier_ref(struct tiers *tiers, const struct remote_config *remote);
void tier_unref(struct tier *tier);

/* Puts the remote's address and its last error in the status. */
void tier_describe(const struct tier *tier, struct daemon_status *state);

/* Takes ownership of a submission that missed. Passes the submission back to `on_done` with the
 * remote's entry, or with NULL if there is none. */
typedef void fetch_callback(struct peer_request *request, const struct answer *answer);
void fetch_begin(struct peer_request *request, fetch_callback *on_done);

/* Starts an upload that no request waits for, if the peer has a remote to upload to. */
void upload_later(const struct peer *peer, const struct upload *upload);

/* These functions take ownership of the request. upload_begin answers when the request's upload has
 * ended, and drain_begin answers when all uploads have ended. */
void upload_begin(struct peer_request *request);
void drain_begin(struct tiers *tiers, struct peer_request *request);
