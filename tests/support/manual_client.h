/* A client driven by hand, one message at a time. While it holds back a file, its compile stands
 * still, which gives a test a barrier in the middle of one. */
#pragma once

#include "client/compile/plan.h"
#include "client/transport/route.h"
#include "tests/support/compile.h"

struct hand {
    struct plan plan;
    struct connection *connection;
    struct ask asked; /* What the daemon is waiting for. Its path is NULL if nothing. */
    size_t questions;
};

/* Submits the request, with no lookup first. */
struct hand *hand_submit(kcache_request request);

/* Supplies files until the one whose path ends in `name` is asked for, and holds that back. */
void hand_hold_at(struct hand *hand, const char *name);

/* Supplies whatever is asked for, until the answer or a failure comes. */
struct answer hand_finish(struct hand *hand);

/* Leaves without a word, as a killed process does. */
void hand_vanish(struct hand *hand);

const char *answer_ptx(const struct answer *answer);
