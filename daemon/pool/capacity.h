/* Works out how many compiles this machine or container can run at once, from its cores and
 * memory. */
#pragma once

#include <stddef.h>

size_t capacity_measure(void);

/* Lowers `machine`, the whole machine's capacity, to fit the limits of the cgroup `group` and of
 * its ancestors. `mount` is where the cgroup file system is mounted. */
size_t capacity_within(const char *mount, const char *group, size_t machine);
