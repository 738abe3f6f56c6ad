/* A fleet lease lets one of the machines that share a remote run a job, while the others wait for
 * its upload. It only saves work, so whenever something fails, the machine runs the job itself.
 *
 * The holder rewrites the lease every second, for as long as its job shows signs of life. A waiter
 * takes the lease over once it has seen the same version for a few seconds, by its own clock.
 *
 * A lease costs round trips, which a short job must not pay. So the lease is claimed only when the
 * job has run for a second, or at once if the latest jobs of its tool took that long. */
#pragma once

#include "daemon/cache/remote/tier.h"

enum fleet_event {
    FLEET_RUN,      /* This machine is to run the job. It may hold the lease. */
    FLEET_WAIT,     /* Another machine is running the job. One of the other events follows. */
    FLEET_FINISHED, /* Another machine has run the job, so the remote should be asked again. */
};

struct fleet_lease;
typedef void fleet_callback(void *context, enum fleet_event event);

/* Returns NULL if the submission's job is not shared with other machines. The functions below
 * accept NULL. No callback runs inside any of these functions. */
struct fleet_lease *fleet_lease_new(const struct peer_request *request, fleet_callback *on_event,
                                    void *context);

/* Claims the lease and returns true, if the job is expected to be slow. The job must then wait for
 * an event. This is for a job that cannot be stopped once it has started. */
bool fleet_lease_claim_if_slow(struct fleet_lease *lease);

/* Call this often while the job runs. A job that `can_stop` may get FLEET_WAIT afterwards. */
void fleet_lease_beat(struct fleet_lease *lease, uint64_t milliseconds, bool can_stop);

bool fleet_lease_is_held(const struct fleet_lease *lease);

/* Frees the lease, once the job's upload has ended and the other machines have been told. If the
 * job has not run to its end, another machine takes it over. */
void fleet_lease_end(struct fleet_lease *lease, bool has_run);
