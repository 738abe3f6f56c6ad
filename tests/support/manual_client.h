/* A client that a test drives by hand, one message at a time. A compile pauses while the client
 * holds back a file reply, which gives the test a barrier in the middle of the compile. */
#pragma once

#include "client/plan/plan.h"
#include "client/transport/route.h"
#include "tests/support/compile.h"

struct manual_client {
    struct plan plan;
    struct connection *connection;
    struct file_request asked; /* The pending file request. Its path is NULL if there is none. */
    size_t questions;
};

/* Submits the request, with no lookup first. */
struct manual_client *manual_submit(kcache_request request);

/* Answers file requests until one has a path that ends in `name`. Leaves that request pending. */
void manual_hold_at(struct manual_client *manual, const char *name);

/* Answers every file request, until the daemon sends its answer or a failure. */
struct answer manual_finish(struct manual_client *manual);

/* Closes the connection with no message, as a killed process does. */
void manual_disconnect(struct manual_client *manual);

const char *answer_ptx(const struct answer *answer);
