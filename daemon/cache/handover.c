#include "daemon/cache/handover.h"

#include "daemon/cache/cache.h"

#include <unistd.h>

struct handing {
    struct task task;
    struct peer_request *request;
    int files[HANDOVER_FILES];
};

static bool handing_work(struct task *task, struct store *store, struct error *error)
{
    struct handing *handing = CONTAINER_OF(task, struct handing, task);
    return store_hand_over(store, handing->request->owner, handing->files, error);
}

static void on_handed(struct task *task, const struct error *error)
{
    struct handing *handing = CONTAINER_OF(task, struct handing, task);
    struct peer_request *request = handing->request;
    if (error) {
        request_fail(request, error);
        return;
    }
    bool is_sent = !request_is_abandoned(request) &&
                   request->peer->hand_over(request->peer, request->id, handing->files);
    for (size_t i = 0; i < HANDOVER_FILES; i++)
        if (handing->files[i] >= 0)
            close(handing->files[i]);
    if (is_sent)
        request_free(request);
    else
        REQUEST_REFUSE(request, STATUS_IO, "the descriptors could not be sent");
}

/* A client cannot tell when the daemon's own trusted keys change. */
void handover_begin(struct peer_request *request)
{
    struct cache *cache = request->cache;
    if (!cache->options.store.publishes || cache->config->has_trusted_keys ||
        request->owner == OWNER_SHARED) {
        REQUEST_REFUSE(request, STATUS_UNSUPPORTED, "this kcached publishes no answers for you");
        return;
    }
    struct handing *handing = arena_new(&request->arena, 1, sizeof *handing);
    *handing = (struct handing){{.work = handing_work, .done = on_handed}, request};
    db_thread_submit(cache->state.writer, &handing->task);
}

static bool stat_cache_work(struct task *task, struct store *store, struct error *error)
{
    (void)error;
    const struct peer_request *request = CONTAINER_OF(task, struct peer_request, task);
    store_publish_stat_cache(store, request->owner, &request->message.as_STAT_CACHE);
    return true;
}

static void on_stat_cache_written(struct task *task, const struct error *error)
{
    (void)error;
    request_free(CONTAINER_OF(task, struct peer_request, task));
}

void handover_stat_cache_write(struct peer_request *request)
{
    request->task = (struct task){.work = stat_cache_work, .done = on_stat_cache_written};
    db_thread_submit(request->cache->state.writer, &request->task);
}
