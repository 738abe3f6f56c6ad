#include "daemon/cache/inspection.h"

#include "daemon/cache/cache.h"

static bool list(struct call *call, struct store *store, struct error *error)
{
    return store_list(store, &call->arena, call->owner, &call->request.as_LIST,
                      &call->reply.as_LISTING, error);
}

static bool show(struct call *call, struct store *store, struct error *error)
{
    return store_show(store, &call->arena, call->owner, call->request.as_SHOW.hash,
                      &call->reply.as_DETAIL, error);
}

static bool input(struct call *call, struct store *store, struct error *error)
{
    return store_input(store, &call->arena, call->owner, call->request.as_INPUT.hash,
                       &call->reply.as_CONTENT.bytes, error);
}

static bool removal(struct call *call, struct store *store, struct error *error)
{
    return store_remove(store, call->owner, &call->request.as_REMOVE, error);
}

static bool label(struct call *call, struct store *store, struct error *error)
{
    return store_label(store, call->owner, &call->request.as_LABEL, error);
}

static bool tag(struct call *call, struct store *store, struct error *error)
{
    return store_tag(store, call->owner, &call->request.as_TAG, error);
}

static bool stats(struct call *call, struct store *store, struct error *error)
{
    return store_counters(store, &call->arena, call->owner, &call->reply.as_COUNTERS, error);
}

static const struct {
    bool (*work)(struct call *call, struct store *store, struct error *error);
    enum message_type reply;
} inspections[] = {
    [MESSAGE_LIST] = {list, MESSAGE_LISTING},    [MESSAGE_SHOW] = {show, MESSAGE_DETAIL},
    [MESSAGE_INPUT] = {input, MESSAGE_CONTENT},  [MESSAGE_REMOVE] = {removal, MESSAGE_DONE},
    [MESSAGE_STATS] = {stats, MESSAGE_COUNTERS}, [MESSAGE_LABEL] = {label, MESSAGE_DONE},
    [MESSAGE_TAG] = {tag, MESSAGE_DONE},
};

static bool inspection_work(struct task *task, struct store *store, struct error *error)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    return inspections[call->type].work(call, store, error);
}

static void on_inspected(struct task *task, const struct error *error)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    if (call->type == MESSAGE_REMOVE)
        cache_forget(call->cache);
    if (error)
        call_fail(call, error);
    else
        call_reply(call, inspections[call->type].reply, &call->reply);
}

void inspection_begin(struct call *call)
{
    ledger_flush(&call->cache->ledger);
    call->task = (struct task){.work = inspection_work, .done = on_inspected};
    lane_submit(call->cache->writer, &call->task);
}
