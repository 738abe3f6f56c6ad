/* Writes the client's log, which KCACHE_LOG turns on. A log that cannot be written fails no
 * request. Any thread may call these functions. */
#pragma once

#include "lib/config/settings.h"

void log_note(const struct settings *settings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The outcome of one request. A member that is NULL or empty is shown as "-". */
struct log_outcome {
    const char *outcome, *title, *arch, *key;
    struct pairs notes; /* Each is shown as "[name: value]". */
};

void log_outcome(const struct settings *settings, const struct log_outcome *line);
