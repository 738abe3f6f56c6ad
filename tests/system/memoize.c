/* Tests kcache_memoize, which caches a compiler that the caller runs. */
#include "lib/base/path.h"
#include "lib/base/sanitizer.h"
#include "proto/messages.h"
#include "tests/support/compile.h"

#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/wait.h>

static int calls;

static int outputs_make(kcache_outputs *outputs, void *context)
{
    calls++;
    kcache_outputs_add(outputs, "ir", context ? context : "text", context ? strlen(context) : 4);
    kcache_outputs_add(outputs, "cubin", "a\0b", 3);
    kcache_outputs_add(outputs, "empty", NULL, 0);
    return 0;
}

static kcache_job job_complete(kcache_job job)
{
    job.size = sizeof job;
    job.tool = job.tool ? job.tool : "tiny";
    job.make = job.make ? job.make : outputs_make;
    return job;
}

/* Returns the output "ir", and stores the outcome. */
static const char *job_run(kcache_job job, kcache_outcome *outcome)
{
    kcache_artifact *artifact;
    kcache_error *error;
    job = job_complete(job);
    call_expect(KCACHE_OK, kcache_memoize(NULL, &job, &artifact, &error), &error);
    *outcome = kcache_artifact_outcome(artifact);
    const char *text = arena_text(&scratch, kcache_artifact_output(artifact, "ir", NULL));
    kcache_artifact_free(artifact);
    return text;
}

static const char *job_expect(kcache_outcome expected, kcache_job job)
{
    kcache_outcome outcome;
    const char *text = job_run(job, &outcome);
    ck_assert_int_eq(outcome, expected);
    return text;
}

static const char *job_refused(kcache_status status, kcache_job job)
{
    kcache_artifact *artifact;
    kcache_error *error;
    job = job_complete(job);
    return call_expect(status, kcache_memoize(NULL, &job, &artifact, &error), &error);
}

#define MEMOIZE(outcome, ...) job_expect(outcome, (kcache_job){__VA_ARGS__})
#define INPUT(text) .input = (text), .input_size = sizeof(text) - 1

TEST(hit_gives_every_output_and_does_not_call_the_function)
{
    MEMOIZE(COMPILED, .name = "gemm", INPUT("source"));
    kcache_job job = job_complete((kcache_job){.name = "gemm", INPUT("source")});
    kcache_artifact *artifact;
    ck_assert_int_eq(kcache_memoize(NULL, &job, &artifact, NULL), KCACHE_OK);
    ck_assert_int_eq(calls, 1);

    size_t size;
    const void *cubin = kcache_artifact_output(artifact, "cubin", &size);
    ck_assert(bytes_equal(bytes_of(cubin, size + 1), bytes_of("a\0b", 4)));
    ck_assert_uint_eq((uintptr_t)cubin % alignof(max_align_t), 0);
    ck_assert_str_eq(kcache_artifact_output(artifact, "empty", NULL), "");
    ck_assert_ptr_null(kcache_artifact_output(artifact, "other", &size));
    ck_assert_str_eq(kcache_artifact_output_name(artifact, 2), "empty");
    ck_assert_ptr_null(kcache_artifact_output_name(artifact, 3));

    const char *key = kcache_artifact_key(artifact);
    ck_assert_str_eq(text_field(KCACHE_JSON("show", key), "name"), "gemm");
    ck_assert_str_eq(KCACHE(0, "get", key, "--emit", "IR").out, "text");
    ck_assert_str_eq(KCACHE(0, "get", key, "--emit", "source").out, "source");
    ck_assert_uint_eq(KCACHE(0, "get", key).out_size, 3);
    KCACHE(0, "get", key, "-o", "k.ir");
    ck_assert(bytes_equal(file_read("k.ir"), bytes_of_text("text")));
    assert_contains(KCACHE(1, "get", key, "--emit", "llir").err, "no such output");
    KCACHE(0, "verify");
    kcache_artifact_free(artifact);
}

TEST(every_part_of_the_key_counts_and_the_log_names_the_part)
{
    setenv("KCACHE_LOG", in_sandbox("log"), true);
    setenv("KCACHE_ANY_NVRTC", "1", true);
    const struct {
        kcache_job job;
        const char *reason;
    } changes[] = {
        {{.version = "1", INPUT("a")}, "[new: "},
        {{.version = "2", INPUT("a")}, "made by tiny 1, and this is tiny 2]"},
        {{.version = "2", INPUT("b")}, "[source: the source changed]"},
        {{.version = "2", INPUT("b"), OPTIONS("warps=8")}, "added warps=8]"},
        {{.version = "2", INPUT("b"), .arch = "90"}, "but not for sm_90]"},
        {{.version = "2", INPUT("b"), .name = "k"}, "is now 'k']"},
        {{.tool = "other", .version = "2", INPUT("b")}, "tool=other"},
        {{INPUT("a\0b")}, "compiled"},
        {{INPUT("a\0c")}, "[input: "},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        file_write("log", "");
        job_expect(COMPILED, changes[i].job);
        assert_contains((const char *)file_read("log").data, changes[i].reason);
    }
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        job_expect(HIT, changes[i].job);
}

/* Adds an output for each word of the context, and then fails if there is no context. */
static int names_add(kcache_outputs *outputs, void *context)
{
    struct texts names = text_split(&scratch, context ? context : "ir", " ");
    LIST_EACH (name, &names)
        kcache_outputs_add(outputs, *name, "x", 1);
    return !context;
}

TEST(failure_or_bad_output_is_an_error_and_stores_nothing)
{
    assert_contains(job_refused(KCACHE_ERROR_COMPILE, (kcache_job){.make = names_add}),
                    "tiny failed");
    static const char *const cases[][2] = {
        {"", "added none"}, {"ir IR", "two outputs are named 'IR'"}, {"ir a/b", "'a/b'"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(
            job_refused(KCACHE_ERROR_INVALID,
                        (kcache_job){.make = names_add, .context = (void *)cases[i][0]}),
            cases[i][1]);
    const char *many = "";
    for (int i = 0; i <= 256; i++)
        many = FORMAT("%s o%d", many, i);
    job_refused(KCACHE_ERROR_LIMIT, (kcache_job){.make = names_add, .context = (void *)many});

    assert_contains(job_refused(KCACHE_ERROR_INVALID, (kcache_job){.tool = "a b"}), "'a b'");
    assert_contains(job_refused(KCACHE_ERROR_INVALID, (kcache_job){.input_size = 1}), "input");
    assert_contains(job_refused(KCACHE_ERROR_INVALID, (kcache_job){.arch = "hopper"}), "hopper");
    job_refused(KCACHE_ERROR_LIMIT, (kcache_job){.version = FORMAT("%5000d", 1)});
    ck_assert_int_eq(calls, 0);
    ck_assert_int_eq(counted("entries"), 0);
}

TEST(cached_only_mode_stops_the_function)
{
    setenv("KCACHE_CACHED_ONLY", "1", true);
    job_refused(KCACHE_ERROR_NOT_CACHED, (kcache_job){0});
    ck_assert_int_eq(calls, 0);
}

TEST(function_runs_when_there_is_no_daemon_at_all)
{
    kcache_client *client;
    kcache_artifact *artifact;
    kcache_client_options options = {.size = sizeof options, .daemon = "/absent/kcached"};
    kcache_job job = job_complete((kcache_job){0});
    ck_assert_int_eq(kcache_client_new(&options, &client, NULL), KCACHE_OK);
    ck_assert_int_eq(kcache_memoize(client, &job, &artifact, NULL), KCACHE_OK);
    ck_assert_str_eq(kcache_artifact_output(artifact, "ir", NULL), "text");
    kcache_artifact_free(artifact);
    kcache_client_free(client);
}

static int daemon_kill_and_make(kcache_outputs *outputs, void *context)
{
    pid_t daemon = daemon_pid();
    kill(daemon, SIGKILL);
    AWAIT(process_is_gone(daemon));
    MEMOIZE(COMPILED, INPUT("inner"));
    return outputs_make(outputs, context);
}

TEST(function_may_call_kcache_and_runs_once_even_if_the_daemon_dies)
{
    MEMOIZE(COMPILED, .make = daemon_kill_and_make);
    ck_assert_int_eq(calls, 2);
    MEMOIZE(HIT, .make = daemon_kill_and_make);
}

static int make_when_released(kcache_outputs *outputs, void *context)
{
    file_write("started", "");
    AWAIT(file_exists("released"));
    return outputs_make(outputs, context);
}

static pid_t job_fork(kcache_job job, const char *result)
{
    pid_t child = fork();
    if (!child) {
        kcache_outcome outcome;
        file_write(result, job_run(job, &outcome));
        _exit(0);
    }
    return child;
}

static long long flight_field(const char *name)
{
    return number_field(json_array_get(json_object_get(status_now(), "compiles"), 0), name);
}

/* In row 0 the holder is busy for longer than a lease lasts. In the others it stops or dies. */
TEST_ROWS(waiter_gets_the_holders_outputs_unless_the_holder_stops_or_dies, 3)
{
    pid_t holder = job_fork((kcache_job){.make = make_when_released, .context = "holder"}, "first");
    AWAIT(file_exists("started"));
    pid_t waiter = job_fork((kcache_job){.context = "waiter"}, "second");
    AWAIT(flight_field("waiters") == 2);
    if (row) {
        kill(holder, row == 1 ? SIGSTOP : SIGKILL);
    } else {
        uint64_t past_expiry = deadline_after(LEASE_EXPIRE_MILLISECONDS * 3 / 2);
        AWAIT(!milliseconds_until(past_expiry));
        file_write("released", "");
    }
    waitpid(waiter, NULL, 0);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    ck_assert_str_eq((const char *)file_read("second").data, row ? "waiter" : "holder");
}

static int same_job_ask(kcache_outputs *outputs, void *context)
{
    pid_t child = *(bool *)context ? fork() : 0;
    if (!child)
        MEMOIZE(COMPILED, INPUT("same"));
    if (!child && *(bool *)context)
        _exit(0);
    int status = 0;
    ck_assert(!child || (waitpid(child, &status, 0) == child && !status));
    return outputs_make(outputs, NULL);
}

/* A sanitizer's allocator may be locked in the child of a process that has several threads. */
TEST_ROWS(function_or_its_forked_child_may_ask_for_the_same_job, SANITIZED ? 1 : 2)
{
    MEMOIZE(COMPILED, INPUT("same"), .make = same_job_ask, .context = &(bool){row});
    MEMOIZE(HIT, INPUT("same"));
}

static void *same_job_memoize(void *unused)
{
    MEMOIZE(COMPILED, INPUT("same"));
    return unused;
}

static int helper_thread_ask(kcache_outputs *outputs, void *context)
{
    pthread_t helper;
    ck_assert_int_eq(pthread_create(&helper, NULL, same_job_memoize, NULL), 0);
    ck_assert_int_eq(pthread_join(helper, NULL), 0);
    return outputs_make(outputs, context);
}

TEST(function_may_wait_for_a_thread_that_asks_for_the_same_job)
{
    kcache_outcome outcome;
    ck_assert_str_eq(job_run((kcache_job){INPUT("same"), .make = helper_thread_ask}, &outcome),
                     "text");
    ck_assert_int_eq(calls, 2);
}
