/* Tests kcache_get and kcache_put. */
#include "lib/base/size.h"
#include "tests/support/compile.h"
#include "tests/support/farm.h"
#include "tests/support/process.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/wait.h>

#define LONG_LEASE 3600000
#define JOB(...)                                                                                   \
    (&(kcache_job){sizeof(kcache_job), "tiny", "1", .input = "key", .input_size = 3, __VA_ARGS__})

/* Returns "missed" for a miss. */
static const char *value_get(const kcache_job *job)
{
    kcache_artifact *artifact;
    kcache_status status = kcache_get(NULL, job, &artifact, NULL);
    if (status == KCACHE_ERROR_NOT_CACHED)
        return "missed";
    ck_assert_int_eq(status, KCACHE_OK);
    const char *value =
        FORMAT("%s", (const char *)kcache_artifact_output(artifact, KCACHE_VALUE, NULL));
    kcache_artifact_free(artifact);
    return value;
}

static void value_put(const char *value)
{
    kcache_error *error;
    call_expect(KCACHE_OK,
                kcache_put(NULL, JOB(.made_in_ms = 2000), value, value ? strlen(value) : 0, &error),
                &error);
}

/* Starts a process that asks with a lease, and writes what it got to `path`. It never puts or ends.
 */
static pid_t getter_start(const char *path, uint64_t lease)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    file_write(FORMAT("%s.new", path), value_get(JOB(.lease_ms = lease)));
    rename(FORMAT("%s.new", path), path);
    for (;;)
        pause();
}

static const char *getter_result(const char *path)
{
    AWAIT(file_exists(path));
    return (const char *)file_read(path).data;
}

static void getter_kill(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void getter_await_waiting(const char *path, int waiters)
{
    AWAIT(number_field(status_now(), "waiting") == waiters);
    ck_assert(!file_exists(path));
}

TEST_ROWS(second_put_replaces_the_first, 2)
{
    setenv("KCACHE_PUBLISH", row ? "1" : "0", true);
    ck_assert_str_eq(value_get(JOB()), "missed");
    for (int i = 0; i < 3; i++) {
        const char *value = (const char *[]){"first", "second", ""}[i];
        value_put(value);
        ck_assert_str_eq(value_get(JOB()), value);
        ck_assert_str_eq(value_get(JOB()), value);
    }
    ck_assert_str_eq(value_get(JOB(.name = "other")), "missed");
    ck_assert_int_eq(counted("entries"), 1);
    ck_assert_int_eq(counted("hits"), 6);
    ck_assert_int_eq(counted("misses"), 2);
    ck_assert_double_eq(json_number_value(json_object_get(stats_now(), "saved_seconds")), 12);
    KCACHE(0, "verify");
}

TEST_ROWS(value_is_served_from_a_seed_and_from_the_remote, 2)
{
    kcache_client *client;
    kcache_client_options options = {.size = sizeof options, .remote = row ? "remote" : NULL};
    SHELL("mkdir remote");
    ck_assert_int_eq(kcache_client_new(&options, &client, NULL), KCACHE_OK);
    ck_assert_int_eq(kcache_put(client, JOB(), "made", 4, NULL), KCACHE_OK);
    kcache_client_free(client);
    KCACHE(0, "export", "--all", "--strip=source", "b.kcache");
    machine_switch("cache-b");
    setenv(row ? "KCACHE_REMOTE" : "KCACHE_SEEDS", row ? "remote" : "b.kcache", true);
    setenv("KCACHE_CACHED_ONLY", "1", true);
    ck_assert_str_eq(value_get(JOB()), "made");
    KCACHE(0, "stop");
}

TEST_ROWS(put_ends_the_lease_and_so_does_giving_up, 2)
{
    ck_assert_str_eq(value_get(JOB(.lease_ms = LONG_LEASE)), "missed");
    ck_assert_str_eq(value_get(JOB(.lease_ms = LONG_LEASE)), "missed");
    pid_t getters[] = {getter_start("a", LONG_LEASE), getter_start("b", LONG_LEASE),
                       getter_start("c", 0)};
    ck_assert_str_eq(getter_result("c"), "missed");
    getter_await_waiting("a", 2);
    value_put(row ? "made" : NULL);
    ck_assert_str_eq(getter_result("a"), row ? "made" : "missed");
    ck_assert_str_eq(getter_result("b"), row ? "made" : "missed");
    for (size_t i = 0; i < COUNT_OF(getters); i++)
        getter_kill(getters[i]);
}

/* The second request makes the client ask for a handover, which the stalled writer cannot give. */
TEST(lease_outlives_a_handover_that_does_not_come)
{
    daemon_start(WORDS("kcached"));
    setenv("KCACHE_SOCKET", FORMAT("%s/socket", getenv("KCACHE_DIR")), true);
    sqlite3 *store;
    sqlite3_open(FORMAT("%s/store.db", getenv("KCACHE_DIR")), &store);
    sqlite3_busy_timeout(store, 60000);
    ck_assert_str_eq(value_get(JOB(.name = "other")), "missed");
    ck_assert_int_eq(sqlite3_exec(store, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    ck_assert_str_eq(value_get(JOB(.lease_ms = LONG_LEASE)), "missed");
    sqlite3_close(store);

    pid_t getter = getter_start("a", LONG_LEASE);
    AWAIT(file_exists("a") || number_field(status_now(), "waiting") == 1);
    value_put("made");
    ck_assert_str_eq(getter_result("a"), "made");
    getter_kill(getter);
}

TEST(lease_of_a_dead_holder_passes_to_one_waiter)
{
    pid_t holder = getter_start("holder", LONG_LEASE);
    getter_result("holder");
    pid_t first = getter_start("a", LONG_LEASE);
    getter_await_waiting("a", 1);
    pid_t leaver = getter_start("b", LONG_LEASE);
    pid_t last = getter_start("c", LONG_LEASE);
    getter_await_waiting("c", 3);
    getter_kill(leaver);
    getter_await_waiting("c", 2);
    getter_kill(holder);
    ck_assert_str_eq(getter_result("a"), "missed");
    getter_await_waiting("c", 1);
    value_put("made");
    ck_assert_str_eq(getter_result("c"), "made");
    getter_kill(first);
    getter_kill(last);
}

TEST(lease_ends_with_its_holder_although_a_child_of_the_holder_lives)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    pid_t holder = fork();
    if (!holder) {
        value_get(JOB(.lease_ms = LONG_LEASE));
        close(ends[1]);
        char byte;
        _exit(fork() ? 0 : (int)read(ends[0], &byte, 1));
    }
    waitpid(holder, NULL, 0);
    ck_assert_str_eq(value_get(JOB(.lease_ms = LONG_LEASE)), "missed");
    close(ends[1]);
}

TEST(holder_that_never_puts_holds_nobody_past_its_lease)
{
    pid_t holder = getter_start("holder", 300);
    getter_result("holder");
    ck_assert_str_eq(value_get(JOB(.lease_ms = LONG_LEASE)), "missed");
    getter_kill(holder);
}

TEST(value_of_100_megabytes_comes_back_whole)
{
    size_t size = 100 * MIB;
    uint64_t *value = malloc(size);
    for (size_t i = 0; i < size / sizeof *value; i++)
        value[i] = i / 64;
    ck_assert_int_eq(kcache_put(NULL, JOB(), value, size, NULL), KCACHE_OK);
    KCACHE(0, "stop");
    kcache_artifact *artifact;
    struct bytes got;
    ck_assert_int_eq(kcache_get(NULL, JOB(), &artifact, NULL), KCACHE_OK);
    got.data = kcache_artifact_output(artifact, KCACHE_VALUE, &got.size);
    ck_assert(bytes_equal(got, bytes_of(value, size)));
    kcache_artifact_free(artifact);
    free(value);
}

TEST(without_a_daemon_a_get_misses_and_a_put_fails_but_a_bad_job_is_still_refused)
{
    kcache_artifact *artifact;
    kcache_error *error;
    setenv("KCACHE_SOCKET", "absent", true);
    ck_assert_str_eq(value_get(JOB(.lease_ms = LONG_LEASE)), "missed");
    assert_contains(call_expect(KCACHE_ERROR_IO, kcache_put(NULL, JOB(), "x", 1, &error), &error),
                    "was not stored");
    call_expect(KCACHE_ERROR_INVALID, kcache_get(NULL, JOB(.arch = "sm_x"), &artifact, &error),
                &error);
    call_expect(KCACHE_ERROR_LIMIT, kcache_put(NULL, JOB(), "x", 513 * MIB, &error), &error);
}
