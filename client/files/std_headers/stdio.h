#pragma once
#include "/<kcache>/stddef.h"

/* printf, the one function that device code has, is built into NVRTC. */
