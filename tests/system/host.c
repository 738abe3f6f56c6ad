/* Tests that libkcache does no harm to its host program, and that the resource limits of another
 * program do not restrict it. */
#include "lib/base/sanitizer.h"
#include "tests/support/manual_client.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define NUMBERED(n) .source = "#define VALUE " #n "\n" PROBE

static kcache_client *client_with(kcache_client_options options)
{
    kcache_client *client;
    options.size = sizeof options;
    ck_assert_int_eq(kcache_client_new(&options, &client, NULL), KCACHE_OK);
    return client;
}

static kcache_status status_of(kcache_client *client, kcache_request request)
{
    kcache_artifact *artifact;
    request = request_complete(request);
    kcache_status status = kcache_compile(client, &request, &artifact, NULL);
    kcache_artifact_free(artifact);
    return status;
}

enum {
    THEN_COMPILES,
    THEN_FREES,
    THEN_FORKS,
    THEN_COUNT
};

TEST_ROWS(file_that_took_the_number_of_a_closed_connection_is_left_alone, THEN_COUNT)
{
    kcache_client *client = client_with((kcache_client_options){0});
    ck_assert_int_eq(status_of(client, (kcache_request){NUMBERED(1)}), KCACHE_OK);
    int fd = client->idle->channel.fd;
    ck_assert_int_eq(dup2(open("results", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), fd), fd);

    pid_t child = row == THEN_FORKS ? fork() : 0;
    if (child == 0) {
        bool compiled =
            row == THEN_FREES || status_of(client, (kcache_request){NUMBERED(2)}) == KCACHE_OK;
        kcache_client_free(client);
        bool wrote = compiled && write(fd, "kept", 4) == 4;
        if (row == THEN_FORKS)
            _exit(!wrote);
    } else {
        waitpid(child, NULL, 0);
        kcache_client_free(client);
    }
    ck_assert_str_eq((const char *)file_read("results").data, "kept");
}

enum {
    BY_THE_PROGRAM,
    BY_A_PRIVATE_CLIENT,
    BY_A_CHILD,
    STARTER_COUNT
};

TEST_ROWS(subreaper_that_waits_for_all_of_its_children_does_not_hang, STARTER_COUNT)
{
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    kcache_client *client = client_with(
        (kcache_client_options){.flags = row == BY_A_PRIVATE_CLIENT ? KCACHE_CLIENT_PRIVATE : 0});
    if (row == BY_A_CHILD)
        KCACHE(0, "ls");
    ck_assert_int_eq(status_of(client, (kcache_request){NUMBERED(1)}), KCACHE_OK);
    while (wait(NULL) > 0) {
    }
    ck_assert_int_eq(status_of(client, (kcache_request){NUMBERED(1)}), KCACHE_OK);
    kcache_client_free(client);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

TEST(subreaper_that_polls_for_the_end_of_its_children_does_not_wait_out_the_idle_timeout)
{
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    setenv("KCACHE_IDLE_TIMEOUT", "30s", true);
    COMPILE(COMPILED, NUMBERED(1));
    AWAIT(waitpid(-1, NULL, WNOHANG) < 0);
    assert_contains((const char *)file_read("cache/daemon.log").data, "the last child");
}

static int cancel_at_once(void *context)
{
    return ++*(int *)context == 1;
}

enum {
    FOR_A_FIFO,
    FOR_A_LINKS_FIFO,
    FOR_THE_GPU,
    WAIT_COUNT
};

TEST_ROWS(deadline_and_cancellation_end_a_wait_for_the_source_or_the_gpu, 2 * WAIT_COUNT)
{
    bool cancels = row % 2;
    int calls = 0;
    ck_assert_int_eq(mkfifo("k.cu", 0600), 0);
    setenv("LD_LIBRARY_PATH", in_build("tests/fake"), true);
    setenv("FAKE_SLOW_START", "1", true);
    kcache_client *client = client_with(
        (kcache_client_options){.cancelled = cancels ? cancel_at_once : NULL, .context = &calls});

    kcache_request request =
        request_complete(row / 2 == FOR_THE_GPU ? (kcache_request){NUMBERED(1), .arch = "native"}
                                                : (kcache_request){.path = "k.cu"});
    request.deadline_ms = cancels ? 0 : 50;
    kcache_link_options options = {sizeof options, "80", .deadline_ms = request.deadline_ms};
    kcache_artifact *artifacts[2];
    kcache_status status =
        row / 2 == FOR_A_LINKS_FIFO
            ? kcache_link(client, &request, 1, &options, artifacts, NULL)
            : kcache_compile_many(client, (kcache_request[]){request, request}, 2, artifacts, NULL);
    ck_assert_int_eq(status, cancels ? KCACHE_ERROR_CANCELLED : KCACHE_ERROR_TIMEOUT);
    kcache_client_free(client);
    unsetenv("FAKE_SLOW_START");
}

TEST(source_is_read_from_a_fifo_whose_writer_comes_late_and_pauses)
{
    ck_assert_int_eq(mkfifo("k.cu", 0600), 0);
    file_write("probe", PROBE);
    struct process writer = process_start(
        WORDS("sh", "-c", "sleep 0.2; { echo '#define VALUE 101'; sleep 0.2; cat probe; } >k.cu"));
    assert_value(COMPILE(COMPILED, .path = "k.cu"), 101);
    process_finish(writer);
}

#define FACTS                                                                                      \
    "grep -E 'cpu time|Max file size|stack|open' /proc/%d/limits; cut -d ' ' -f 19 "               \
    "/proc/%d/stat; grep Cpus_allowed: /proc/%d/status"

static const char *const restrictions[] = {"ulimit -t 1;",      "ulimit -f 64;", "ulimit -s 256;",
                                           "ulimit -n 40;",     "nice -n 19",    "ulimit -S -t 1;",
                                           "ulimit -S -s 256;", "taskset -c 0"};

TEST_ROWS(daemon_is_replaced_for_a_client_with_looser_resource_limits, COUNT_OF(restrictions))
{

    process_run(WORDS("bash", "-c", FORMAT("%s kcache ls", restrictions[row])));
    COMPILE(COMPILED, NUMBERED(1));
    COMPILE(HIT, NUMBERED(1));
    pid_t pid = daemon_pid();
    const char *daemons = SHELL(FORMAT(FACTS, pid, pid, pid)).out;
    assert_contains(KCACHE(0, "doctor").out, "ok       inherited");

    /* A client with tighter limits does not replace the daemon. */
    process_run(WORDS("bash", "-c", FORMAT("%s kcache ls", restrictions[row])));
    ck_assert_int_eq(daemon_pid(), pid);
    KCACHE(0, "stop");
    KCACHE(0, "ls");
    pid = daemon_pid();
    ck_assert_str_eq(daemons, SHELL(FORMAT(FACTS, pid, pid, pid)).out);
}

#if !SANITIZED /* A sanitizer needs far more address space. */
TEST(compile_that_fails_under_the_daemons_ulimit_runs_privately_and_is_cached)
{
    file_write("k.cu", "#define VALUE 1\n" PROBE);
    struct process daemon =
        daemon_start(WORDS("bash", "-c", "ulimit -v 100000; exec kcached --set hot_size=1M"));
    assert_contains(KCACHE(0, "doctor").out,
                    "warning  inherited   the daemon has ulimit -v 100000");
    COMPILE(COMPILED, .path = "k.cu", .label = "k");
    ck_assert_int_eq(counted("compiles"), 0);
    COMPILE(HIT, .path = "k.cu");
    KCACHE(0, "show", "@k");
    REFUSED(KCACHE_ERROR_COMPILE, .source = PROBE);
    ck_assert_int_eq(daemon_pid(), daemon.pid);
}
#endif

TEST(daemon_that_is_compiling_is_not_replaced)
{
    setenv("KCACHE_WORKERS", "2", true);
    file_write("k.cu", ENDLESS);
    struct process busy = process_start(WORDS("nice", "kcache", "compile", "k.cu", "-a", "80"));
    AWAIT(number_field(status_now(), "compiling") == 1);
    pid_t pid = daemon_pid();
    COMPILE(COMPILED, NUMBERED(1));
    ck_assert_int_eq(daemon_pid(), pid);
    kill(busy.pid, SIGKILL);
    process_finish(busy);
}
