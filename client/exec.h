/* The file name, environment variables and summary format that `kcache exec` shares with the hook
 * library that it preloads. */
#pragma once

#define EXEC_HOOK_NAME "libkcache-hook.so"

#define EXEC_TAG_VARIABLE "KCACHE_EXEC_TAG"
#define EXEC_RELOCATABLE_VARIABLE "KCACHE_EXEC_RELOCATABLE"

/* This variable names the summary file, as INODE:PATH. The hook appends a line for each compile,
 * with a summary_letter and the microseconds saved. */
#define EXEC_SUMMARY_VARIABLE "KCACHE_EXEC_SUMMARY"

enum summary_letter {
    SUMMARY_HIT = 'h',
    SUMMARY_COMPILE = 'c',
    SUMMARY_FAILURE = 'f',
    SUMMARY_BYPASS = 'b',
};
