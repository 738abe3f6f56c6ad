/* Scanning CUDA C++ and PTX source text. */
#pragma once

#include "lib/base/text.h"

/* Past white space and comments, as C and PTX have them. */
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

/* Whether text, from after any byte-order mark, is PTX rather than C++. */
static inline bool text_is_ptx(const char *text)
{
    return text_after(comments_skip(text), ".version");
}
