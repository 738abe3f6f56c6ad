/* Finds the static libraries that a link needs beside its inputs. */
#pragma once

#include "client/compile/plan.h"

/* Appends to the spec's parts and titles each library with device code that -l names in a -L
 * folder. Also appends the toolkit's device runtime, if a part calls it. As with nvlink, a library
 * that is not found is no error, because it may hold only host code. */
void link_libraries_add(struct arena *arena, kcache_client *client, struct job_spec *spec);
