/* Sees a batch of requests through to their ends, on the calling thread.
 *
 * Every request is looked up at once. One that misses, or whose entry does not match its files, is
 * submitted, and its files are supplied as the daemon asks for them. If the daemon is lost, what is
 * unfinished is sent again to its successor; if none can be had, to a private one. */
#pragma once

#include "client/compile/request.h"

/* Zeroed is the default. */
struct batch_options {
    bool explain;  /* Nothing is compiled or counted, and a miss is STATUS_NOT_CACHED. */
    size_t window; /* If set, only so many are read and under way at a time. */

    /* Before an item is planned; false, with its error set, ends it. Once it is done, after which
     * it may be released. And once a second while nothing happens. Each may be NULL. */
    bool (*on_begin)(void *context, struct pending_request *pending);
    void (*on_done)(void *context, struct pending_request *pending);
    void (*on_quiet)(void *context);
    void *context;
};

/* `options` may be NULL. */
void batch_run(kcache_client *client, struct pending_request *items, size_t count,
               const struct batch_options *options);
