#include "daemon/log.h"

#include "proto/printable.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void log_line(const char *format, ...)
{
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct arena arena = {0};
    fprintf(stderr, "%s kcached[%d]: %s\n", printable_now().text, (int)getpid(),
            printable_line(&arena, text));
    arena_release(&arena);
}
