/* What `kcache exec` and the hook that it preloads agree on. */
#pragma once

#define EXEC_HOOK_NAME "libkcache-hook.so"

#define EXEC_TAG_VARIABLE "KCACHE_EXEC_TAG"
#define EXEC_RELOCATABLE_VARIABLE "KCACHE_EXEC_RELOCATABLE"

/* Names, as INODE:PATH, a file that gets a line for each compile: a letter, and the microseconds
 * saved. */
#define EXEC_SUMMARY_VARIABLE "KCACHE_EXEC_SUMMARY"

enum summary_letter {
    SUMMARY_HIT = 'h',
    SUMMARY_COMPILE = 'c',
    SUMMARY_FAILURE = 'f',
    SUMMARY_BYPASS = 'b',
};
