/* The state machine of a request: which message to send next, and what each reply means. */
#pragma once

#include "client/request/pending.h"

/* Makes the request's plan, and sets its first stage. `untracked` is NULL, or the reason why an
 * earlier attempt could not be cached. */
void request_plan(struct pending_request *pending, struct batch_context *context,
                  const char *untracked);

/* Finishes a newly planned request from a published answer, if there is one that matches the files.
 */
void request_try_published(struct pending_request *pending, struct batch_context *context);

/* Sends the message that the request's stage calls for. */
void request_send(struct pending_request *pending, struct batch_context *context, uint32_t id);

/* Handles the reply to request_send. Afterwards the request is either done or ready to be sent
 * again. */
void request_receive(struct pending_request *pending, struct batch_context *context,
                     struct arena *scratch, unsigned type, const union message *reply);

/* Call this when the request's daemon cannot serve it. The request moves to a private daemon if
 * that can help, and otherwise ends. */
void request_abandon(struct pending_request *pending, kcache_client *client,
                     const struct error *error);
