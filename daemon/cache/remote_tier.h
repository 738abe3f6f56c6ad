/* The remote tier: what a miss asks of it, and what a compile gives it. All on the loop.
 *
 * Peers that name the same site share a tier, and with it a courier. Submissions that would ask the
 * same thing share one fetch, and what it brings is stored before it is served. An upload reads its
 * entry back from the store when its turn comes, so a long queue holds only keys. */
#pragma once

#include "daemon/cache/request.h"
#include "daemon/state/state.h"

struct tiers {
    struct cache_state *state;
    const char *program; /* kcache-remote. */
    bool shared_only;    /* Only shared entries are uploaded, as in a system daemon. */
    struct tier *list;
    struct fetch *fetches; /* By identity. */
    size_t uploads;        /* Queued or under way. */
    struct peer_request *drains;
    uint64_t drain_milliseconds;             /* The longest that any site would wait for them. */
    void (*on_drained)(struct tiers *tiers); /* If set, runs whenever the last one has ended. */
};

void tiers_start(struct tiers *tiers, struct cache_state *state, const char *program,
                 bool shared_only);
void tiers_stop(struct tiers *tiers);

/* NULL for a site with no address. Each hold ends with a tier_drop. */
struct tier *tier_hold(struct tiers *tiers, const struct remote_config *remote);
void tier_drop(struct tier *tier);

/* Sets the state's remote, and its trouble. */
void tier_describe(const struct tier *tier, struct daemon_status *state);

/* Takes over a submission that missed, and gives it back to `on_done` with the remote's entry, or
 * with NULL. */
typedef void fetch_callback(struct peer_request *request, const struct answer *answer);
void fetch_begin(struct peer_request *request, fetch_callback *on_done);

/* Starts an upload that nobody waits for, if the peer has somewhere to send it. */
void upload_later(const struct peer *peer, const struct upload *upload);

/* These take over the call, and answer when its upload, or every upload, has ended. */
void upload_begin(struct peer_request *request);
void drain_begin(struct tiers *tiers, struct peer_request *request);
