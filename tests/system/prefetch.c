/* Tests kcache_prefetch, which compiles on a background thread. */
#include "tests/support/compile.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIANTS 6

static kcache_error *error;

/* The requests are overwritten as soon as the call returns. */
static void variants_prefetch(kcache_client *client)
{
    char sources[VARIANTS][128];
    kcache_request requests[VARIANTS];
    for (int i = 0; i < VARIANTS; i++) {
        snprintf(sources[i], sizeof sources[i], "#define VALUE %d\n" PROBE, 100 + i);
        requests[i] = request_complete((kcache_request){.source = sources[i], .label = "unset"});
    }
    call_expect(KCACHE_OK, kcache_prefetch(client, requests, VARIANTS, &error), &error);
    explicit_bzero(sources, sizeof sources);
    explicit_bzero(requests, sizeof requests);
}

static void variants_check(void)
{
    for (int i = 0; i < VARIANTS; i++)
        assert_value(
            compile_any((kcache_request){.source = FORMAT("#define VALUE %d\n" PROBE, 100 + i)}),
            100 + i);
}

static void count_await(const char *command, const char *text)
{
    while (!strstr(KCACHE(0, command, "--json").out, text))
        usleep(10000);
}

TEST(prefetch_compiles_with_no_later_call_and_sets_no_label)
{
    variants_prefetch(NULL);
    count_await("stats", "\"compiles\": 6");
    COMPILE(HIT, .source = "#define VALUE 100\n" PROBE);
    KCACHE(3, "get", "@unset", "-a", "80");
}

TEST(compile_straight_after_a_prefetch_shares_its_work)
{
    variants_prefetch(NULL);
    variants_check();
    assert_contains(KCACHE(0, "stats", "--json").out, "\"compiles\": 6");
}

TEST(prefetch_returns_at_once_and_freeing_the_client_stops_it)
{
    kcache_client *client;
    kcache_request request = request_complete((kcache_request){.source = ENDLESS});
    call_expect(KCACHE_OK, kcache_client_new(NULL, &client, &error), &error);
    call_expect(KCACHE_OK, kcache_prefetch(client, &request, 1, &error), &error);
    count_await("status", "\"compiling\": 1");
    kcache_client_free(client);
    count_await("status", "\"compiling\": 0");
}

TEST(compile_that_is_waited_for_goes_ahead_of_a_prefetch)
{
    setenv("KCACHE_WORKERS", "1", true);
    file_write("k.cu", ENDLESS);
    struct process blocker = process_start(WORDS("kcache", "compile", "k.cu", "-a", "86"));
    count_await("status", "\"compiling\": 1");

    kcache_client *client;
    kcache_request request = request_complete((kcache_request){.source = ENDLESS});
    call_expect(KCACHE_OK, kcache_client_new(NULL, &client, &error), &error);
    call_expect(KCACHE_OK, kcache_prefetch(client, &request, 1, &error), &error);
    count_await("status", "\"compiling\": 2");
    file_write("wanted.cu", "#define VALUE 101\n" PROBE);
    struct process wanted = process_start(WORDS("kcache", "compile", "wanted.cu", "-a", "80"));
    count_await("status", "\"compiling\": 3");

    kill(blocker.pid, SIGKILL);
    process_finish(blocker);
    ck_assert_int_eq(process_finish(wanted).status, 0);
    assert_contains(KCACHE(0, "status", "--json").out, "\"compiling\": 1");
    kcache_client_free(client);
}

#ifndef __SANITIZE_THREAD__ /* ThreadSanitizer does not support fork in a threaded process. */
TEST(child_of_fork_compiles_and_frees_the_client_while_its_parent_prefetches)
{
    kcache_client *client;
    call_expect(KCACHE_OK, kcache_client_new(NULL, &client, &error), &error);
    variants_prefetch(client);
    count_await("stats", "\"misses\": 6");
    pid_t child = fork();
    if (!child) {
        variants_check();
        kcache_client_free(client);
        _exit(0);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    kcache_client_free(client);
}
#endif

TEST(bad_request_is_refused_at_once_and_a_compile_error_waits_for_the_compile)
{
    kcache_request request = request_complete((kcache_request){.source = "bad", .option_count = 1});
    assert_contains(
        call_expect(KCACHE_ERROR_INVALID, kcache_prefetch(NULL, &request, 1, &error), &error),
        "NULL");
    request.option_count = 0;
    call_expect(KCACHE_OK, kcache_prefetch(NULL, &request, 1, &error), &error);
    REFUSED(KCACHE_ERROR_COMPILE, .source = "bad");
}
