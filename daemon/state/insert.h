/* Adds a new entry to the store and the memory cache, whether a worker made the entry or the remote
 * tier fetched it. Call insert_start on the event loop. */
#pragma once

#include "daemon/state/state.h"

/* The caller sets the members up to `on_done`. All that they point to must stay valid until
 * `on_done` runs. */
struct insert {
    struct cache_state *state;
    struct arena *arena;
    struct scope scope; /* Only its owner, its trust and the number of its seeds are used. */
    const struct query *query;
    bool is_exact; /* The entry answers `query` even if merely compatible code is refused. */
    struct packed_entry packed;
    struct answer *answer; /* Its `unstored` is set if the entry cannot be stored. */
    void (*on_done)(struct insert *insert);
    bool is_derived; /* This machine made the entry, and other entries may have gone into it. */
    struct hash destination; /* If not zero, the entry joins this remote's backlog of uploads. */

    struct task task;
    struct hashes evicted;
};

void insert_start(struct insert *insert);

/* Returns a scope for an insert, which may outlive the peer whose scope it is made from. */
struct scope insert_scope_make(struct arena *arena, const struct scope *scope);
