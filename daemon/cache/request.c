#include "daemon/cache/request.h"

#include "lib/base/clock.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>

/* These limits apply to each peer. */
#define MAX_WORKING 32
#define MAX_PARKED 1024
#define MAX_PARKED_BYTES (128 * MIB)

static void working_count_change(struct peer *peer, bool more)
{
    peer->working += more ? 1 : SIZE_MAX;
    if (!peer->gone)
        peer->hold(peer, peer->working >= MAX_WORKING);
}

struct peer_request *request_new(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    struct peer_request *request = memory_new(sizeof *request);
    request->cache = cache;
    request->peer = peer;
    request->owner = peer->scope.owner;
    request->id = frame->id;
    request->type = frame->type;
    request->since = clock_microseconds();
    request->bytes = frame->body.size;
    LINKED_APPEND_BY(peer->requests, request, older, newer);
    peer->bytes += request->bytes;
    working_count_change(peer, true);

    struct error error;
    if (frame_decode_copy(&request->arena, frame, &request->message, &error))
        return request;
    request_fail(request, &error);
    return NULL;
}

bool request_park(struct peer_request *request)
{
    struct peer *peer = request->peer;
    if (request->parked)
        return true;
    if (peer->parked >= MAX_PARKED || (peer->parked && peer->bytes > MAX_PARKED_BYTES)) {
        REQUEST_REFUSE(request, STATUS_BUSY, "too many of this connection's requests are waiting");
        return false;
    }
    request->parked = true;
    peer->parked++;
    working_count_change(peer, false);
    return true;
}

void request_free(struct peer_request *request)
{
    struct peer *peer = request->peer;
    LINKED_REMOVE_BY(peer->requests, request, older, newer);
    peer->bytes -= request->bytes;
    if (request->parked)
        peer->parked--;
    else
        working_count_change(peer, false);
    arena_release(&request->arena);
    free(request);
    if (!peer->requests && peer->gone)
        peer->release(peer);
}

void request_reply(struct peer_request *request, enum message_type type, const void *message)
{
    if (!request_is_abandoned(request))
        request->peer->send(request->peer, type, request->id, message);
    request_free(request);
}

void request_fail(struct peer_request *request, const struct error *error)
{
    struct failure failure = failure_of(error);
    request_reply(request, MESSAGE_FAILURE, &failure);
}
