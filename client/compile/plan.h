/* A plan is a caller's request made ready to send: checked, read, rewritten and hashed. It borrows
 * the caller's strings. Zeroed is empty. */
#pragma once

#include "client/compile/roots.h"
#include "client/compile/toolchain.h"
#include "proto/messages.h"

struct plan {
    struct arena arena;
    const char *title; /* What the user calls the source. */
    struct request request;
    struct roots roots;
    struct submission submission;
    const char *notes;       /* From the rewrite, to go before the compiler's log. */
    const char *uncacheable; /* Why, or NULL. */
};

/* What a batch finds out once, for all of its plans. Zeroed is nothing yet. */
struct groundwork {
    kcache_client *client;
    bool searched;
    const struct toolchain *toolchain;
    struct error no_toolchain;
};

/* `untracked` is NULL, or why an earlier try at this request could not be cached. */
bool plan_make(struct plan *plan, struct groundwork *groundwork, const kcache_request *request,
               const char *untracked, struct error *error);
void plan_release(struct plan *plan);
