/* Tells whether a client's job is at work, from the processor time that Linux reports. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Returns the clock ticks that the process and its descendants have used, plus one. Returns 0 if
 * the process cannot be seen, as from another pid namespace. */
uint64_t process_tree_ticks(pid_t pid);
