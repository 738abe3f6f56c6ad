/* Replaces the C library's functions by which a compiler learns the date, its process id and
 * whether it prints to a terminal. */
#include "tools/trace/recorder.h"

#include <fcntl.h>
#include <time.h>

/* gcc and clang ask for the local time only to expand __DATE__, __TIME__ or __TIMESTAMP__. They do
 * not ask if SOURCE_DATE_EPOCH gives the first two. */
static void clock_record(void)
{
    if (recorder_role() == PROCESS_PREPROCESSOR)
        recorder_add(TRACE_CLOCK, "", true);
}

REPLACE(struct tm *, localtime, const time_t *time)
{
    clock_record();
    return NEXT(localtime)(time);
}

REPLACE(struct tm *, localtime_r, const time_t *time, struct tm *parts)
{
    clock_record();
    return NEXT(localtime_r)(time, parts);
}

/* The process id keeps the internal names of one build's objects apart. Stored objects come from
 * many builds, and containers reuse the same few ids. */
REPLACE(pid_t, getpid, void)
{
    return recorder_role() == PROCESS_FRONT_END ? recorder_log()->name_id : NEXT(getpid)();
}

REPLACE(int, isatty, int fd)
{
    const struct trace_log *log = recorder_log();
    struct stat status;
    if (log && recorder_stat(fd, "", &status, AT_EMPTY_PATH) == 0 && status.st_ino &&
        !status.st_nlink &&
        (status.st_ino == log->terminals[0] || status.st_ino == log->terminals[1]))
        return true;
    return NEXT(isatty)(fd);
}
