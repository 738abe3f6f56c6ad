#include "daemon/remote/aws_credentials.h"

#include "daemon/remote/aws_role.h"
#include "lib/base/clock.h"
#include "lib/base/quantity.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMAND "the command in KCACHE_REMOTE_CREDENTIALS"
#define COMMAND_MILLISECONDS 30000
#define OUTPUT_MAX_BYTES (64 * KIB)
#define MARGIN_SECONDS 300

static struct {
    pthread_mutex_t lock;
    struct arena arena;
    struct credentials credentials; /* The id is NULL if there are none. */
    time_t renewal;                 /* When to fetch them again, or 0 for never. */
    unsigned generation;
} cached = {PTHREAD_MUTEX_INITIALIZER};

static bool output_read(int fd, uint64_t deadline, struct buffer *output)
{
    for (struct pollfd ready = {fd, POLLIN, 0}; output->size < OUTPUT_MAX_BYTES;) {
        if (poll(&ready, 1, milliseconds_until(deadline)) <= 0)
            return false;
        ssize_t got = read(fd, buffer_reserve(output, KIB), KIB);
        if (got <= 0)
            return got == 0;
        output->size += (size_t)got;
    }
    return false;
}

/* The command may contain a secret. So it reaches the shell through the environment, and its stderr
 * is discarded. */
static bool command_run(struct buffer *output, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, STATUS_IO, "cannot run " COMMAND ": %s", error_describe(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    char *arguments[] = {"sh", "-c", "eval \"$KCACHE_REMOTE_CREDENTIALS\"", NULL};
    pid_t pid;
    int result = posix_spawn(&pid, "/bin/sh", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    uint64_t deadline = deadline_after(COMMAND_MILLISECONDS);
    bool finished = result == 0 && output_read(ends[0], deadline, output);
    close(ends[0]);
    if (result != 0)
        return FAIL(error, STATUS_IO, "cannot run " COMMAND ": %s", error_describe(result));

    int status = 0;
    /* The command may close its output and still not exit. */
    while (finished && waitpid(pid, &status, WNOHANG) == 0) {
        finished = milliseconds_until(deadline) > 0;
        poll(NULL, 0, 1);
    }
    if (!finished) {
        kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
        return FAIL(error, STATUS_IO, COMMAND " took too long, or printed too much");
    }
    return status == 0 ||
           FAIL(error, STATUS_IO, COMMAND " failed with status %d; run it by hand to see why",
                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* Computes when to renew credentials that expire at an RFC 3339 time. Renewal is MARGIN_SECONDS
 * before the expiry, or halfway to the expiry if that is later. */
static bool renewal_read(const char *expiration, time_t *renewal)
{
    struct tm parts = {0};
    const char *rest = strptime(expiration, "%Y-%m-%dT%H:%M:%S", &parts);
    *renewal = 0;
    if (!rest)
        return !*expiration;
    rest += strspn(rest, ".0123456789");
    if (*rest && !strptime(rest, "%z", &parts))
        return false;
    long offset = parts.tm_gmtoff;
    time_t end = timegm(&parts) - offset;
    time_t half = (end - time(NULL)) / 2;
    *renewal = end - (half < MARGIN_SECONDS ? half : MARGIN_SECONDS);
    return true;
}

static bool command_ask(struct arena *arena, struct credentials *credentials,
                        const char **expiration, struct error *error)
{
    struct buffer output = {0};
    bool ran = command_run(&output, error);
    json_t *document =
        ran && output.size ? json_loadb((const char *)output.data, output.size, 0, NULL) : NULL;
    bool is_known = json_integer_value(json_object_get(document, "Version")) == 1;
    *credentials =
        credentials_of_json(arena, is_known ? document : NULL, "SessionToken", expiration);
    json_decref(document);
    buffer_release(&output);
    return ran;
}

static bool credentials_renew(bool by_command, struct error *error)
{
    struct credentials fresh;
    const char *expiration;
    arena_release(&cached.arena);
    cached.credentials = (struct credentials){0};
    if (!(by_command ? command_ask : role_assume)(&cached.arena, &fresh, &expiration, error))
        return false;
    if (!*fresh.id || !*fresh.secret || !renewal_read(expiration, &cached.renewal))
        return FAIL(
            error, STATUS_IO, "%s",
            by_command
                ? COMMAND
                " must print JSON with Version 1, AccessKeyId and SecretAccessKey, and may "
                "add SessionToken and an RFC 3339 Expiration"
                : "the answer for the job's role holds no AccessKeyId and SecretAccessKey, or "
                  "an Expiration that is no time");
    cached.credentials = fresh;
    cached.generation++;
    return true;
}

static const char *variable_of(struct arena *arena, const char *name)
{
    return text_trim(arena, getenv(name) ? getenv(name) : "");
}

bool credentials_get(const struct remote_config *remote, struct arena *arena, unsigned refused,
                     struct credentials *credentials, struct error *error)
{
    *credentials = (struct credentials){variable_of(arena, "AWS_ACCESS_KEY_ID"),
                                        variable_of(arena, "AWS_SECRET_ACCESS_KEY"),
                                        variable_of(arena, "AWS_SESSION_TOKEN")};
    if (!*remote->credentials && (*credentials->id || *credentials->secret || !role_is_named()))
        return !*credentials->id == !*credentials->secret ||
               FAIL(error, STATUS_IO,
                    "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");

    pthread_mutex_lock(&cached.lock);
    const struct credentials *held = &cached.credentials;
    bool is_fresh = held->id && cached.generation != refused &&
                    (!cached.renewal || time(NULL) < cached.renewal);
    bool known = is_fresh || credentials_renew(*remote->credentials, error);
    if (known)
        *credentials =
            (struct credentials){arena_text(arena, held->id), arena_text(arena, held->secret),
                                 arena_text(arena, held->token), cached.generation};
    pthread_mutex_unlock(&cached.lock);
    return known;
}
