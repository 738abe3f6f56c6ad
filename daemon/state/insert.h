/* A new entry's way into the store, whether a worker made it or the remote tier had it. */
#pragma once

#include "daemon/state/state.h"

/* The caller sets the members up to `on_done`, and keeps all that they point to until then. */
struct insert {
    struct cache_state *state;
    struct arena *arena;
    uid_t owner;
    const struct query *query;
    bool is_exact; /* It answers that query even where merely compatible code will not do. */
    struct packed_entry packed;
    struct answer *answer; /* If the entry cannot be kept, this says why. */
    void (*on_done)(struct insert *insert);

    struct task task;
    struct hashes evicted;
};

void insert_start(struct insert *insert);
