/* Users' text, made safe for a terminal or a log: names and paths may hold any byte. */
#pragma once

#include "lib/base/arena.h"

/* Control characters, and bytes that are not UTF-8, become \xNN. */
const char *printable_line(struct arena *arena, const char *text);

/* The same, but tabs and line ends stay. */
const char *printable_lines(struct arena *arena, const char *text);

/* Only what is not UTF-8 changes: for JSON, which has its own escapes for the rest. */
const char *printable_utf8(struct arena *arena, const char *text);

struct date_text {
    char text[sizeof "1970-01-01T00:00:00Z"];
};

struct date_text printable_date(uint64_t microseconds);
struct date_text printable_now(void);
