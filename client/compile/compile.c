/* The public face of a batch. */
#include "client/compile/batch.h"

#include <stdlib.h>

static kcache_status item_report(struct item *item, kcache_artifact **artifact,
                                 kcache_error **error)
{
    *artifact = item->artifact;
    item->artifact = NULL;
    kcache_status status = *artifact
                               ? status_report(true, NULL, error)
                               : failure_report(&item->error, item->log ? item->log : "", error);
    item_release(item);
    return status;
}

/* The caller's header may be older or newer than ours, so its own size is the stride. */
static bool items_fill(struct item *items, const kcache_request *requests, size_t count,
                       struct error *error)
{
    const char *next = (const char *)requests;
    for (size_t i = 0; i < count; i++, next += requests->size) {
        if (!options_copy(&items[i].request, sizeof items[i].request, next, "kcache_request",
                          error))
            return false;
        if (items[i].request.size != requests->size)
            return FAIL(error, STATUS_INVALID, "the requests of one batch must have one size");
    }
    return true;
}

kcache_status kcache_compile_many(kcache_client *client, const kcache_request *requests,
                                  size_t count, kcache_artifact **artifacts, kcache_error **errors)
{
    if (!count)
        return KCACHE_OK;
    struct error cause;
    struct item *items = count <= UINT32_MAX ? calloc(count, sizeof *items) : NULL;
    bool ready = (requests && artifacts) || FAIL_NULL(&cause);
    ready = ready && (items || FAIL_MEMORY(&cause)) && items_fill(items, requests, count, &cause) &&
            (client = client_resolve(client, &cause));
    if (ready)
        batch_run(client, items, count, false);

    kcache_status first = KCACHE_OK;
    for (size_t i = 0; i < count; i++) {
        kcache_error **error = errors ? &errors[i] : NULL;
        if (!ready && artifacts)
            artifacts[i] = NULL;
        kcache_status status = ready ? item_report(&items[i], &artifacts[i], error)
                                     : failure_report(&cause, "", error);
        if (first == KCACHE_OK)
            first = status;
    }
    free(items);
    return first;
}

kcache_status kcache_compile(kcache_client *client, const kcache_request *request,
                             kcache_artifact **artifact, kcache_error **error)
{
    return kcache_compile_many(client, request, 1, artifact, error);
}
