/* Works out how many compiles this machine or container can run at once, from its cores and
 * memory. */
#pragma once

#include <stddef.h>

size_t capacity_measure(void);

/* Lowers `machine`, the whole machine's capacity, to fit the limits of a process's cgroups and of
 * their ancestors. `groups` is the text of /proc/PID/cgroup, and `mount` is where cgroups are
 * mounted. */
size_t capacity_within(const char *mount, const char *groups, size_t machine);
