/* The daemon's log, which goes to stderr. Each line starts with the date, or with its priority if
 * stderr is systemd's journal. Any thread may write a line. */
#pragma once

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. */
void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Redirects stderr to this file. The log empties the file whenever it has grown large. The caller
 * still closes `fd`. */
void log_take_file(int fd);
