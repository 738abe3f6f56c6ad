/* Takes the quoted lines of source out of a compiler's log. */
#pragma once

#include "lib/base/arena.h"

/* Returns the lines that are known to be a compiler's own messages. Every other line is dropped,
 * because it may be source. Sets `drops_more` if such a line is no part of a message's quote. */
const char *log_drop_quotes(struct arena *arena, const char *log, bool *drops_more);
