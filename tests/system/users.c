/* Tests a system daemon that serves several users. Each user is a real uid with no passwd entry. */
#include "client/transport/handover.h"
#include "tests/support/farm.h"
#include "tests/support/manual_client.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#define DAEMON "64000"
#define FIRST "64001"
#define SECOND_USER "64002"
#define TRUSTED "64003"

#define BECOME(uid)                                                                                \
    "setpriv", "--reuid=" uid, "--regid=" uid, "--clear-groups", "env",                            \
        FORMAT("HOME=%s", in_sandbox(uid))
#define AS(uid, status, ...) process_expect(status, WORDS(BECOME(uid), "kcache", __VA_ARGS__))
#define OUTCOME(uid, ...)                                                                          \
    text_field(json_only(AS(uid, 0, "compile", "--json", __VA_ARGS__).out), "outcome")
#define COUNTED(uid, name) number_field(json_only(AS(uid, 0, "stats", "--json").out), name)

const char *tests_skip_reason(void)
{
    return geteuid() == 0 ? NULL : "they need root, to become other users";
}

/* Makes the users' home folders. Also copies the programs, because the build tree may be readable
 * only by root. */
static void users_prepare(void)
{
    SHELL(FORMAT("cp -r '%s' bin; mkdir -m 755 run; chown " DAEMON " run; chmod 777 .; chmod +t .;"
                 "for u in " DAEMON " " FIRST " " SECOND_USER " " TRUSTED
                 "; do mkdir -m 700 $u; chown $u $u; done",
                 in_build("bin")));
    setenv("PATH", FORMAT("%s:%s", in_sandbox("bin"), getenv("PATH")), true);
    unsetenv("KCACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", in_sandbox("root"), true);
    setenv("KCACHE_SYSTEM_SOCKET", in_sandbox("run/socket"), true);
    project_write(100);
}

static struct process system_start(const char *setting)
{
    users_prepare();
    setenv("KCACHE_DAEMON_USER", DAEMON, true);
    return daemon_start(WORDS(BECOME(DAEMON), "kcached", "--system", "--set",
                              "trusted_users=" TRUSTED, "--set", setting));
}

TEST(user_cannot_list_read_remove_or_affect_anothers_entries)
{
    pid_t daemon = system_start("workers=2").pid;
    const char *key = text_field(
        json_only(AS(FIRST, 0, "compile", PROJECT_COMPILE, "--label", "k", "--json").out), "key");
    ck_assert_int_eq(number_field(json_only(AS(SECOND_USER, 0, "status", "--json").out), "pid"),
                     daemon);
    ck_assert_str_eq(AS(SECOND_USER, 0, "ls").out, "");
    AS(SECOND_USER, 3, "get", key);
    AS(SECOND_USER, 3, "get", "@k", "-a", "80");
    AS(SECOND_USER, 3, "rm", key);
    AS(SECOND_USER, 3, "export", "--all", SECOND_USER "/b");
    assert_contains(AS(SECOND_USER, 0, "why", PROJECT_COMPILE).out, "new:");
    ck_assert_int_eq(COUNTED(SECOND_USER, "compiles"), 0);
    ck_assert_int_eq(number_field(json_only(AS(SECOND_USER, 0, "verify", "--json").out), "entries"),
                     0);

    project_write(200);
    ck_assert_str_eq(OUTCOME(SECOND_USER, PROJECT_COMPILE, "--label", "k"), "compiled");
    AS(SECOND_USER, 0, "gc", "--max-size", "0");
    AS(SECOND_USER, 0, "clear", "--all");
    assert_contains(AS(FIRST, 0, "get", "@k", "--emit", "ptx").out, ", 101;");
    ck_assert(!file_exists(FIRST "/.cache"));
    process_expect(1, WORDS(BECOME(FIRST), "cat", DAEMON "/.cache/kcache/store.db"));
    assert_contains(KCACHE(0, "stats", "--prometheus").out, "kcache_compiles_total 2\n");
    assert_contains(AS(FIRST, 0, "stats", "--prometheus").out, "kcache_compiles_total 1\n");
}

static bool answers_hold(int fd, uid_t user)
{
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    void *content = arena_new(&scratch, size, 1);
    return pread(fd, content, size, 0) > 0 &&
           bytes_hold(bytes_of(content, size), FORMAT("kernel_of_%u_", user));
}

/* Runs in a child, as the user. It compiles until the user's answer is in its handover, and then
 * looks for a way from the handover to anything else. */
static bool handover_try(uid_t user, uid_t other, bool is_compiled)
{
    kcache_request request = {sizeof request, "k.cu",
                              FORMAT("__global__ void kernel_of_%u_() {}", user), "sm_80"};
    kcache_client *client;
    if (setgid(user) != 0 || setuid(user) != 0 || kcache_client_new(NULL, &client, NULL))
        return false;
    int fd = -1;
    for (; fd < 0 || !answers_hold(fd, user); is_compiled = true) {
        kcache_artifact *artifact;
        if (kcache_compile(client, &request, &artifact, NULL) ||
            kcache_artifact_outcome(artifact) !=
                (is_compiled ? KCACHE_OUTCOME_HIT : KCACHE_OUTCOME_COMPILED))
            return false;
        kcache_artifact_free(artifact);
        const struct handover *handover = client->handed.handover;
        fd = handover ? handover->files[HANDOVER_ANSWERS].fd : -1;
    }
    struct stat status;
    return !answers_hold(fd, other) && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           !status.st_nlink && write(fd, "x", 1) < 0 &&
           (!user || open(FORMAT("/proc/self/fd/%d", fd), O_WRONLY | O_CLOEXEC) < 0);
}

TEST(handover_leads_to_its_users_answers_and_to_nothing_else)
{
    system_start("workers=2");
    const uid_t users[] = {64001, 64002, 0, 64001};
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        int status;
        pid_t child = fork();
        if (!child)
            _exit(!handover_try(users[i], users[i ? i - 1 : 1], i && users[i] == users[0]));
        ck_assert(waitpid(child, &status, 0) == child && status == 0);
    }
    ck_assert_str_eq(SHELL("ls " DAEMON "/.cache/kcache/" PUBLISHED_FOLDER_NAME).out,
                     USE_LOG_NAME "\n");
}

TEST(user_cannot_stop_or_reconfigure_the_daemon_or_give_it_a_path)
{
    struct process daemon = system_start("workers=1");
    assert_contains(AS(FIRST, 1, "stop").err, "only root and the daemon's own user");
    assert_contains(AS(FIRST, 0, "config", "set", "max_size", "1M", "--set", "log=").err,
                    "keeps its setting");
    unlink("config");
    assert_contains(
        AS(FIRST, 1, "ls", "--set", "socket=run/socket", "--set", "seeds=/etc/passwd").err,
        "only from its own user");
    ck_assert_int_eq(COUNTED(FIRST, "max_bytes"), 10LL << 30);
    KCACHE(0, "stop");
    ck_assert_int_eq(process_finish(daemon).status, 0);
}

TEST(only_trusted_users_publish_and_only_what_they_publish_is_uploaded)
{
    system_start(FORMAT("remote=%s", in_sandbox(DAEMON "/remote")));
    assert_contains(AS(FIRST, 1, "compile", PROJECT_COMPILE, "--shared").err,
                    "KCACHE_TRUSTED_USERS");
    AS(FIRST, 0, "prewarm", "project/m.yaml", "-a", "75");
    AS(TRUSTED, 0, "compile", PROJECT_COMPILE, "-DOWN");
    ck_assert(!file_exists(DAEMON "/remote"));

    AS(TRUSTED, 0, "prewarm", "project/m.yaml", "--shared");
    ck_assert_str_eq(SHELL("find " DAEMON "/remote/v1/entry -type f | wc -l").out, "6\n");
    ck_assert_str_eq(OUTCOME(SECOND_USER, PROJECT_COMPILE), "hit");
    assert_contains(AS(SECOND_USER, 0, "get", "@k-2", "-a", "90", "--emit", "ptx").out, ", 102;");
    assert_contains(AS(SECOND_USER, 1, "rm", "@k-2", "-a", "90").err, "it is shared");
    AS(SECOND_USER, 1, "clear", "--shared");

    project_write(200);
    ck_assert_str_eq(OUTCOME(SECOND_USER, PROJECT_COMPILE, "--label", "k-1"), "compiled");
    assert_contains(AS(TRUSTED, 0, "get", "@k-1", "-a", "80", "--emit", "ptx").out, ", 101;");
    AS(TRUSTED, 0, "clear", "--all", "--shared");
    AS(SECOND_USER, 3, "get", "@k-2");
}

static const json_t *workers_now(void)
{
    return json_object_get(status_now(), "workers");
}

TEST(one_users_queue_does_not_starve_anothers_and_no_worker_serves_both)
{
    system_start("workers=1");
    OUTCOME(FIRST, PROJECT_COMPILE);
    OUTCOME(SECOND_USER, PROJECT_COMPILE);
    ck_assert_uint_eq(json_array_size(workers_now()), 2);

    file_write("secret-name.cu", ENDLESS);
    struct process hog = process_start(
        WORDS(BECOME(FIRST), "kcache", "compile", "secret-name.cu", "-a", "75,80,86,90"));
    AWAIT(number_field(status_now(), "compiling") == 4);
    ck_assert_str_eq(OUTCOME(SECOND_USER, PROJECT_COMPILE, "-DOTHER"), "compiled");
    assert_contains(AS(FIRST, 0, "status").out, "secret-name.cu");
    assert_contains(AS(SECOND_USER, 0, "status").out, "0 under way");
    assert_lacks(KCACHE(0, "status").out, "secret-name");
    kill(hog.pid, SIGKILL);
}

TEST(user_who_fills_the_store_evicts_only_their_own_and_cannot_pin_it_all)
{
    system_start("max_size=1M");
    OUTCOME(FIRST, PROJECT_COMPILE);
    struct process run = {0};
    for (int i = 0; i < 30 && !run.status; i++) {
        file_write("big.cu", bulky_source(i, 80));
        run = process_run(WORDS(BECOME(SECOND_USER), "kcache", "compile", "big.cu", "-a", "80",
                                i < 15 ? NULL : FORMAT("--label=l%d", i)));
    }
    ck_assert_int_eq(run.status, 1);
    assert_contains(run.err, "more than your share");
    ck_assert_int_lt(COUNTED(FIRST, "disk_bytes"), 1400 << 10);
    ck_assert_str_eq(OUTCOME(FIRST, PROJECT_COMPILE), "hit");
    OUTCOME(FIRST, PROJECT_COMPILE, "-DNEW");
    ck_assert_str_eq(OUTCOME(FIRST, PROJECT_COMPILE, "-DNEW"), "hit");
}

TEST(labels_alone_count_against_a_users_share_and_root_can_gc_and_see_whose_they_are)
{
    system_start("max_size=256K");
    OUTCOME(FIRST, PROJECT_COMPILE);
    int labels = 0;
    while (!*AS(SECOND_USER, 0, "compile", PROJECT_COMPILE, FORMAT("--label=%01000d", labels)).err)
        ck_assert_int_lt(++labels, 100);
    ck_assert_str_eq(OUTCOME(FIRST, PROJECT_COMPILE), "hit");
    struct process run = KCACHE(0, "gc", "--max-size", "0");
    assert_contains(run.out, "removed 1 entry");
    assert_contains(run.err, "uid " SECOND_USER " has");
    AS(SECOND_USER, 0, "clear", "--all");
    AWAIT(json_is_false(json_object_get(status_now(), "overfull")));

    AS(TRUSTED, 0, "compile", PROJECT_COMPILE, "--shared", "--set=seeds=none");
    ck_assert_str_eq(OUTCOME(FIRST, PROJECT_COMPILE), "hit");
    assert_contains(
        AS(TRUSTED, 1, "compile", PROJECT_COMPILE, "--shared", "--set=system_socket=none").err,
        "no system daemon");
}

TEST(client_with_another_nvrtc_or_its_own_settings_uses_its_own_daemon)
{
    system_start("nvrtc=none");
    ck_assert_str_eq(OUTCOME(FIRST, PROJECT_COMPILE), "compiled");
    ck_assert_str_eq(OUTCOME(FIRST, PROJECT_COMPILE), "hit");
    ck_assert_str_eq(text_field(json_only(AS(FIRST, 0, "status", "--json").out), "dir"),
                     in_sandbox(FIRST "/.cache/kcache"));
    ck_assert_str_eq(
        text_field(json_only(AS(SECOND_USER, 0, "status", "--json", "--set=nvrtc=none").out),
                   "socket"),
        in_sandbox("run/socket"));
    assert_contains(AS(SECOND_USER, 0, "status", "--set=nvrtc=none", "--set=seeds=b").out,
                    "not running");
    assert_contains(AS(SECOND_USER, 0, "compile", PROJECT_COMPILE, "--set=socket=run/socket",
                       "--set=log=stderr")
                        .err,
                    "does not have your build of NVRTC");
    ck_assert_str_eq(OUTCOME(SECOND_USER, PROJECT_COMPILE, "--set=socket=run/socket"), "hit");
}

TEST(another_users_daemon_or_file_at_the_expected_path_is_never_trusted)
{
    users_prepare();
    SHELL("mkdir -m 1777 open planted; chmod 777 run");
    setenv("KCACHE_DAEMON_USER", SECOND_USER, true);
    daemon_start(WORDS(BECOME(SECOND_USER), "kcached", "--system"));
    unsetenv("KCACHE_DAEMON_USER");
    SHELL("ln run/socket open/socket; touch planted/store.db; chmod 666 planted/store.db; "
          "chown " SECOND_USER " planted/store.db");

    const char *const settings[] = {"--set=socket=run/socket", "--set=dir=open",
                                    "--set=dir=planted"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_contains(AS(FIRST, 0, "compile", PROJECT_COMPILE, settings[i]).err, "another user");
    ck_assert_str_eq(OUTCOME(FIRST, PROJECT_COMPILE), "compiled");
    ck_assert(file_exists(FIRST "/.cache/kcache/store.db"));
    ck_assert_uint_eq(file_read("planted/store.db").size, 0);
    assert_contains(AS(SECOND_USER, 0, "stats", "--prometheus").out, "kcache_misses_total 0\n");
}

TEST(per_user_store_and_socket_are_private_even_in_an_open_folder)
{
    users_prepare();
    SHELL("mkdir -m 755 open; chown " FIRST " open");
    setenv("KCACHE_DIR", "open", true);
    OUTCOME(FIRST, PROJECT_COMPILE);
    process_expect(1, WORDS(BECOME(SECOND_USER), "cat", "open/store.db"));
    assert_contains(AS(SECOND_USER, 1, "ls", "--set=socket=open/socket").err, "Permission denied");
    SHELL("chmod 777 open/socket");
    assert_contains(
        AS(SECOND_USER, 1, "ls", "--set=socket=open/socket", "--set=daemon_user=" FIRST).err,
        "serves only uid " FIRST);
}

TEST_ROWS(user_with_no_home_or_one_that_is_read_only_still_gets_hits, 2)
{
    users_prepare();
#define HOMELESS(...)                                                                              \
    process_expect(0, WORDS(BECOME(FIRST), "env",                                                  \
                            row ? FORMAT("HOME=%s", in_sandbox("run")) : "-uHOME", "kcache",       \
                            __VA_ARGS__))                                                          \
        .out
    const char *source = FORMAT("-DUNIQUE=%s", in_sandbox(""));
    assert_contains(HOMELESS("compile", PROJECT_COMPILE, source), "compiled");
    assert_contains(HOMELESS("compile", PROJECT_COMPILE, source), "hit");
    assert_contains(HOMELESS("status"), row ? "cannot be written to" : "HOME is not set");
    const char *folder = text_field(json_only(HOMELESS("status", "--json")), "dir");
    assert_contains(HOMELESS("stop"), "stopped");
    process_expect(0, WORDS("rm", "-r", folder));
}

TEST(client_in_a_container_with_only_the_socket_mounted_works)
{
    system_start("workers=1");
    const char *script =
        "mount -t tmpfs none " DAEMON
        "; mkdir inner; mount -t tmpfs -o mode=755 none inner; touch inner/socket;"
        "mount --bind run/socket inner/socket; mount -t tmpfs none run; cp -r project inner; cd "
        "inner;"
        "for i in 1 2; do setpriv --reuid=" FIRST
        " kcache compile project/k.cu -Iproject/include -DN=1 -a 80 --set socket=socket; done";
    /* The leak check would need the container to have its own /proc. */
    setenv("ASAN_OPTIONS", FORMAT("%s:detect_leaks=0", getenv("ASAN_OPTIONS")), true);
    struct process run = process_expect(
        0, WORDS("unshare", "--mount", "--pid", "--net", "--ipc", "--fork", "sh", "-ec", script));
    assert_contains(run.out, "hit");
    ck_assert_int_eq(COUNTED(FIRST, "compiles"), 1);
}

TEST(no_include_or_option_reads_or_writes_a_file_as_the_daemons_user)
{
    system_start("workers=1");
    const char *secret = in_sandbox(DAEMON "/secret.h");
    file_write(secret, "#error SECRETWORD\n");
    file_write("a.cu", FORMAT("#include \"%s\"\n", secret));
    file_write("b.ptx",
               FORMAT(".version 7.0\n.target sm_80\n.address_size 64\n#include \"%s\"\n", secret));
    const char *const *const tries[] = {
        WORDS("a.cu", "-w"),
        WORDS("b.ptx", "-w"),
        WORDS("project/k.cu", FORMAT("--pre-include=%s", secret)),
        WORDS("project/k.cu", FORMAT("--ptxas-options=--options-file=%s", secret)),
        WORDS("project/k.cu", FORMAT("--time=%s", in_sandbox(DAEMON "/written"))),
    };
    for (size_t i = 0; i < COUNT_OF(tries); i++) {
        struct process run =
            process_run(WORDS(BECOME(FIRST), "kcache", "compile", tries[i][0], "-a", "80",
                              "-Iproject/include", "-DN=1", "--", tries[i][1]));
        assert_lacks(run.err, "SECRETWORD");
    }
    ck_assert(!file_exists(DAEMON "/written"));
    ck_assert_str_eq((const char *)file_read(secret).data, "#error SECRETWORD\n");
}

/* The test runs as root, which is not the daemon's user. So the test can play a client that ignores
 * the rules. */
TEST_ROWS(handmade_submission_cannot_choose_a_library_a_variable_or_an_uncached_compile, 4)
{
    system_start("workers=1");
    struct manual_client *manual =
        manual_submit((kcache_request){.source = "#define VALUE 1\n" PROBE});
    manual_finish(manual);
    struct submission submission = manual->plan.submission;
    struct request request = {"k.cu", "__global__ void k() {}"};
    const enum status expected[] = {STATUS_DAEMON, STATUS_UNSUPPORTED, STATUS_UNTRACKED,
                                    STATUS_UNSUPPORTED};
    if (row == 0)
        submission.query.build = "0123";
    else if (row == 1)
        LIST_PUSH(&scratch, &request.environment, {"TMPDIR", in_sandbox(DAEMON)});
    else if (row == 2)
        LIST_PUSH(&scratch, &request.options, FORMAT("--time=%s", in_sandbox(DAEMON "/written")));
    else
        submission.mode = SUBMIT_UNCACHED;
    submission.request = record_encode(&scratch, &request_schema, &request);
    channel_send(&manual->connection->channel, MESSAGE_SUBMIT, 0, &submission);
    ck_assert_uint_eq(manual_finish(manual).failure.status, expected[row]);
}
