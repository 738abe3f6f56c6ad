/* An error is a status for programs and a sentence for people: what failed, on what, and what to
 * do. Functions that can fail return false and fill in the caller's struct error. */
#pragma once

#include <stdbool.h>

/* These numbers travel on the wire and are kcache_status in the public header. Append only. */
enum status {
    STATUS_OK = 0,
    STATUS_INVALID = 1,
    STATUS_NOT_FOUND = 2,
    STATUS_NOT_CACHED = 3,
    STATUS_COMPILE = 4,
    STATUS_TOOLCHAIN = 5,
    STATUS_DRIVER = 6,
    STATUS_DAEMON = 7,
    STATUS_TIMEOUT = 8,
    STATUS_CRASHED = 9,
    STATUS_LIMIT = 10,
    STATUS_IO = 11,
    STATUS_MEMORY = 12,
    STATUS_CANCELLED = 13,

    /* Instructions to the client library. An application never sees them. */
    STATUS_RETRY = 100,       /* Send the request again. */
    STATUS_UNTRACKED = 101,   /* The compiler used a file that cannot be tracked. */
    STATUS_UNSUPPORTED = 102, /* The daemon does not know this message or one of its fields. */
    STATUS_BUSY = 103,        /* Send it again when others on this connection have been answered. */
    STATUS_HUNG = 104,        /* The daemon is there, but silent. */
};

struct error {
    enum status status;
    char text[1024];
};

void error_set(struct error *error, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The C library's sentence for an errno value. Unlike strerror, safe on any thread. */
const char *error_describe(int number);

/* For `return FAIL(...)`. A macro, so that analysers see the false. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
#define FAIL_MEMORY(error) FAIL(error, STATUS_MEMORY, "out of memory")
