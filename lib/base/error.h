/* An error is a status for programs and a sentence for people: what failed, on what, and what to
 * do. Functions that can fail return false and fill in the caller's struct error. */
#pragma once

#include <stdbool.h>

/* These numbers are sent on the wire, and match kcache_status in the public header. Add new values,
 * but never change an existing one. */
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

    /* The remaining statuses are instructions to the client library. An application never sees
     * them. */
    STATUS_RETRY = 100,       /* Send the request again. */
    STATUS_UNTRACKED = 101,   /* The compiler used a file that cannot be tracked. */
    STATUS_UNSUPPORTED = 102, /* The daemon does not know this message or one of its fields. */
    STATUS_BUSY = 103,        /* Resend once other requests on this connection are answered. */
    STATUS_HUNG = 104,        /* The daemon exists, but does not respond. */
    STATUS_UNTRUSTED = 105,   /* No trusted key has signed the entry as it is. */
};

struct error {
    enum status status;
    char text[1024];
};

void error_set(struct error *error, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Returns the C library's message for an errno value. Unlike strerror, this is thread-safe. */
const char *error_describe(int number);

/* Sets the error and evaluates to false, for `return FAIL(...)`. FAIL is a macro so that static
 * analysers can see the result. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
#define FAIL_MEMORY(error) FAIL(error, STATUS_MEMORY, "out of memory")
