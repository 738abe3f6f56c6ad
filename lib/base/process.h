/* Provides what kcache's programs need to start one another, and looks up users. */
#pragma once

#include "lib/base/arena.h"

#include <sys/types.h>

/* A program that the library or the daemon starts has a socket to its parent on this descriptor. */
#define STARTER_FD 3

/* Completes a child's environment by adding the variables that the loader and the sanitizers need,
 * and the final NULL. The child inherits no other variable, because it may outlive its parent or
 * serve other processes. */
char *const *environment_finish(struct arena *arena, struct texts variables);

/* Finds a uid from a user name or a decimal number. */
bool user_find(const char *name, uid_t *user);

/* Sets up a helper program, which only kcached may start and which must not outlive kcached. If
 * somebody ran the program by hand, prints a message and returns false. */
bool helper_begin(int argc, char **argv);
