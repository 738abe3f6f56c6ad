#include "daemon/cache/call.h"

#include "proto/memory.h"

#include <stdlib.h>

struct call *call_new(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    struct call *call = memory_new(sizeof *call);
    call->cache = cache;
    call->peer = peer;
    call->owner = peer->owner;
    call->id = frame->id;
    call->type = frame->type;
    call->body = arena_copy(&call->arena, frame->body);
    peer->calls++;

    struct error error;
    if (frame_decode(&call->arena, &(struct frame){frame->type, frame->id, call->body},
                     &call->request, &error))
        return call;
    call_fail(call, &error);
    return NULL;
}

void call_free(struct call *call)
{
    struct peer *peer = call->peer;
    arena_release(&call->arena);
    free(call);
    if (--peer->calls == 0 && peer->gone)
        peer->release(peer);
}

void call_reply(struct call *call, enum message_type type, const void *message)
{
    if (!call->peer->gone)
        call->peer->send(call->peer, type, call->id, message);
    call_free(call);
}

void call_fail(struct call *call, const struct error *error)
{
    struct failure failure = failure_of(error);
    call_reply(call, MESSAGE_FAILURE, &failure);
}
