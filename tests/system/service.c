/* Tests the daemon as a service: under systemd, and through its Prometheus metrics. */
#include "lib/base/path.h"
#include "lib/base/sanitizer.h"
#include "tests/support/manual_client.h"
#include "tests/support/server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SMALL .source = "#define VALUE 1\n" PROBE

const char *tests_skip_reason(void)
{
    return path_search(&scratch, "systemd-socket-activate") && path_search(&scratch, "promtool")
               ? NULL
               : "they need systemd and promtool; scripts/test --all installs them";
}

static void notice_await(int fd, const char *expected)
{
    char notice[256] = "";
    while (!text_after(notice, expected)) {
        ssize_t size = recv(fd, notice, sizeof notice - 1, 0);
        ck_assert_int_gt(size, 0);
        notice[size] = '\0';
    }
}

TEST(daemon_is_activated_by_its_socket_and_reports_its_state_to_systemd)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", in_sandbox("notify"));
    int notices = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(notices, (struct sockaddr *)&address, sizeof address), 0);
    SHELL("mkdir cache");
    pid_t daemon = server_start(
        WORDS("systemd-socket-activate", "-l", in_sandbox("cache/socket"), "-E", "KCACHE_DIR", "-E",
              "KCACHE_CONFIG", "-E", "ASAN_OPTIONS", "-E",
              FORMAT("NOTIFY_SOCKET=%s", address.sun_path), "-E", "WATCHDOG_USEC=300000", "sh",
              "-c", "JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec kcached"));
    AWAIT(strstr(process_run(WORDS("cat", "server.log")).out, "Listening"));
    ck_assert(!file_exists("cache/store.db"));
    COMPILE(COMPILED, SMALL);
    COMPILE(HIT, SMALL);
    ck_assert_int_eq(daemon_pid(), daemon);
    notice_await(notices, "READY=1");
    notice_await(notices, "WATCHDOG=1");

    file_write("config", "max_size = tiny\n");
    kill(daemon, SIGHUP);
    notice_await(notices, "RELOADING=1");
    notice_await(notices, "READY=1");
    unlink("config");
    kill(daemon, SIGTERM);
    notice_await(notices, "STOPPING=1");
    AWAIT(process_is_gone(daemon));
    ck_assert(file_exists("cache/socket"));
    const char *log = (const char *)file_read("server.log").data;
    assert_contains(log, "\n<6>kcached " KCACHE_RELEASE " serves the socket from systemd");
    assert_contains(log, "\n<3>the settings stay as they were: max_size, on line 1");
}

TEST(metrics_pass_promtool_and_status_lists_what_is_under_way)
{
    setenv("KCACHE_WORKERS", "1", true);
    setenv("KCACHE_PUBLISH", "0", true); /* The daemon times only the hits that it serves. */
    COMPILE(COMPILED, SMALL);
    COMPILE(HIT, SMALL);
    for (int i = 0; i < 3; i++) {
        manual_submit(
            (kcache_request){.path = i < 2 ? "slow.cu" : "later\x1b.cu", .source = ENDLESS});
        AWAIT(number_field(status_now(), "waiting") == i + 1);
    }
    const char *metrics =
        SHELL("kcache stats --prometheus | tee m.prom; promtool check metrics <m.prom").out;
    const char *const lines[] = {"kcache_hits_total 1\n",
                                 "kcache_miss_causes_total{cause=\"new\"}",
                                 "kcache_running_compiles 1\n",
                                 "kcache_queued_compiles 1\n",
                                 "kcache_waiting_requests 3\n",
                                 "kcache_hit_duration_seconds_bucket{le=\"+Inf\"} 1\n",
                                 "kcache_compile_duration_seconds_count 1\n",
                                 "kcache_compile_duration_seconds_bucket{le=\"0.001\"} 0\n"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_contains(metrics, lines[i]);

    const json_t *first = json_array_get(json_object_get(status_now(), "compiles"), 0);
    ck_assert_str_eq(text_field(first, "name"), "slow.cu");
    ck_assert_int_eq(number_field(first, "waiters"), 2);
    ck_assert(json_real_value(json_object_get(first, "seconds")) > 0);
    assert_contains(KCACHE(0, "status").out, "1 waiting  sm_80   later\\x1b.cu");
#if !SANITIZED
    ck_assert_int_eq(process_status_field((pid_t)number_field(first, "worker"), "NoNewPrivs"), 1);
    ck_assert_int_eq(process_status_field((pid_t)number_field(first, "worker"), "Seccomp"), 2);
#endif
}
