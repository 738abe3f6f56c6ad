/* Prints the daemon's counters in Prometheus's text format. */
#pragma once

#include "proto/messages.h"

void prometheus_print(struct arena *arena, const struct counters *counters);
