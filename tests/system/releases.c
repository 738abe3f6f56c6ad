/* Tests a client against a daemon of another release. kcached-older and kcached-newer are the real
 * daemon, built with another release number. */
#include "tests/support/compile.h"
#include "tests/support/manual_client.h"
#include "tests/support/process.h"

#include <signal.h>
#include <stdlib.h>

#define SOURCE "#define VALUE 101\n" PROBE

TEST(older_daemon_is_replaced_and_its_store_is_served)
{
    file_write("k.cu", SOURCE);
    KCACHE(0, "compile", "k.cu", "-a", "80", "--label", "k");
    KCACHE(0, "stop");
    struct process older = daemon_start(WORDS("kcached-older"));
    assert_contains(KCACHE(0, "ls").out, "@k");
    ck_assert_int_eq(process_finish(older).status, 0);
    ck_assert_int_ne(daemon_pid(), older.pid);
}

TEST(older_daemon_finishes_its_compile_first)
{
    struct process older = daemon_start(WORDS("kcached-older"));
    file_write("v.h", "#define VALUE 102\n");
    kcache_request slow = {.source = "#include <v.h>\n" PROBE, OPTIONS("-I.")};
    struct manual_client *manual = manual_submit(slow);
    manual_hold_at(manual, "v.h");

    setenv("KCACHE_DAEMON_TIMEOUT", "200ms", true);
    assert_contains(KCACHE(1, "ls").err, "it is replaced once it has finished its work");
    file_write("k.cu", SOURCE);
    assert_contains(KCACHE(0, "compile", "k.cu", "-a", "80", "--emit=ptx").out, ", 101;");
    ck_assert_int_eq(daemon_pid(), older.pid);

    struct answer answer = manual_finish(manual);
    assert_contains(answer_ptx(&answer), ", 102;");
    unsetenv("KCACHE_DAEMON_TIMEOUT");
    ck_assert_uint_eq(json_array_size(json_lines(KCACHE(0, "ls", "--json").out)), 1);
    ck_assert_int_eq(process_finish(older).status, 0);
    manual_disconnect(manual);
}

TEST_ROWS(newer_daemon_and_a_named_one_are_left_running, 2)
{
    struct process other = daemon_start(WORDS(row ? "kcached-older" : "kcached-newer"));
    if (row)
        setenv("KCACHE_SOCKET", in_sandbox("cache/socket"), true);
    assert_value(COMPILE(COMPILED, .source = SOURCE), 101);
    assert_contains(KCACHE(1, "doctor").out, "install the same release for both");
    ck_assert_int_eq(daemon_pid(), other.pid);
    KCACHE(0, "stop");
    ck_assert_int_eq(process_finish(other).status, 0);
}

TEST(system_daemon_of_another_release_is_passed_over)
{
    setenv("KCACHE_SYSTEM_SOCKET", in_sandbox("system.socket"), true);
    setenv("XDG_CACHE_HOME", in_sandbox("home"), true);
    unsetenv("KCACHE_DIR");
    struct process system = process_start(WORDS("kcached-older", "--system", "--set=dir=system"));
    AWAIT(file_exists("system.socket"));
    COMPILE(COMPILED, .source = SOURCE);
    COMPILE(HIT, .source = SOURCE);
    assert_contains(KCACHE(0, "doctor").out, "a daemon of your own serves you");
    KCACHE(0, "stop");
    ck_assert(!process_is_gone(system.pid));
    kill(system.pid, SIGTERM);
    process_finish(system);
}
