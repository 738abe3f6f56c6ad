/* A link, from the client's side: compile the inputs that need it, as one batch, and then ask for
 * the link of all their code. Each of those steps is an entry of its own. */
#pragma once

#include "client/compile/batch.h"

/* The caller sets the first four, with only the request in each input, and zeroes the rest. */
struct link_job {
    struct pending_request *inputs;
    size_t count;
    kcache_link_options options;
    struct texts names; /* More name expressions, for the first input that is source. */

    struct arena arena;
    struct pending_request result;
};

bool link_job_check(size_t count, struct error *error);

/* The result has an artifact, or else an error. */
void link_job_run(kcache_client *client, struct link_job *job);
void link_job_release(struct link_job *job);
