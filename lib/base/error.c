#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *error, enum status status, const char *format, ...)
{
    /* Format into a temporary buffer, so that a caller may quote the old text in the new text. */
    char text[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof text)
        memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
    memcpy(error->text, text, strlen(text) + 1);
    error->status = status;
}

const char *error_describe(int number)
{
    static _Thread_local char text[64];
    return strerror_r(number, text, sizeof text);
}
