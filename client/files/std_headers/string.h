#pragma once
#include "/<kcache>/stddef.h"

/* memcpy and memset, the two functions that device code has, are built into NVRTC. */
