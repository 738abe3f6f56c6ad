/* Makes one step of a lease in the remote, with conditional writes. The daemon decides when to make
 * the next, and when a holder counts as dead (daemon/cache/remote/fleet.h). A lease holds no time,
 * so the machines' clocks need not agree. */
#include "daemon/remote/index.h"
#include "daemon/remote/operations.h"

/* Sets the reply to the state that was wanted. If another machine has written first, the reply's
 * state is LEASE_BUSY. */
static bool lease_write(struct storage *storage, struct arena *arena,
                        const struct remote_request *message, const struct stored_object *expected,
                        struct lease_step *reply, struct error *error)
{
    struct lease lease = {message->lease.holder, message->lease.state, nonce_make()};
    struct bytes object = record_wrap(arena, &lease_schema, &lease);
    bool written = storage->put(storage, arena, object_name(arena, OBJECT_LEASE, message->name),
                                object, expected, error);
    reply->state = written ? lease.state : LEASE_BUSY;
    reply->version = hash_short_of(object) | 1;
    return written || error->status == STATUS_RETRY;
}

bool lease_step(struct storage *storage, struct arena *arena, const struct remote_request *message,
                struct remote_reply *reply, struct error *error)
{
    const struct lease_step *step = &message->lease;
    struct lease_step *result = &reply->lease;
    struct stored_object object = {0};
    /* Usually there is no lease yet, and one write is enough. */
    if (!step->version && !lease_write(storage, arena, message, &object, result, error))
        return false;
    if (result->state == LEASE_HELD)
        return true;

    struct lease lease;
    const char *name = object_name(arena, OBJECT_LEASE, message->name);
    if (!storage->get(storage, arena, name, LEASE_MAX_BYTES, &object, error) &&
        error_is_fatal(error))
        return false;
    if (!record_unwrap(arena, object.content, LEASE_MAX_BYTES, &lease_schema, &lease))
        lease = (struct lease){.state = LEASE_ABANDONED};
    *result =
        (struct lease_step){.state = LEASE_BUSY, .version = hash_short_of(object.content) | 1};

    if (!object.exists && !step->version) {
        result->state = LEASE_UNUSABLE; /* The server refuses every write that has a condition. */
        return true;
    }
    if (lease.holder == step->holder)
        return lease_write(storage, arena, message, &object, result, error);
    bool is_dead = step->is_expired && step->version == result->version;
    if (step->state != LEASE_HELD || (lease.state == LEASE_HELD && !is_dead))
        return true;
    if ((lease.state == LEASE_FINISHED && step->has_waited) ||
        entry_is_listed(storage, arena, message)) {
        result->state = LEASE_FINISHED;
        return true;
    }
    return lease_write(storage, arena, message, &object, result, error);
}
