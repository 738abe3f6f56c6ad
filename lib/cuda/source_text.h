/* Scans CUDA C++ and PTX source text. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/text.h"

/* Returns the text after any leading white space and comments. C and PTX comments are alike. */
static inline const char *comments_skip(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (text_after(text, "//")) {
            text += strcspn(text, "\n");
        } else if (text_after(text, "/*")) {
            const char *end = strstr(text + 2, "*/");
            text = end ? end + 2 : text + strlen(text);
        } else {
            return text;
        }
    }
}

/* Returns true if the text is PTX rather than C++. The caller removes any byte-order mark first. */
static inline bool text_is_ptx(const char *text)
{
    return text_after(comments_skip(text), ".version");
}

/* Returns the first of the words that the text has as a whole word outside its comments, or NULL.
 * `words` ends with NULL. The text need not end with a NUL. */
const char *source_mentions(struct bytes text, const char *const *words);

/* The macros whose values come from the clock. */
#define CLOCK_MACROS ((const char *const[]){"__DATE__", "__TIME__", "__TIMESTAMP__", NULL})

/* Returns a copy of the text, of the same size, in which CLOCK_MACROS have other names. */
struct bytes source_hide_clock(struct arena *arena, struct bytes text);
