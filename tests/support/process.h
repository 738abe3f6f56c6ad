/* Runs programs for tests, mostly the kcache command, and parses what they print. All results live
 * until the test ends. */
#pragma once

#include "tests/support/test.h"

#include <jansson.h>

struct process {
    pid_t pid;
    int out_fd, err_fd;

    /* process_finish sets the members below. */
    int status; /* The exit status, or 128 plus the signal that ended the process. */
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

/* Returns an array of the JSON objects in `text`, which has one on each line. */
json_t *json_lines(const char *text);

/* Runs a command with --json, and returns the single object that it prints. */
#define KCACHE_JSON(command, ...) json_only(KCACHE(0, command, "--json", __VA_ARGS__).out)
json_t *json_only(const char *text);

/* These fail the test if the field is missing, or of another type. */
const char *text_field(const json_t *object, const char *name);
long long number_field(const json_t *object, const char *name);

/* Returns the hits, the misses and the bypasses in the total of a summary, as in "1 0 0". */
const char *summary_total(struct process run);

json_t *stats_now(void);
json_t *status_now(void);
#define counted(name) number_field(stats_now(), name)

/* Runs the command line `words`, which must start a daemon in the foreground. Returns once `kcache
 * status` finds the daemon. */
struct process daemon_start(const char *const *words);
pid_t daemon_pid(void);
pid_t only_worker(void);

/* Counts the JSON lines in `text` that have this outcome. */
size_t outcomes_count(const char *text, const char *outcome);

/* Returns the number in a field of /proc/PID/status, such as "VmRSS". */
long long process_status_field(pid_t pid, const char *name);

bool process_is_gone(pid_t pid);
