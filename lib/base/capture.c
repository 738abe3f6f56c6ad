#include "lib/base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool program_run(const char *const *words, int output, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    int status = 0;
    int result = posix_spawn(&pid, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (result != 0)
        return FAIL(error, STATUS_IO, "cannot run %s: %s", words[0], error_describe(result));
    return (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0) ||
           FAIL(error, STATUS_TOOLCHAIN, "%s failed", words[0]);
}

static bool output_read(struct arena *arena, int fd, size_t limit, struct bytes *output,
                        struct error *error)
{
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    if (size > limit)
        return FAIL(error, STATUS_LIMIT, "a program printed more than the limit of %zu bytes",
                    limit);
    uint8_t *data = arena_new(arena, size + 1, 1);
    if (!data || pread(fd, data, size, 0) != (ssize_t)size)
        return FAIL_MEMORY(error);
    *output = bytes_of(data, size);
    return true;
}

bool program_capture(struct arena *arena, const char *const *words, size_t limit,
                     struct bytes *output, struct error *error)
{
    *output = bytes_of("", 0);
    int fd = memfd_create("output", MFD_CLOEXEC);
    if (fd < 0)
        return FAIL(error, STATUS_IO, "cannot run %s: %s", words[0], error_describe(errno));
    bool ran = program_run(words, fd, error);
    ran &= output_read(arena, fd, limit, output, error);
    close(fd);
    return ran;
}
