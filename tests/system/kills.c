/* Tests processes that are killed or stopped, deadlines, and the cap on a compile's memory. */
#include "tests/support/manual_client.h"

#include <signal.h>
#include <stdlib.h>

#define HEADED .source = "#include \"v.h\"\n" PROBE
#define NUMBERED(n) .source = "#define VALUE " #n "\n" PROBE

static pid_t worker_await(void)
{
    const json_t *worker;
    AWAIT(json_is_integer(
        worker = json_object_get(json_array_get(json_object_get(status_now(), "compiles"), 0),
                                 "worker")));
    return (pid_t)json_integer_value(worker);
}

TEST(others_get_their_kernel_when_the_process_that_began_the_compile_is_killed)
{
    file_write("v.h", "#define VALUE 101\n");
    file_write("k.cu", "#include \"v.h\"\n" PROBE);
    counted("hits");
    pid_t first = fork();
    if (first == 0) {
        manual_hold_at(manual_submit((kcache_request){.path = "k.cu"}), "v.h");
        pause();
    }
    worker_await();
    struct process other =
        process_start(WORDS("kcache", "compile", "k.cu", "-a", "80", "--emit", "ptx"));
    AWAIT(number_field(status_now(), "waiting") == 2);
    kill(first, SIGKILL);
    assert_contains(process_finish(other).out, ", 101;");
}

TEST(worker_dies_with_its_daemon_and_acknowledged_entries_survive)
{
    COMPILE(COMPILED, NUMBERED(1), .label = "one");
    manual_submit((kcache_request){.source = ENDLESS});
    pid_t worker = worker_await();
    kill(daemon_pid(), SIGKILL);
    AWAIT(process_is_gone(worker));
    COMPILE(HIT, NUMBERED(1));
    KCACHE(0, "get", "@one");
    KCACHE(0, "verify");
}

TEST_ROWS(stopped_daemon_is_noticed_once_and_the_kernel_compiles_privately, 2)
{
    setenv("KCACHE_DAEMON_TIMEOUT", "1s", true);
    setenv("KCACHE_LOG", "log", true);
    if (row) /* The client already has an open connection. */
        COMPILE(COMPILED, NUMBERED(1));
    counted("hits");
    pid_t daemon = daemon_pid();
    kill(daemon, SIGSTOP);
    assert_value(COMPILE(COMPILED, NUMBERED(102)), 102);
    assert_value(COMPILE(COMPILED, NUMBERED(103)), 103);
    const char *log = (const char *)file_read("log").data;
    assert_contains(log, "[private fallback: kcached at");
    assert_contains(log, "found hung a moment ago");
    assert_contains(KCACHE(1, "doctor").out, "the private fallback is in use");
    assert_contains(KCACHE(0, "stop").err, "has been killed");
    AWAIT(process_is_gone(daemon));
}

TEST(stopped_worker_is_replaced)
{
    COMPILE(COMPILED, NUMBERED(1));
    kill(only_worker(), SIGSTOP);
    COMPILE(COMPILED, NUMBERED(2));
}

TEST(long_compile_is_not_taken_for_a_hang)
{
    setenv("KCACHE_DAEMON_TIMEOUT", "1s", true);
    setenv("KCACHE_LOG", "log", true);
    assert_contains(
        kcache_error_message(REFUSED(KCACHE_ERROR_TIMEOUT, .source = ENDLESS, .timeout_ms = 2500)),
        "KCACHE_COMPILE_TIMEOUT");
    assert_lacks((const char *)file_read("log").data, "private");
}

TEST(deadline_ends_its_own_request_and_a_compile_that_nobody_else_waits_for)
{
    setenv("KCACHE_WORKERS", "1", true);
    kcache_request requests[] = {
        request_complete((kcache_request){.source = ENDLESS, .deadline_ms = 600}),
        request_complete((kcache_request){NUMBERED(2), .deadline_ms = 1}),
        request_complete((kcache_request){NUMBERED(103)})};
    kcache_artifact *artifacts[COUNT_OF(requests)];
    kcache_error *errors[COUNT_OF(requests)];
    ck_assert_int_eq(kcache_compile_many(NULL, requests, COUNT_OF(requests), artifacts, errors),
                     KCACHE_ERROR_TIMEOUT);
    for (size_t i = 0; i < 2; i++)
        assert_contains(
            call_expect(KCACHE_ERROR_TIMEOUT, kcache_error_status(errors[i]), &errors[i]),
            "deadline");
    assert_value(artifacts[2], 103);
    kcache_artifact_free(artifacts[2]);
    ck_assert_int_eq(number_field(status_now(), "compiling"), 0);
}

TEST(deadline_holds_against_a_stopped_daemon)
{
    setenv("KCACHE_DAEMON_TIMEOUT", "1h", true);
    counted("hits");
    pid_t daemon = daemon_pid();
    kill(daemon, SIGSTOP);
    REFUSED(KCACHE_ERROR_TIMEOUT, NUMBERED(1), .deadline_ms = 100);
    kill(daemon, SIGCONT);
    COMPILE(COMPILED, NUMBERED(1));
}

TEST(compile_past_the_memory_cap_names_the_setting_and_later_compiles_work)
{
    file_write("hungry.cu", ENDLESS);
    assert_contains(
        KCACHE(1, "compile", "hungry.cu", "-a", "80", "--set", "compile_memory=150M").err,
        "stopped at 150 MiB of memory: raise KCACHE_COMPILE_MEMORY");
    COMPILE(COMPILED, NUMBERED(1));
}

TEST(memory_that_earlier_compiles_left_in_a_worker_fails_no_later_compile)
{
    file_write("k.cu", PROBE);
    KCACHE(0, "compile", "k.cu", "-a", "80", "-DVALUE=1");
    pid_t worker = only_worker();
    long long cap = process_status_field(worker, "RssAnon") + 48LL * 1024;
    SHELL("yes '// A worker keeps the headers that a source begins with.' | head -c 24M >big.h");
    file_write("k.cu", "#include \"big.h\"\n" PROBE);
    for (int i = 0; i < 4; i++)
        KCACHE(0, "compile", "k.cu", "-a", "80", "-DVALUE=1", FORMAT("-DANOTHER_%d", i));

    setenv("KCACHE_COMPILE_MEMORY", FORMAT("%lldK", cap), true);
    file_write("v.h", "#define VALUE 101\n");
    struct manual_client *manual = manual_submit((kcache_request){HEADED});
    manual_hold_at(manual, "v.h");
    AWAIT(process_is_gone(worker));
    struct answer answer = manual_finish(manual);
    assert_contains(answer_ptx(&answer), ", 101;");
}

TEST(worker_killed_three_times_gives_the_error_that_starts_a_private_daemon)
{
    file_write("v.h", "#define VALUE 101\n");
    struct manual_client *manual = manual_submit((kcache_request){HEADED});
    for (int kills = 0; kills < 3; kills++) {
        manual_hold_at(manual, "v.h");
        pid_t worker = worker_await();
        kill(worker, SIGKILL);
        AWAIT(process_is_gone(worker));
    }
    ck_assert_uint_eq(manual_finish(manual).failure.status, STATUS_DAEMON);
}

TEST_ROWS(pipe_or_device_in_an_include_hangs_nothing, 4)
{
    SHELL("mkfifo pipe.h");
    const char *source = row % 2 ? "#include \"/dev/zero\"\n" : "#include \"pipe.h\"\n";
    /* With --time the compile is uncached, so NVRTC reads the real disk. */
    const kcache_error *error = REFUSED(KCACHE_ERROR_COMPILE, .source = source,
                                        OPTIONS("-I.", row / 2 ? "--time=-" : "-w"));
    assert_contains(kcache_error_log(error), "open source file");
}
