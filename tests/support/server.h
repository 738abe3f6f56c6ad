/* Servers on loopback, which end with the test that started them. */
#pragma once

#include "tests/support/test.h"

/* Listens on a free port, and gives that. */
int port_listen(int *port);
int port_find(void);

/* Runs a program in the background, with its output in server.log. */
pid_t server_start(const char *const *words);
void port_await(int port);
