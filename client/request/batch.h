/* Runs a batch of requests to completion, on the calling thread.
 *
 * A request that a published answer serves needs no daemon. The lookups of the rest are sent at
 * once. A request that misses, or whose entry does not match the client's files, is then submitted.
 * The client sends each file when the daemon asks for it. If the daemon is lost, the unfinished
 * requests go to a new daemon. If no shared daemon can be reached, they go to a private daemon. */
#pragma once

#include "client/request/request.h"

/* This many requests in progress keep the daemon busy, and later requests reuse the memory of
 * earlier requests. */
#define BATCH_WINDOW 256

/* A zeroed struct means the defaults. */
struct batch_options {
    bool explain;  /* Nothing is compiled or counted, and a miss is STATUS_NOT_CACHED. */
    size_t window; /* If not 0, the most requests that are read and in progress at a time. */

    /* on_begin runs before a request is planned. To end the request, it sets the request's error
     * and returns false. on_done runs when a request is done, after which the request may be
     * released. on_quiet runs about once a second while the daemon sends nothing. Each may be
     * NULL. */
    bool (*on_begin)(void *context, struct pending_request *pending);
    void (*on_done)(void *context, struct pending_request *pending);
    void (*on_quiet)(void *context);
    void *context;
};

/* `options` may be NULL. */
void batch_run(kcache_client *client, struct pending_request *requests, size_t count,
               const struct batch_options *options);

/* Sets each request's spec from the application's array, and from the kind of job in `common`. */
bool batch_fill(struct pending_request *pending, const struct job_spec *common,
                const kcache_request *requests, size_t count, struct error *error);
