/* Tests many processes, threads and compiles at once. This is the suite that runs under TSan. */
#include "tests/support/manual_client.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#define HEADED "#include \"v.h\"\n" PROBE

static void await_waiting(long long count)
{
    AWAIT(number_field(status_now(), "waiting") == count);
}

static struct process compile_start(const char *path)
{
    return process_start(WORDS("kcache", "compile", path, "-a", "sm_80", "--emit", "ptx"));
}

TEST(sixty_four_cold_processes_make_one_daemon_and_one_compile)
{
    file_write("k.cu", HEADED);
    file_write("v.h", "#define VALUE 101\n");
    struct process processes[64];
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        processes[i] = compile_start("k.cu");
    for (size_t i = 0; i < COUNT_OF(processes); i++) {
        struct process done = process_finish(processes[i]);
        ck_assert_str_eq(done.err, "");
        assert_contains(done.out, ", 101;");
    }
    json_t *stats = stats_now();
    ck_assert_int_eq(number_field(stats, "compiles"), 1);
    ck_assert_int_eq(number_field(stats, "hits") + number_field(stats, "joined"), 63);
    ck_assert_str_eq(SHELL("grep -c serves cache/daemon.log").out, "1\n");
}

TEST(clients_with_the_same_source_and_different_headers_each_get_their_own_code)
{
    const char *const projects[] = {"a", "b", "c", "d"};
    const char *const values[] = {"101", "202", "101", "oops"};
    for (size_t i = 0; i < COUNT_OF(projects); i++) {
        file_write(FORMAT("%s/k.cu", projects[i]), HEADED);
        file_write(FORMAT("%s/v.h", projects[i]), FORMAT("#define VALUE %s\n", values[i]));
    }
    struct manual_client *first = manual_submit((kcache_request){.path = "a/k.cu"});
    manual_hold_at(first, "v.h");
    struct process others[] = {compile_start("b/k.cu"), compile_start("c/k.cu"),
                               compile_start("d/k.cu")};
    await_waiting(4);
    ck_assert_int_eq(number_field(status_now(), "compiling"), 1);

    struct answer answer = manual_finish(first);
    assert_contains(answer_ptx(&answer), ", 101;");
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct process done = process_finish(others[i]);
        assert_contains(done.status ? done.err : done.out, done.status ? "oops" : values[i + 1]);
        ck_assert_int_eq(done.status, i == 2);
    }
    ck_assert_int_eq(counted("compiles"), 2);
}

TEST(many_versions_of_a_header_do_not_queue_behind_each_other)
{
    for (int i = 0; i < 20; i++) {
        file_write(FORMAT("d%d/k.cu", i), HEADED);
        file_write(FORMAT("d%d/v.h", i), FORMAT("#define VALUE %d\n", i % 10));
    }
    SHELL("kcache compile -a 80 d*/k.cu");
    ck_assert_int_eq(counted("compiles"), 10);
    ck_assert_int_le(counted("joined"), 19 + 9);
}

TEST(failure_of_a_shared_compile_is_checked_against_each_clients_files)
{
    file_write("a/k.cu", HEADED);
    file_write("b/k.cu", HEADED);
    file_write("b/v.h", "#define VALUE 202\n");
    struct manual_client *first = manual_submit((kcache_request){.path = "a/k.cu"});
    manual_hold_at(first, "v.h");
    struct process second = compile_start("b/k.cu");
    await_waiting(2);
    ck_assert_uint_eq(manual_finish(first).failure.status, STATUS_COMPILE);
    second = process_finish(second);
    assert_contains(second.out, ", 202;");
}

TEST_ROWS(compile_restarts_with_another_client_if_the_leader_leaves_or_stalls, 2)
{
    file_write("k.cu", HEADED);
    file_write("v.h", "#define VALUE 101\n");
    struct manual_client *first = manual_submit((kcache_request){.path = "k.cu"});
    manual_hold_at(first, "v.h");
    struct process second = compile_start("k.cu");
    if (row == 0) {
        await_waiting(2);
        manual_disconnect(first);
    }
    second = process_finish(second);
    assert_contains(second.out, ", 101;");
    if (row == 1)
        ck_assert_uint_eq(manual_finish(first).failure.status, STATUS_RETRY);
}

TEST(stalled_client_holds_a_worker_only_once)
{
    setenv("KCACHE_WORKERS", "1", true);
    file_write("v.h", "#define VALUE 101\n");
    struct manual_client *stalled = manual_submit((kcache_request){.source = HEADED});
    manual_hold_at(stalled, "v.h");
    struct channel *channel = &stalled->connection->channel;
    struct error error;
    stalled->plan.submission.query.arch = "sm_86";
    channel_send(channel, MESSAGE_SUBMIT, 1, &stalled->plan.submission);
    ck_assert(channel_flush(channel, -1, &error));

    struct frame frame;
    ck_assert_int_eq(channel_receive(channel, -1, &frame, &error), CHANNEL_FRAME);
    ck_assert(frame.type == MESSAGE_FAILURE && frame.id == 1);
    ck_assert_uint_eq(manual_finish(stalled).failure.status, STATUS_RETRY);
}

TEST(misses_compile_in_parallel)
{
    setenv("KCACHE_WORKERS", "2", true);
    file_write("k.cu", ENDLESS);
    struct process batch = process_start(WORDS("kcache", "compile", "k.cu", "-a", "80,86,90"));
    AWAIT(number_field(status_now(), "compiling") == 3);
    AWAIT(json_array_size(json_object_get(status_now(), "workers")) == 2);
    kill(batch.pid, SIGKILL);
    ck_assert_int_eq(process_finish(batch).status, 128 + SIGKILL);
    AWAIT(number_field(status_now(), "compiling") == 0);
}

TEST(worker_crash_fails_only_its_own_request)
{
    setenv("KCACHE_WORKERS", "2", true);
    file_write("v.h", "#define VALUE 101\n");
    struct manual_client *doomed = manual_submit((kcache_request){.source = HEADED});
    manual_hold_at(doomed, "v.h");
    pid_t worker = only_worker();
    struct manual_client *other =
        manual_submit((kcache_request){.source = HEADED, .arch = "sm_90"});
    manual_hold_at(other, "v.h");

    kill(worker, SIGSEGV);
    struct failure failure = manual_finish(doomed).failure;
    ck_assert_uint_eq(failure.status, STATUS_CRASHED);
    assert_contains(failure.text, "crashed (Segmentation fault)");
    ck_assert_uint_eq(manual_finish(other).outcome, OUTCOME_COMPILED);
    COMPILE(COMPILED, .source = HEADED);
}

TEST(killed_worker_is_replaced_and_the_request_succeeds)
{
    file_write("v.h", "#define VALUE 101\n");
    struct manual_client *manual = manual_submit((kcache_request){.source = HEADED});
    manual_hold_at(manual, "v.h");
    kill(only_worker(), SIGKILL);
    ck_assert_uint_eq(manual_finish(manual).outcome, OUTCOME_COMPILED);
}

/* The replacement worker starts by asking for a.h, while the client still owes its reply for
 * b.h. */
TEST_ROWS(reply_to_a_lost_worker_is_not_taken_for_another_file, 2)
{
    setenv("KCACHE_WORKERS", "2", true);
    file_write("a.h", "#define VALUE 101\n");
    file_write("b.h", "#ifndef VALUE\n#define VALUE 102\n#endif\n");
    kcache_request request = {.source = "#include \"a.h\"\n#include \"b.h\"\n" PROBE};
    struct manual_client *manual = manual_submit(request);
    manual_hold_at(manual, "b.h");
    pid_t worker = only_worker();
    kill(worker, row ? SIGSTOP : SIGKILL);
    AWAIT(process_is_gone(worker));
    COMPILE(COMPILED, .source = PROBE, OPTIONS("-DVALUE=1")); /* Lets a new worker start. */

    struct answer answer = manual_finish(manual);
    assert_contains(answer_ptx(&answer), ", 101;");
    assert_value(COMPILE(HIT, .source = request.source), 101);
}

TEST(timeout_fails_only_its_own_request)
{
    kcache_request requests[] = {
        request_complete((kcache_request){.source = ENDLESS, .timeout_ms = 300}),
        request_complete((kcache_request){.source = PROBE, OPTIONS("-DVALUE=101")}),
    };
    kcache_artifact *artifacts[2];
    kcache_error *errors[2];
    kcache_status status = kcache_compile_many(NULL, requests, 2, artifacts, errors);
    assert_contains(call_expect(KCACHE_ERROR_TIMEOUT, status, &errors[0]),
                    "raise KCACHE_COMPILE_TIMEOUT");
    assert_value(artifacts[1], 101);
    kcache_artifact_free(artifacts[1]);
}

TEST(timeout_does_not_fail_waiting_requests_that_have_other_headers)
{
    const char *const folders[] = {"endless", "fine", "endless"};
    file_write("endless/v.h", ENDLESS);
    file_write("fine/v.h", "#define VALUE 101\n");
    struct manual_client *manuals[COUNT_OF(folders)];
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = FORMAT("%s/k.cu", folders[i]);
        file_write(path, HEADED);
        manuals[i] = manual_submit((kcache_request){.path = path, .timeout_ms = 3000});
        await_waiting((long long)i + 1);
    }
    ck_assert_int_eq(number_field(status_now(), "compiling"), 1);
    ck_assert_uint_eq(manual_finish(manuals[0]).failure.status, STATUS_TIMEOUT);

    /* The other two requests now compile at once, so neither waits for the other's timeout. */
    ck_assert_int_eq(number_field(status_now(), "compiling"), 2);
    struct answer answer = manual_finish(manuals[1]);
    assert_contains(answer_ptx(&answer), ", 101;");
}

TEST(requests_with_different_timeouts_share_a_compile)
{
    file_write("v.h", "#define VALUE 101\n");
    struct manual_client *first =
        manual_submit((kcache_request){.source = HEADED, .timeout_ms = 600000});
    manual_hold_at(first, "v.h");
    struct manual_client *second =
        manual_submit((kcache_request){.source = HEADED, .timeout_ms = 300000});
    await_waiting(2);
    ck_assert_uint_eq(manual_finish(first).outcome, OUTCOME_COMPILED);
    ck_assert_uint_eq(manual_finish(second).outcome, OUTCOME_JOINED);
}

TEST_ROWS(request_does_not_wait_under_a_longer_timeout_than_its_own, 2)
{
    setenv("KCACHE_WORKERS", "2", true);
    setenv("KCACHE_COMPILE_TIMEOUT", "60s", true);
    struct manual_client *long_timeout = manual_submit((kcache_request){.source = ENDLESS});
    await_waiting(1);
    struct manual_client *short_timeout =
        manual_submit((kcache_request){.source = ENDLESS, .timeout_ms = 1000});
    await_waiting(2);
    if (row)
        manual_disconnect(long_timeout);
    struct failure failure = manual_finish(short_timeout).failure;
    assert_contains(failure.text, "stopped after 1 s");
    ck_assert_int_eq(number_field(status_now(), "compiling"), !row);
}

/* Compiles a few kernels over and over, and counts the answers that are wrong. */
static void *compiles_repeat(void *wrong)
{
    for (int i = 0; i < 40; i++) {
        char option[32];
        char expected[32];
        snprintf(option, sizeof option, "-DVALUE=%d", 100 + i % 4);
        snprintf(expected, sizeof expected, ", %d;", 100 + i % 4);
        kcache_request request =
            request_complete((kcache_request){.source = PROBE, OPTIONS(option)});
        kcache_artifact *artifact;
        *(int *)wrong += kcache_compile(NULL, &request, &artifact, NULL) != KCACHE_OK ||
                         !strstr(kcache_artifact_ptx(artifact, NULL), expected);
        kcache_artifact_free(artifact);
    }
    return NULL;
}

TEST(threads_share_one_client)
{
    pthread_t threads[8];
    int wrong[COUNT_OF(threads)] = {0};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, compiles_repeat, &wrong[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(wrong[i], 0);
    }
    ck_assert_int_eq(counted("compiles"), 4);
}

TEST(both_sides_of_a_fork_use_the_client)
{
    COMPILE(COMPILED, .source = PROBE, OPTIONS("-DVALUE=100"));
    int wrong = 0;
    pid_t child = fork();
    compiles_repeat(&wrong);
    if (child == 0)
        _exit(wrong);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(wrong == 0 && status == 0);
    ck_assert_int_eq(counted("compiles"), 4);
}

TEST(application_gets_no_child_and_no_signal)
{
    sigset_t watched;
    sigset_t pending;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &watched, NULL);

    COMPILE(COMPILED, .source = PROBE, OPTIONS("-DVALUE=1"));
    struct error error;
    struct daemon_status state;
    ck_assert(connection_call(client_resolve(NULL, &error), ROUTE_RUNNING, MESSAGE_STATUS, NULL,
                              &scratch, MESSAGE_DAEMON_STATUS, &state, &error));
    kill((pid_t)state.pid, SIGKILL);
    AWAIT(process_is_gone((pid_t)state.pid));
    COMPILE(HIT, .source = PROBE, OPTIONS("-DVALUE=1"));

    sigpending(&pending);
    ck_assert(!sigismember(&pending, SIGCHLD) && !sigismember(&pending, SIGPIPE));
    ck_assert(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}
