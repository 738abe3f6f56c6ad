/* Makes text safe to print to a terminal or a log, and formats dates. Escaping is needed because a
 * user's names and paths may hold any byte. */
#pragma once

#include "lib/base/arena.h"

/* Replaces control characters, and bytes that are not valid UTF-8, with \xNN. */
const char *printable_line(struct arena *arena, const char *text);

/* Like printable_line, but keeps tabs and line ends. */
const char *printable_lines(struct arena *arena, const char *text);

/* Escapes only the bytes that are not valid UTF-8. This suits JSON, which has its own escapes for
 * control characters. */
const char *printable_utf8(struct arena *arena, const char *text);

struct date_text {
    char text[sizeof "1970-01-01T00:00:00Z"];
};

struct date_text printable_date(uint64_t microseconds);
struct date_text printable_now(void);
