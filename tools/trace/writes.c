/* Replaces the C library's functions that write to an open file. Several of NVIDIA's tools ignore a
 * full disk, and exit with 0 after they have cut a file short. */
#include "tools/trace/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/uio.h>

static void failure_note(int cause)
{
    if (recorder_log())
        recorder_log()->write_error = cause;
}

static void errno_check(long result)
{
    if (result < 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO))
        failure_note(errno);
}

/* A write to a regular file stops short only for want of room. */
static ssize_t write_check(int fd, ssize_t written, size_t size)
{
    struct stat status;
    errno_check(written);
    if (written >= 0 && (size_t)written < size &&
        recorder_stat(fd, "", &status, AT_EMPTY_PATH) == 0 && S_ISREG(status.st_mode))
        failure_note(ENOSPC);
    return written;
}

REPLACE(ssize_t, write, int fd, const void *data, size_t size)
{
    return write_check(fd, NEXT(write)(fd, data, size), size);
}

REPLACE(ssize_t, pwrite64, int fd, const void *data, size_t size, off_t offset)
{
    return write_check(fd, NEXT(pwrite64)(fd, data, size, offset), size);
}

REPLACE(ssize_t, pwrite, int fd, const void *data, size_t size, off_t offset)
{
    return our_pwrite64(fd, data, size, offset);
}

REPLACE(ssize_t, writev, int fd, const struct iovec *parts, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    return write_check(fd, NEXT(writev)(fd, parts, count), size);
}

/* A network file system may report a failed write only now. */
REPLACE(int, close, int fd)
{
    int result = NEXT(close)(fd);
    errno_check(result);
    return result;
}

/* A stream's own writes cannot be replaced, but the stream remembers a failure. */
REPLACE(int, fclose, FILE *stream)
{
    if (__fwritable(stream) && ferror(stream))
        failure_note(ENOSPC);
    int result = NEXT(fclose)(stream);
    errno_check(result);
    return result;
}

__attribute__((destructor)) static void open_streams_check(void)
{
    if (recorder_log())
        errno_check(fflush(NULL));
}
