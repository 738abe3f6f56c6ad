/* Whether this is a build for ASan or TSan. Their runtimes must be the first library loaded, which
 * rules out preloading the hook, and can report nothing from a confined worker. */
#pragma once

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif
