#pragma once
#include "/<kcache>/stddef.h"

/* malloc, free and abs are built into NVRTC. These names come with glibc's header. */
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
