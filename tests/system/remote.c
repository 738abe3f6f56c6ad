/* Tests the remote tier with a folder as the remote, and with HTTP servers that misbehave.
 * servers.c tests real servers. */
#include "client/client.h"
#include "lib/base/sanitizer.h"
#include "tests/support/farm.h"
#include "tests/support/server.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

static void remote_fill(int base, const char *machine)
{
    setenv("KCACHE_REMOTE", "remote", true);
    project_write(base);
    ck_assert_str_eq(project_outcome(base), "compiled");
    machine_switch(machine); /* Stopping waits for the upload. */
}

TEST(machine_with_no_toolkit_serves_all_from_a_shared_folder)
{
    SHELL("mkdir -m 2770 remote");
    setenv("KCACHE_REMOTE", "remote", true);
    second_machine_check("remote");
    ck_assert_str_eq(SHELL("find remote -type f ! -perm 660 -o -type d ! -perm 2770").out, "");
}

TEST(remote_entry_is_checked_against_the_headers_and_kept)
{
    remote_fill(100, "b");
    remote_fill(200, "c");
    ck_assert_int_eq(counted("hits"), 0);
    project_write(100);
    ck_assert_str_eq(project_outcome(100), "remote");
    ck_assert_str_eq(project_outcome(100), "hit");
    project_write(200);
    ck_assert_str_eq(project_outcome(200), "hit"); /* Fetched first as the newest, and kept. */
    ck_assert_int_eq(counted("hits"), 3);
    ck_assert_int_eq(counted("misses") + counted("uploads"), 0);
    KCACHE(3, "get", "@k-1");
}

TEST(entry_that_a_race_dropped_from_the_index_is_back_after_one_compile)
{
    remote_fill(100, "b");
    /* Simulates a second machine that read the index before the first machine wrote it. */
    SHELL("rm -r remote/v1/index");
    remote_fill(200, "c");
    remote_fill(100, "d");
    ck_assert_str_eq(project_outcome(100), "remote");
    project_write(200);
    ck_assert_str_eq(project_outcome(200), "remote");
}

static const char *const damage_commands[] = {
    "rm -r remote/v1/entry",
    "for f in remote/v1/entry/*/*; do truncate -s -1 $f; done",
    "for f in remote/v1/index/*/*; do echo '<html>' >$f; done",
    "for f in remote/v1/entry/*/*; do cp remote/v1/index/*/* $f; done",
    "for f in remote/v1/index/*/*; do rm $f; mkfifo $f; done",
};

TEST_ROWS(object_that_expired_or_is_garbage_costs_a_compile_which_replaces_it,
          COUNT_OF(damage_commands))
{
    remote_fill(100, "b");
    SHELL(damage_commands[row]);
    remote_fill(100, "c");
    ck_assert_str_eq(project_outcome(100), "remote");
}

TEST(prewarm_uploads_what_was_cached_already_unless_the_remote_is_read_only)
{
    project_write(100);
    setenv("KCACHE_REMOTE", "remote", true);
    KCACHE(0, "prewarm", "project/m.yaml", "--set", "remote_read_only=1");
    KCACHE(0, "compile", PROJECT_COMPILE, "-DOTHER", "--set", "remote_read_only=1");
    KCACHE(0, "stop");
    ck_assert(!file_exists("remote"));
    KCACHE(0, "prewarm", "project/m.yaml");
    ck_assert_str_eq(SHELL("find remote/v1/entry -type f | wc -l").out, "6\n");

    machine_switch("b");
    assert_contains(KCACHE(0, "compile", "project/k.cu", "-Iproject/include", "-DN=2", "-a", "89",
                           "--cached-only")
                        .out,
                    "remote");
}

TEST(stripped_seed_does_not_replace_a_remote_entry_and_a_missing_folder_is_reported)
{
    project_write(100);
    KCACHE(0, "prewarm", "project/m.yaml", "--set=remote=remote", "--strip=source", "-o", "b");
    const char *before = SHELL("cat remote/v1/entry/*/* | cksum").out;
    machine_switch("b-cache");
    KCACHE(0, "prewarm", "project/m.yaml", "--set=remote=remote", "--set=seeds=b");
    ck_assert_str_eq(SHELL("cat remote/v1/entry/*/* | cksum").out, before);
    assert_contains(KCACHE(1, "doctor", "--set=remote=typo", "--set=remote_read_only=1").out,
                    "typo: No such file");
    KCACHE(0, "stop");
}

TEST(prewarm_reports_uploads_that_failed_and_tries_again_when_rerun)
{
    project_write(100);
    file_write("remote", "a file, where the folder should be");
    setenv("KCACHE_REMOTE", "remote", true);
    const char *err = KCACHE(1, "prewarm", "project/m.yaml").err;
    assert_contains(err, "6 entries could not be uploaded");
    assert_contains(err, "Not a directory");
    unlink("remote");
    KCACHE(0, "prewarm", "project/m.yaml");
    ck_assert_int_eq(counted("uploads"), PROJECT_VARIANTS);
}

static struct {
    int listener;
    const char *reply; /* The reply to every request. If NULL, the server never answers. */
    _Atomic int gets;
    _Atomic int failures; /* If not 0, only this many GETs get `reply`, and the rest get 404. */
} rogue;

static void *rogue_run(void *unused)
{
    for (int fd; (fd = accept4(rogue.listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        char request[4096];
        rogue.gets += read(fd, request, sizeof request) > 0 && request[0] == 'G';
        const char *reply = rogue.failures && rogue.gets > rogue.failures
                                ? "HTTP/1.0 404 Not Found\r\n\r\n"
                                : rogue.reply;
        if (reply) {
            send(fd, reply, strlen(reply), MSG_NOSIGNAL);
            close(fd);
        }
    }
    return unused;
}

static void rogue_start(const char *reply)
{
    int port;
    pthread_t thread;
    rogue.listener = port_listen(&port);
    rogue.reply = reply;
    ck_assert_int_eq(pthread_create(&thread, NULL, rogue_run, NULL), 0);
    pthread_detach(thread);
    setenv("KCACHE_REMOTE", FORMAT("http://127.0.0.1:%d/cache", port), true);
}

static const struct {
    const char *reply, *last_error;
    int gets;
} rogues[] = {
    {NULL, "", 3},
    {"", "cannot reach", 12},
    {"HTTP/1.0 503 Busy\r\n\r\n", "HTTP 503", 12},
    {"HTTP/1.0 429 Slow Down\r\nRetry-After: 3600\r\n\r\n", "HTTP 429", 3},
    {"HTTP/1.0 302 Found\r\nLocation: http://127.0.0.1:1/\r\n\r\n", "redirects are not followed",
     3},
};

TEST_ROWS(bad_remote_fails_three_fetches_and_is_then_left_alone, COUNT_OF(rogues))
{
    rogue_start(rogues[row].reply);
    setenv("KCACHE_REMOTE_READ_ONLY", "1", true);
    if (!rogues[row].reply)
        setenv("KCACHE_REMOTE_TIMEOUT", "1s", true);
    for (int i = 0; i < 6; i++)
        assert_value(COMPILE(COMPILED, .source = FORMAT("#define VALUE %d\n" PROBE, 100 + i)),
                     100 + i);
    ck_assert_int_eq(rogue.gets, rogues[row].gets);
    ck_assert_int_eq(counted("remote_errors"), 3);
    assert_contains(text_field(status_now(), "remote_trouble"), rogues[row].last_error);
    assert_contains(KCACHE(1, "doctor").out, "error    remote");
}

TEST(reply_that_is_not_an_object_is_reported_and_pauses_nothing)
{
    rogue_start("HTTP/1.0 200 OK\r\n\r\n<html>Please log in</html>");
    setenv("KCACHE_REMOTE_READ_ONLY", "1", true);
    for (int i = 0; i < 6; i++)
        COMPILE(COMPILED, .source = FORMAT("#define VALUE %d\n" PROBE, 100 + i));
    ck_assert_int_eq(rogue.gets, 6);
    ck_assert_int_eq(counted("remote_errors"), 6);
    assert_contains(text_field(status_now(), "remote_trouble"), "is not kcache's");
    assert_contains(KCACHE(1, "doctor").out, "error    remote");
}

static const char *const transient_failures[] = {
    "", "HTTP/1.0 503 Busy\r\n\r\n", "HTTP/1.0 429 Slow Down\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\ncut"};

TEST_ROWS(get_that_meets_a_busy_server_or_a_dropped_connection_is_repeated,
          COUNT_OF(transient_failures))
{
    rogue.failures = 2;
    rogue_start(transient_failures[row]);
    setenv("KCACHE_REMOTE_READ_ONLY", "1", true);
    COMPILE(COMPILED, .source = "#define VALUE 1\n" PROBE);
    ck_assert_int_eq(rogue.gets, 3);
    ck_assert_int_eq(counted("remote_errors"), 0);
}

TEST(cached_only_request_tries_the_remote_during_a_back_off)
{
    remote_fill(100, "b");
    SHELL("mv remote away");
    setenv("KCACHE_REMOTE_READ_ONLY", "1", true);
    for (int i = 0; i < 4; i++)
        KCACHE(0, "compile", PROJECT_COMPILE, FORMAT("-DOTHER=%d", i));
    ck_assert_int_eq(counted("remote_errors"), 3);
    SHELL("mv away remote");
    assert_contains(KCACHE(0, "compile", PROJECT_COMPILE, "--cached-only").out, "remote");
}

TEST_ROWS(stop_and_sigterm_wait_a_limited_time_for_uploads, 2)
{
    project_write(100);
    struct process daemon = daemon_start(WORDS("kcached"));
    project_outcome(100);
    rogue_start(NULL);
    setenv("KCACHE_REMOTE_TIMEOUT", "1h", true);
    setenv("KCACHE_UPLOAD_WAIT", "200ms", true);
    file_write("project/m.yaml",
               "{archs: 80, kernels: [{source: k.cu, include: include, defines: {N: 1}}]}");
    struct process run = process_start(WORDS("kcache", "prewarm", "project/m.yaml"));
    AWAIT(rogue.gets);
    kill(run.pid, SIGKILL);
    process_finish(run);
#if !SANITIZED
    assert_contains(KCACHE(0, "exec", "true").err, "KCACHE_UPLOAD_WAIT ran out");
#endif

    if (row)
        kill(daemon.pid, SIGTERM);
    else
        KCACHE(0, "stop");
    daemon = process_finish(daemon);
    ck_assert_int_eq(daemon.status, 0);
    assert_contains(daemon.err, "1 uploads were not finished");
}

TEST(address_with_a_password_is_refused_without_quoting_it)
{
    setenv("KCACHE_REMOTE", "https://user:hunter2@127.0.0.1/cache", true);
    const char *err = KCACHE(1, "status").err;
    assert_contains(err, "KCACHE_REMOTE_TOKEN");
    assert_lacks(err, "hunter2");
    unsetenv("KCACHE_REMOTE");
}

#if !SANITIZED
TEST(exec_returns_only_when_its_uploads_have_finished)
{
    struct error error;
    const char *library = client_toolchain(client_resolve(NULL, &error), &error)->library;
    setenv("KCACHE_REMOTE", "remote", true);
    KCACHE(0, "exec", in_build("tests/caller"), library, "one", "k.cu", "#define VALUE 1\n" PROBE,
           "-arch=sm_80");
    ck_assert_str_eq(SHELL("find remote/v1/entry remote/v1/index -type f | wc -l").out, "2\n");
    KCACHE(7, "exec", "sh", "-c", "exit 7");
}

static const char *const shared_systems[] = {"NFS", "FUSE", "9p", "GFS2"};

TEST_ROWS(store_on_a_shared_file_system_moves_to_a_local_disk_and_the_folder_becomes_the_remote,
          COUNT_OF(shared_systems))
{
    const char *home = shared_systems[row];
    project_write(100);
    SHELL(FORMAT("mkdir %s", home));
    unsetenv("KCACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", in_sandbox(home), true);
    setenv("LD_PRELOAD", in_build("tests/libnetwork_home.so"), true);
    for (int host = 0; host < 2; host++) {
        ck_assert_str_eq(project_outcome(100), host ? "remote" : "compiled");
        const char *local = text_field(status_now(), "dir");
        assert_contains(
            KCACHE(0, "status").out,
            FORMAT("%s/.cache/kcache is on %s", home,
                   text_equal(home, "GFS2") ? "a file system of type 0x1161970" : home));
        ck_assert_str_eq(text_field(status_now(), "remote"),
                         in_sandbox(FORMAT("%s/.cache/kcache/remote", home)));
        ck_assert(file_exists(FORMAT("%s/store.db", local)));
        KCACHE(0, "stop");
        process_expect(0, WORDS("rm", "-r", local));
    }
    ck_assert_str_eq(SHELL(FORMAT("ls %s/.cache/kcache", home)).out, "remote\n");
}

TEST(store_that_is_already_on_fuse_stays_in_use)
{
    project_write(100);
    setenv("KCACHE_DIR", in_sandbox("FUSE"), true);
    ck_assert_str_eq(project_outcome(100), "compiled");
    KCACHE(0, "stop");
    setenv("LD_PRELOAD", in_build("tests/libnetwork_home.so"), true);
    ck_assert_str_eq(project_outcome(100), "hit");
    KCACHE(0, "stop");
}
#endif
