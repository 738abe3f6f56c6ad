/* Runs a link from the client's side. The inputs that are source or PTX are compiled first, as one
 * batch. Then the daemon is asked to link the code of all the inputs. Each compile and the link are
 * separate cache entries. */
#pragma once

#include "client/request/batch.h"

/* The caller sets the first four members, and zeroes the rest. In each input, the caller sets only
 * spec.request. */
struct link_job {
    struct pending_request *inputs;
    size_t count;
    kcache_link_options options;
    struct texts names; /* More name expressions, for the first input that is source. */

    struct arena arena;
    struct pending_request result;
};

bool link_job_check(size_t count, struct error *error);

/* Afterwards `job->result` has either an artifact or an error. */
void link_job_run(kcache_client *client, struct link_job *job);
void link_job_release(struct link_job *job);
