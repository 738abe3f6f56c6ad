/* Parses sizes, durations, counts and switches as people write them: "10 GiB", "90s", "yes". */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

enum quantity_kind {
    QUANTITY_COUNT,
    QUANTITY_SIZE,     /* In bytes. */
    QUANTITY_DURATION, /* In milliseconds. */
    QUANTITY_SWITCH,   /* 1 or 0. */
};

/* `source` names the text in an error message, as in "KCACHE_MAX_SIZE". */
bool quantity_parse(struct arena *arena, enum quantity_kind kind, const char *source,
                    const char *text, uint64_t *amount, struct error *error);

/* Returns a copy of the text without leading or trailing white space. */
const char *text_trim(struct arena *arena, const char *text);
