#include "tests/support/process.h"
#include "lib/base/path.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

struct process process_start(const char *const *words)
{
    struct process process = {.out_fd = memfd_create("out", MFD_CLOEXEC),
                              .err_fd = memfd_create("err", MFD_CLOEXEC)};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, process.out_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, process.err_fd, STDERR_FILENO);

    /* A shell ignores SIGINT in its background jobs, and their children would inherit that. */
    posix_spawnattr_t attributes;
    sigset_t signals;
    sigfillset(&signals);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    int result =
        posix_spawnp(&process.pid, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    ck_assert_msg(result == 0, "cannot run %s", words[0]);
    return process;
}

static struct bytes stream_take(int fd)
{
    struct bytes content = file_read(FORMAT("/proc/self/fd/%d", fd));
    close(fd);
    return content;
}

struct process process_finish(struct process process)
{
    int status;
    ck_assert_int_eq(waitpid(process.pid, &status, 0), process.pid);
    process.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    struct bytes out = stream_take(process.out_fd);
    process.out = (const char *)out.data;
    process.out_size = out.size;
    process.err = (const char *)stream_take(process.err_fd).data;
    return process;
}

struct process process_run(const char *const *words)
{
    return process_finish(process_start(words));
}

struct process process_expect(int status, const char *const *words)
{
    struct process process = process_run(words);
    ck_assert_msg(process.status == status, "%s %s ended with %d, not %d:\n%.1000s%.2000s",
                  words[0], words[1], process.status, status, process.out, process.err);
    return process;
}

json_t *json_lines(const char *text)
{
    static json_t *kept;
    if (!kept)
        kept = json_array();
    json_t *lines = json_array();
    json_array_append_new(kept, lines);
    for (const char *line = text; *line; line += strcspn(line, "\n") + 1) {
        json_error_t error;
        json_t *object = json_loadb(line, strcspn(line, "\n"), 0, &error);
        ck_assert_msg(json_is_object(object), "%s, in: %.1000s", error.text, line);
        json_array_append_new(lines, object);
    }
    return lines;
}

json_t *json_only(const char *text)
{
    json_t *lines = json_lines(text);
    ck_assert_msg(json_array_size(lines) == 1, "not one object: %.1000s", text);
    return json_array_get(lines, 0);
}

const char *text_field(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    ck_assert_msg(text, "no text field '%s'", name);
    return text;
}

long long number_field(const json_t *object, const char *name)
{
    ck_assert_msg(json_is_integer(json_object_get(object, name)), "no number field '%s'", name);
    return json_integer_value(json_object_get(object, name));
}

const char *summary_total(struct process run)
{
    assert_contains(run.err, "kcache: total ");
    struct texts words = text_split(&scratch, strstr(run.err, "kcache: total "), " \n");
    return FORMAT("%s %s %s", words.items[2], words.items[3], words.items[4]);
}

json_t *stats_now(void)
{
    return json_only(KCACHE(0, "stats", "--json").out);
}

json_t *status_now(void)
{
    return json_only(KCACHE(0, "status", "--json").out);
}

struct process daemon_start(const char *const *words)
{
    struct process daemon = process_start(words);
    AWAIT(process_is_gone(daemon.pid) ||
          strstr(process_run(WORDS("kcache", "status", "--set=nvrtc=none")).out, "running, pid"));
    if (process_is_gone(daemon.pid))
        ck_abort_msg("%s", process_finish(daemon).err);
    return daemon;
}

pid_t daemon_pid(void)
{
    return (pid_t)number_field(status_now(), "pid");
}

pid_t only_worker(void)
{
    json_t *workers = json_object_get(status_now(), "workers");
    ck_assert_uint_eq(json_array_size(workers), 1);
    return (pid_t)json_integer_value(json_array_get(workers, 0));
}

size_t outcomes_count(const char *text, const char *outcome)
{
    const json_t *lines = json_lines(text);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(lines); i++)
        count += text_equal(text_field(json_array_get(lines, i), "outcome"), outcome);
    return count;
}

long long process_status_field(pid_t pid, const char *name)
{
    const char *line = strstr((const char *)file_read(FORMAT("/proc/%d/status", (int)pid)).data,
                              FORMAT("\n%s:", name));
    ck_assert_msg(line, "process %d has no %s", (int)pid, name);
    return strtoll(line + strlen(name) + 2, NULL, 10);
}

/* A zombie counts as gone. Only init can reap it, and a container's init may never do so. */
bool process_is_gone(pid_t pid)
{
    char line[512] = "";
    FILE *file = fopen(FORMAT("/proc/%d/stat", (int)pid), "re");
    bool read = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    return !read || strstr(line, ") Z ");
}
