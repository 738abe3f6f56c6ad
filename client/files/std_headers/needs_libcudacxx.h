#pragma once

/* The worker answers this error by compiling again with libcudacxx.h. */
#ifndef __KCACHE_LIBCUDACXX
#error "this header needs libcu++, which only kcached 1.1 and later can supply"
#endif
