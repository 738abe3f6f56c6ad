/* Sees a batch of requests through to their ends, on the calling thread.
 *
 * Every request is looked up at once. One that misses, or whose entry does not match its files, is
 * submitted, and its files are supplied as the daemon asks for them. If the daemon is lost, what is
 * unfinished is sent again to its successor; if none can be had, to a private one. */
#pragma once

#include "client/artifact.h"
#include "client/compile/plan.h"

enum stage {
    STAGE_LOOKUP,
    STAGE_SUBMIT,
    STAGE_LABEL,
    STAGE_DONE,
};

/* The caller sets the first two, in an item that is otherwise zeroed. */
struct item {
    struct wish wish;
    bool privately;

    struct plan plan;
    enum stage stage;
    unsigned retries;

    /* When done, there is an artifact, which the caller may take, or else an error. The rest is in
     * the plan's arena. */
    kcache_artifact *artifact;
    struct error error;
    const char *log;
    uint64_t log_padding;
    struct pairs reasons; /* Why it missed. */
    struct hash key, nearest;
    const char *fallback; /* Why the shared store does not have the result, or NULL. */
};

/* With `explain`, nothing is compiled or counted, and a miss is STATUS_NOT_CACHED. */
void batch_run(kcache_client *client, struct item *items, size_t count, bool explain);

void item_release(struct item *item);
