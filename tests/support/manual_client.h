/* A client driven by hand, one message at a time. While it holds back a file, its compile stands
 * still, which gives a test a barrier in the middle of one. */
#pragma once

#include "client/compile/plan.h"
#include "client/transport/route.h"
#include "tests/support/compile.h"

struct manual_client {
    struct plan plan;
    struct connection *connection;
    struct file_request asked; /* What the daemon is waiting for. Its path is NULL if nothing. */
    size_t questions;
};

/* Submits the request, with no lookup first. */
struct manual_client *manual_submit(kcache_request request);

/* Supplies files until the one whose path ends in `name` is asked for, and holds that back. */
void manual_hold_at(struct manual_client *manual, const char *name);

/* Supplies whatever is asked for, until the answer or a failure comes. */
struct answer manual_finish(struct manual_client *manual);

/* Leaves without a word, as a killed process does. */
void manual_vanish(struct manual_client *manual);

const char *answer_ptx(const struct answer *answer);
