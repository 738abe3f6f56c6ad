/* What kcache's programs have in common when one of them starts another. */
#pragma once

#include "lib/base/arena.h"

#include <sys/types.h>

/* A program started by the library or the daemon finds its starter on this descriptor. */
#define STARTER_FD 3

/* Our programs outlive or serve others than their starter, so of its environment they get only what
 * the loader and the sanitizers need. This adds that, and the NULL. */
char *const *environment_finish(struct arena *arena, struct texts variables);

/* From a name or a number. */
bool user_find(const char *name, uid_t *user);

/* The start of a program that only kcached runs, and that must not outlive it. False, having said
 * so, if somebody ran it by hand. */
bool helper_begin(int argc, char **argv);
