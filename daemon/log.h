/* The daemon's log: one dated line on stderr. Any thread may write. */
#pragma once

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
