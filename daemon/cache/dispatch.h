/* Starts and stops the cache, and passes each message from a client to its handler.
 *
 * Normally: a lookup is answered from memory, or by the reader lane. A submission that finds no
 * entry tries the remote tier, and then joins the flight for its query, or starts one.
 *
 * On failure: a store that cannot be read is a miss, and one that cannot be written still lets the
 * caller have its kernel.
 *
 * On stop: once every peer has left, cache_stop ends the workers and queues the last bookkeeping.
 * When the loop has run dry, cache_state_release closes the store. All on the loop. */
#pragma once

#include "daemon/cache/cache.h"

bool cache_start(struct cache *cache, uv_loop_t *loop, const struct cache_options *options,
                 const struct cache_config *config, struct error *error);

void cache_configure(struct cache *cache, const struct cache_config *config);

void cache_stop(struct cache *cache);

/* Takes any frame from a peer that has said hello. */
void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame);

/* The peer is released, now or when its last call has ended. */
void cache_leave(struct cache *cache, struct peer *peer);

/* The limit for a message that carries no code or file. */
#define SMALL_FRAME_BYTES MIB

/* The largest body that a client may send in a message of this type. */
size_t message_size_limit(unsigned type);
