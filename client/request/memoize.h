/* kcache_memoize, which caches the outputs of a function of the caller's. kcache_get and kcache_put
 * share the steps below. */
#pragma once

#include "client/request/batch.h"

/* Copies and checks the caller's job, and replaces a NULL client with the default one. */
bool job_read(const kcache_job *given, kcache_job *job, kcache_client **client,
              struct error *error);

struct job_spec job_spec_of(const kcache_job *job);

/* Finishes a request that has only its spec, and calls the job's `make` if there is need. */
void job_run(kcache_client *client, struct pending_request *pending);
