/* A plan is a caller's request made ready to send: checked, read, rewritten and hashed. It borrows
 * the caller's strings. Zeroed is empty. */
#pragma once

#include "client/client.h"
#include "client/compile/path_map.h"
#include "lib/cuda/toolchain.h"
#include "proto/messages.h"

enum want {
    WANT_COMPILE,
    WANT_LINK,
    WANT_IMPORT,
    WANT_FETCH, /* The request has only a label and an architecture. */
};

/* What a caller wants. */
struct wish {
    enum want want;
    kcache_request request;
    bool native; /* Its architecture is spelled out, but is that of a GPU here. */

    /* It is a program's own call of NVRTC. Only that very compile will do, and if the shared daemon
     * cannot cache it, the caller has an NVRTC to turn to. */
    bool captured;
    bool relocatable; /* For such a call: its include folders get fixed names. */

    /* For a link: what the user calls each part, its code, and their name expressions. */
    struct texts titles;
    struct contents parts;
    struct pairs lowered;

    /* Nobody is waiting to run it. It is worth nothing unless it is stored and uploaded. */
    bool prewarm;
    bool for_bundle; /* It is prewarmed for a bundle, so its label is a leftover in the store. */
    const struct recording
        *recording;    /* If set, compile that again for the request's architecture. */
    uint64_t deadline; /* If 0, the request's own starts with its batch. */
};

struct plan {
    struct arena arena;
    const char *title; /* What the user calls the source. */
    struct request request;
    struct roots roots;
    struct submission submission;
    struct wait_limit wait;
    struct bytes piped;       /* The source, if it came from a pipe. */
    const char *notes;        /* From the rewrite, to go before the compiler's log. */
    const char *uncacheable;  /* Why, or NULL. */
    const char *no_toolchain; /* Why there is none, or NULL. */
};

/* What a batch finds out once, for all of its plans. Zeroed is nothing yet. */
struct groundwork {
    kcache_client *client;
    bool searched;
    const struct toolchain *toolchain;
    struct error no_toolchain;
};

/* `untracked` is NULL, or why an earlier try at this request could not be cached. */
bool plan_make(struct plan *plan, struct groundwork *groundwork, const struct wish *wish,
               const char *untracked, struct error *error);
void plan_release(struct plan *plan);

/* The request's source, from memory or from its path, followed by a NUL if it is `text`. Sets
 * `piped` if the path is not a regular file. */
bool request_content(struct arena *arena, const kcache_request *request, bool text,
                     const struct wait_limit *wait, struct bytes *content, bool *piped,
                     struct error *error);
