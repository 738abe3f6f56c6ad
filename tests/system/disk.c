/* Tests kcache on real file systems that are full or read-only. Each test mounts them in its own
 * mount namespace. */
#include "tests/support/farm.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>

#define NUMBERED(n) .source = "#define VALUE " #n "\n" PROBE

const char *tests_skip_reason(void)
{
    bool own = unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    return own ? NULL : "mounting needs root";
}

static void disk_mount(const char *options)
{
    ck_assert(unshare(CLONE_NEWNS) == 0);
    SHELL(FORMAT("mkdir -p cache && mount -t tmpfs -o mode=700,%s none cache", options));
}

TEST_ROWS(kernel_compiles_on_a_full_disk_and_caching_resumes_when_there_is_room, 2)
{
    disk_mount("size=2m");
    if (row)
        COMPILE(COMPILED, NUMBERED(101));
    SHELL("cat /dev/zero >cache/ballast || true");
    file_write("k.cu", bulky_source(102, 100));
    struct process run = KCACHE(0, "compile", "k.cu", "-a", "80", "--emit", "ptx");
    assert_contains(run.out, ", 102;");
    assert_contains(run.err, "was not cached");
    assert_contains(KCACHE(0, "status").out, "trouble");
    if (row)
        COMPILE(HIT, NUMBERED(101));

    pid_t daemon = daemon_pid();
    unlink("cache/ballast");
    COMPILE(COMPILED, .path = "k.cu");
    ck_assert_int_eq(daemon_pid(), daemon);
    assert_lacks(KCACHE(0, "status").out, "trouble");
    KCACHE(0, "stop");
    COMPILE(HIT, .path = "k.cu");
    KCACHE(0, "verify");
}

TEST(kernel_compiles_on_a_read_only_disk_and_caching_resumes_when_it_is_writable)
{
    disk_mount("ro");
    assert_value(COMPILE(COMPILED, NUMBERED(101)), 101);
    SHELL("mount -o remount,rw cache");
    COMPILE(COMPILED, NUMBERED(102));
    ck_assert_int_eq(counted("entries"), 1);
}

TEST(export_that_does_not_fit_keeps_the_old_bundle_and_a_read_only_seed_is_served)
{
    ck_assert(unshare(CLONE_NEWNS) == 0);
    SHELL("mkdir mount && mount -t tmpfs -o size=400k none mount");
    project_write(100);
    KCACHE(0, "prewarm", "project/m.yaml", "-o", "mount/b");
    COMPILE(COMPILED, .source = bulky_source(1, 500));
    assert_contains(KCACHE(1, "export", "--all", "mount/b").err, "full");
    ck_assert_str_eq(SHELL("ls -A mount && mount -o remount,ro mount").out, "b\n");
    machine_switch("cache-b");
    setenv("KCACHE_SEEDS", "mount/b", true);
    ck_assert_str_eq(project_outcome(100), "seed");
    KCACHE(0, "stop");
}
