/* Starts servers on the loopback address. Each server ends with the test that started it. */
#pragma once

#include "tests/support/test.h"

/* Listens on a free port. Stores its number in `port`, and returns the socket. */
int port_listen(int *port);
int port_find(void);

/* Runs a program in the background, with its output in server.log. */
pid_t server_start(const char *const *words);
void port_await(int port);
