/* How many compiles this machine, or this container, can run at once. */
#pragma once

#include <stddef.h>

size_t capacity_measure(void);

/* The same for one cgroup and its ancestors below `mount`, given what the machine has. */
size_t capacity_within(const char *mount, const char *group, size_t machine);
