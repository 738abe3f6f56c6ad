/* The stages of a request after it has its artifact: copying the entry from a private daemon,
 * labelling it, and uploading it. */
#pragma once

#include "client/request/pending.h"

/* Moves a request that has just taken its artifact from `answer` to its next stage. */
void follow_up_begin(struct pending_request *pending, struct batch_context *context,
                     struct arena *scratch, const struct answer *answer);

/* Handles the daemon's reply in one of these stages. */
void follow_up_receive(struct pending_request *pending, struct batch_context *context,
                       struct arena *scratch, unsigned type, const union message *reply);

/* Ends the request. A failed stage only causes a later miss, so the caller still gets the kernel.
 * But a label that may still name earlier code fails the request. */
void follow_up_fail(struct pending_request *pending, kcache_client *client, const char *problem);
