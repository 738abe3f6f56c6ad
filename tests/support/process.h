/* Running programs, the kcache command above all, and reading what they print. */
#pragma once

#include "tests/support/test.h"

#include <jansson.h>

struct process {
    pid_t pid;
    int out_fd, err_fd;

    /* Once finished. */
    int status; /* 128 and the signal, if one ended it. */
    const char *out, *err;
    size_t out_size;
};

struct process process_start(const char *const *words);
struct process process_finish(struct process process);
struct process process_run(const char *const *words);

/* Fails the test unless the program ends with `status`. */
struct process process_expect(int status, const char *const *words);

#define KCACHE(status, ...) process_expect(status, WORDS("kcache", __VA_ARGS__))
#define SHELL(line) process_expect(0, WORDS("sh", "-ec", line))

/* The JSON objects in `text`, one a line. They live as long as the test. */
json_t *json_lines(const char *text);

/* The one object that a command prints. */
#define KCACHE_JSON(command, ...) json_only(KCACHE(0, command, "--json", __VA_ARGS__).out)
json_t *json_only(const char *text);

/* These fail the test if the field is missing, or of another type. */
const char *text_field(const json_t *object, const char *name);
long long number_field(const json_t *object, const char *name);

json_t *stats_now(void);
json_t *status_now(void);
#define counted(name) number_field(stats_now(), name)

/* Starts a daemon in the foreground with these words, and returns once `kcache status` finds it. */
struct process daemon_start(const char *const *words);
pid_t daemon_pid(void);
pid_t only_worker(void);

/* How many of the JSON lines in `text` have this outcome. */
size_t outcomes_count(const char *text, const char *outcome);

/* A line of /proc/PID/status, such as "VmRSS", as a number. */
long long process_figure(pid_t pid, const char *name);

bool process_is_gone(pid_t pid);
