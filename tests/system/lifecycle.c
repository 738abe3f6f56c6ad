/* Tests how the daemon starts and ends. */
#include "client/transport/connect.h"
#include "lib/base/socket.h"
#include "tests/support/manual_client.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SMALL .source = PROBE, OPTIONS("-DVALUE=1")

static bool is_running(void)
{
    return json_is_true(json_object_get(status_now(), "running"));
}

TEST(daemon_keeps_no_descriptor_folder_or_session_of_the_process_that_started_it)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    file_write("work/k.cu", "#define VALUE 1\n" PROBE);
    assert_contains(SHELL("cd work; kcache compile k.cu -a 80 2>&1 | cat").out, "compiled");

    close(ends[1]);
    char byte;
    ck_assert_int_eq(read(ends[0], &byte, 1), 0);
    pid_t pid = daemon_pid();
    ck_assert_str_eq(path_resolve(&scratch, FORMAT("/proc/%d/cwd", pid)), "/");
    ck_assert_int_ne(getsid(pid), getsid(0));
}

TEST(cache_folder_may_have_a_longer_path_than_a_socket_address_holds)
{
    const char *folder = in_sandbox(FORMAT("%0200d/%0200d", 1, 2));
    setenv("KCACHE_DIR", folder, true);
    COMPILE(COMPILED, SMALL);
    COMPILE(HIT, SMALL);
    ck_assert_str_eq(text_field(status_now(), "dir"), folder);
    KCACHE(0, "stop");
}

TEST(socket_and_lock_of_a_killed_daemon_are_no_obstacle)
{
    COMPILE(COMPILED, SMALL);
    pid_t worker = only_worker();
    pid_t pid = daemon_pid();
    kill(pid, SIGKILL);
    AWAIT(process_is_gone(pid) && process_is_gone(worker));
    ck_assert(file_exists("cache/socket") && file_exists("cache/lock") && !is_running());
    COMPILE(HIT, SMALL);
}

TEST(request_survives_the_death_of_its_daemon)
{
    file_write("k.cu", "#include \"v.h\"\n" PROBE);
    file_write("v.h", "#define VALUE 101\n");
    manual_hold_at(manual_submit((kcache_request){.path = "k.cu"}), "v.h");
    struct process waiter = process_start(WORDS("kcache", "compile", "k.cu", "-a", "80", "--json"));
    AWAIT(number_field(status_now(), "waiting") == 2);
    kill(daemon_pid(), SIGKILL);
    ck_assert_str_eq(text_field(json_only(process_finish(waiter).out), "outcome"), "compiled");
    COMPILE(HIT, .path = "k.cu");
}

TEST(daemon_started_on_demand_exits_when_idle)
{
    setenv("KCACHE_IDLE_TIMEOUT", "200ms", true);
    COMPILE(COMPILED, SMALL);
    AWAIT(!file_exists("cache/socket"));
    assert_contains((const char *)file_read("cache/daemon.log").data, "stopping: idle");
    COMPILE(HIT, SMALL);
}

TEST_ROWS(daemon_exits_when_its_folder_is_deleted_or_moved, 2)
{
    COMPILE(COMPILED, SMALL);
    pid_t pid = daemon_pid();
    SHELL(row ? "mv cache aside" : "rm -rf cache");
    AWAIT(process_is_gone(pid));
    COMPILE(COMPILED, SMALL);
}

TEST(daemon_started_by_hand_logs_to_stderr_and_stops_on_sigterm)
{
    struct process daemon = process_start(WORDS("kcached"));
    AWAIT(is_running());
    ck_assert_int_eq(daemon_pid(), daemon.pid);
    assert_contains(process_expect(1, WORDS("kcached")).err, "another kcached is using");
    COMPILE(COMPILED, SMALL);
    COMPILE(HIT, SMALL);
    manual_submit((kcache_request){.source = ENDLESS});
    AWAIT(number_field(status_now(), "compiling") == 1);

    kill(daemon.pid, SIGTERM);
    daemon = process_finish(daemon);
    ck_assert_int_eq(daemon.status, 0);
    assert_contains(daemon.err, "stopping: got SIGTERM");
    ck_assert(!file_exists("cache/socket") && !file_exists("cache/store.db-wal"));
    ck_assert_int_eq(counted("hits"), 1);
}

TEST(named_socket_is_used_and_no_daemon_is_started)
{
    setenv("KCACHE_SOCKET", in_sandbox("named"), true);
    assert_contains(KCACHE(1, "ls").err, "unset KCACHE_SOCKET");
    ck_assert(!file_exists("cache"));

    struct process daemon = process_start(WORDS("kcached"));
    AWAIT(is_running());
    setenv("KCACHE_DIR", in_sandbox("unused"), true);
    COMPILE(COMPILED, SMALL);
    ck_assert_int_eq(counted("entries"), 1);
    KCACHE(0, "stop");
    ck_assert_int_eq(process_finish(daemon).status, 0);
    ck_assert(!file_exists("unused"));
}

TEST(kernel_compiles_privately_when_no_daemon_can_start)
{
    file_write("cache", "a file, where the folder should be");
    file_write("k.cu", "#define VALUE 1\n" PROBE);
    struct process run = KCACHE(0, "compile", "k.cu", "-a", "80");
    assert_contains(run.err, "was not cached");
    assert_contains(run.err, "set KCACHE_DIR");
}

TEST(private_client_leaves_no_trace)
{
    kcache_client *client;
    kcache_client_options options = {
        .size = sizeof options, .flags = KCACHE_CLIENT_PRIVATE, .daemon = in_build("bin/kcached")};
    ck_assert_int_eq(kcache_client_new(&options, &client, NULL), KCACHE_OK);
    kcache_request request = request_complete((kcache_request){SMALL});
    for (int warm = 0; warm < 2; warm++) {
        kcache_artifact *artifact;
        ck_assert_int_eq(kcache_compile(client, &request, &artifact, NULL), KCACHE_OK);
        ck_assert_int_eq(kcache_artifact_outcome(artifact), warm ? HIT : COMPILED);
        kcache_artifact_free(artifact);
    }
    kcache_client_free(client);
    ck_assert(!file_exists("cache"));
}

TEST(folder_and_socket_are_private)
{
    umask(0);
    COMPILE(COMPILED, SMALL);
    const char *const paths[] = {"cache", "cache/socket", "cache/store.db"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        ck_assert(stat(paths[i], &status) == 0 && (status.st_mode & 077) == 0);
    }
}

TEST(garbage_closes_the_connection_but_an_unknown_message_only_gets_an_error)
{
    COMPILE(COMPILED, SMALL);
    struct channel channel;
    struct frame frame;
    struct error error;
    channel_init(&channel, socket_connect_to("cache/socket"));
    buffer_append_text(&channel.output, "GET / HTTP/1.1\r\n\r\n");
    ck_assert_int_eq(channel_receive(&channel, -1, &frame, &error), CHANNEL_LOST);
    channel_release(&channel);

    union message reply;
    channel_init(&channel, socket_connect_to("cache/socket"));
    channel_send(&channel, MESSAGE_HELLO, 0, &(struct hello){KCACHE_RELEASE_NUMBER + 5});
    frame_append(&channel.output, &(struct frame){.type = 999});
    channel_send(&channel, MESSAGE_STATUS, 0, NULL);
    ck_assert(startup_await(&channel, WAIT_FOREVER, "kcached", &scratch, MESSAGE_WELCOME, &reply,
                            &error));
    ck_assert_uint_eq(reply.as_WELCOME.version, KCACHE_RELEASE_NUMBER);
    ck_assert(
        !startup_await(&channel, WAIT_FOREVER, "kcached", &scratch, MESSAGE_DONE, &reply, &error));
    ck_assert_int_eq(error.status, STATUS_UNSUPPORTED);
    ck_assert(startup_await(&channel, WAIT_FOREVER, "kcached", &scratch, MESSAGE_DAEMON_STATUS,
                            &reply, &error));
    channel_release(&channel);
}
