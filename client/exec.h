/* The file name, environment variables and summary format that `kcache exec` shares with the hook
 * library that it preloads, and the bookkeeping of an intercepted compile. */
#pragma once

#include "client/artifact.h"
#include "client/client.h"

#define EXEC_HOOK_NAME "libkcache-hook.so"
/* The copy of the Python package that holds the adapters, relative to the hook's folder. */
#define EXEC_PYTHON_FOLDER "kcache/python"

/* A run inside another adds its tag and its summary file to the variables, after this separator. */
#define EXEC_RUN_SEPARATOR "\n"

#define EXEC_TAG_VARIABLE "KCACHE_EXEC_TAG"
#define EXEC_RELOCATABLE_VARIABLE "KCACHE_EXEC_RELOCATABLE"

/* This is set for all that a tool starts, because only the outermost tool is cached. */
#define EXEC_INSIDE_VARIABLE "KCACHE_EXEC_INSIDE"
/* `kcache why` sets this to its own path when nvcc is a script. The real nvcc then hands its
 * arguments back to that command. A second variable asks for JSON. */
#define EXEC_WHY_VARIABLE "KCACHE_EXEC_WHY"
#define EXEC_WHY_JSON_VARIABLE "KCACHE_EXEC_WHY_JSON"

/* This variable names the summary file, as INODE:PATH. The hook appends a line for each compile,
 * with a summary_letter, the entry's key, two numbers and the layer's name. For a hit, the numbers
 * are the artifact's `compile_microseconds` and `finished`. For a bypass, a tab and the reason
 * follow. For a compile, a tab and the kind of the miss follow. */
#define EXEC_SUMMARY_VARIABLE "KCACHE_EXEC_SUMMARY"

#define SUMMARY_KEY_START 2
#define SUMMARY_KEY_END (SUMMARY_KEY_START + 2 * sizeof(struct hash))

#define SUMMARY_NVRTC "NVRTC"

enum summary_letter {
    SUMMARY_HIT = 'h',
    SUMMARY_COMPILE = 'c',
    SUMMARY_FAILURE = 'f',
    SUMMARY_BYPASS = 'b',
};

/* These functions keep the books for one intercepted compile. They ignore every failure, so that
 * they cannot disturb the application. */
void summary_add(const char *compiler, enum summary_letter letter);

/* Tags the entry if the run has a tag, and adds the compile to the summary, with why it missed. */
void exec_note_served(kcache_client *client, const char *compiler, const kcache_artifact *artifact,
                      struct hash key, const struct pairs *reasons);

/* Logs and counts a compile that runs without the cache. `client` may be NULL. `compiler` is NULL
 * for a call that compiles nothing. */
void exec_note_bypass(kcache_client *client, const char *compiler, const char *title,
                      struct pair reason);

/* For a compile that has no client, because `cause` says that a setting is invalid. Prints the
 * cause, once in a process. Returns true if the user may have meant cached-only mode to stop the
 * compile. */
bool exec_must_refuse(const char *tool, const struct error *cause);
