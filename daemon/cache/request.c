#include "daemon/cache/request.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <utlist.h>

/* For one peer. */
#define MOST_WORKING 32
#define MOST_PARKED 1024
#define MOST_PARKED_BYTES (128 * MIB)

static void working_change(struct peer *peer, bool more)
{
    peer->working += more ? 1 : SIZE_MAX;
    if (!peer->gone)
        peer->hold(peer, peer->working >= MOST_WORKING);
}

struct call *call_new(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    struct call *call = memory_new(sizeof *call);
    call->cache = cache;
    call->peer = peer;
    call->owner = peer->scope.owner;
    call->id = frame->id;
    call->type = frame->type;
    call->since = clock_microseconds();
    call->bytes = frame->body.size;
    DL_APPEND2(peer->calls, call, older, newer);
    peer->bytes += call->bytes;
    working_change(peer, true);

    struct error error;
    if (frame_decode_copy(&call->arena, frame, &call->request, &error))
        return call;
    call_fail(call, &error);
    return NULL;
}

bool call_park(struct call *call)
{
    struct peer *peer = call->peer;
    if (call->parked)
        return true;
    if (peer->parked >= MOST_PARKED || (peer->parked && peer->bytes > MOST_PARKED_BYTES)) {
        CALL_REFUSE(call, STATUS_BUSY, "too many of this connection's requests are waiting");
        return false;
    }
    call->parked = true;
    peer->parked++;
    working_change(peer, false);
    return true;
}

void call_free(struct call *call)
{
    struct peer *peer = call->peer;
    DL_DELETE2(peer->calls, call, older, newer);
    peer->bytes -= call->bytes;
    if (call->parked)
        peer->parked--;
    else
        working_change(peer, false);
    arena_release(&call->arena);
    free(call);
    if (!peer->calls && peer->gone)
        peer->release(peer);
}

void call_reply(struct call *call, enum message_type type, const void *message)
{
    if (!call_is_moot(call))
        call->peer->send(call->peer, type, call->id, message);
    call_free(call);
}

void call_fail(struct call *call, const struct error *error)
{
    struct failure failure = failure_of(error);
    call_reply(call, MESSAGE_FAILURE, &failure);
}
