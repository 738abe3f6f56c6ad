/* Defines SANITIZED, which is 1 in an ASan or TSan build. A sanitizer's runtime must be the first
 * library loaded, which rules out preloading the hook. The runtime also cannot report anything from
 * a sandboxed worker. */
#pragma once

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif
