#include "daemon/log.h"

#include "lib/base/printable.h"
#include "proto/limits.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_MAX_BYTES (32 * KIB)

static bool owns_file;

void log_take_file(int fd)
{
    owns_file = dup2(fd, STDERR_FILENO) >= 0;
}

static bool is_journal(struct arena *arena, const struct stat *stream)
{
    const char *journal = getenv("JOURNAL_STREAM");
    return journal && text_equal(journal, arena_format(arena, "%ju:%ju", (uintmax_t)stream->st_dev,
                                                       (uintmax_t)stream->st_ino));
}

void log_line(int priority, const char *format, ...)
{
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct stat stream;
    if (fstat(STDERR_FILENO, &stream) != 0 ||
        (owns_file && (size_t)stream.st_size > FILE_MAX_BYTES && ftruncate(STDERR_FILENO, 0) != 0))
        return;
    struct arena arena = {0};
    const char *line = printable_line(&arena, text);
    if (is_journal(&arena, &stream))
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "%s kcached[%d]: %s\n", printable_now().text, (int)getpid(), line);
    arena_release(&arena);
}
