#pragma once
#include "/<kcache>/stddef.h"

/* clock and clock_t are built into NVRTC. */
typedef long time_t;

#ifndef CLOCKS_PER_SEC
#define CLOCKS_PER_SEC 1000000L
#endif
