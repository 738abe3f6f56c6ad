/* Starts and stops the cache, and passes each message from a client to its handler. Call these
 * functions on the event loop.
 *
 * Normally: a lookup is answered from the memory cache, or by the reader thread. A submission that
 * finds no entry tries the remote tier. It then joins the flight for its query, or starts a flight.
 *
 * On failure: if the store cannot be read, the request is a miss. If the store cannot be written,
 * the client still gets its kernel.
 *
 * On stop: once every peer has left, cache_stop ends the workers and queues the last statistics.
 * When the loop has run out of work, cache_state_release closes the store. */
#pragma once

#include "daemon/cache/cache.h"

bool cache_start(struct cache *cache, uv_loop_t *loop, const struct cache_options *options,
                 const struct cache_config *config, struct error *error);

void cache_configure(struct cache *cache, const struct cache_config *config);

void cache_stop(struct cache *cache);

/* Handles any frame from a peer whose HELLO has been accepted. */
void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame);

/* Cancels the requests of a peer that has disconnected. The peer is released now, or when its last
 * request has ended. */
void cache_leave(struct cache *cache, struct peer *peer);

/* The size limit for a message that carries no code or file. */
#define SMALL_FRAME_BYTES MIB

/* The largest body that a client may send in a message of this type. */
size_t message_size_limit(unsigned type);
