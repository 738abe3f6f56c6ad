#include "daemon/cache/remote/upkeep.h"

#include "lib/base/memory.h"

#include <stdlib.h>

struct upkeep {
    struct remote_call call;
    struct peer_request *request;
};

static void on_slot(struct remote_call *call)
{
    remote_call_send(call,
                     &CONTAINER_OF(call, struct upkeep, call)->request->message.as_REMOTE_REQUEST);
}

static void on_ended(struct remote_call *call, const struct frame *frame, const struct error *error,
                     bool tried)
{
    (void)tried;
    struct upkeep *upkeep = CONTAINER_OF(call, struct upkeep, call);
    struct peer_request *request = upkeep->request;
    free(upkeep);
    remote_reply_decode(&request->arena, frame, &request->reply.as_REMOTE_REPLY, NULL, NULL);
    if (error)
        request_fail(request, error);
    else
        request_reply(request, MESSAGE_REMOTE_REPLY, &request->reply);
}

void upkeep_begin(struct peer_request *request)
{
    struct tier *tier = request->peer->tier;
    uint64_t operation = request->message.as_REMOTE_REQUEST.operation;
    if (!tier || (operation != REMOTE_LIST && operation != REMOTE_GC)) {
        REQUEST_REFUSE(request, STATUS_INVALID, "only a listing or a gc is passed on to a remote");
    } else if (request_park(request)) {
        struct upkeep *upkeep = memory_new(sizeof *upkeep);
        *upkeep = (struct upkeep){{on_slot, on_ended}, request};
        remote_call_start(&upkeep->call, &tier->client.queues[QUEUE_UPKEEP]);
    }
}
