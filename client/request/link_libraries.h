/* Finds the static libraries that a link needs beside its inputs. */
#pragma once

#include "client/plan/plan.h"

/* Appends to the spec's parts and titles each library with device code that -l names in a -L
 * folder. Also appends the toolkit's device runtime, if a part calls it or `assumes_runtime` is
 * set. Returns the file names that were not found. As with nvlink, those are no error, because they
 * may hold only host code. */
struct texts link_libraries_add(struct arena *arena, kcache_client *client, bool assumes_runtime,
                                struct job_spec *spec);
