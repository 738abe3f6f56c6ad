/* The daemon's log, on stderr: a dated line, or under systemd one with its priority. Any thread may
 * write. */
#pragma once

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. */
void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* From now on stderr is this file, which starts afresh whenever it has grown large. */
void log_take_file(int fd);
