/* Tests headers in file system images that have fixed timestamps, as Apptainer's images do. */
#include "lib/base/path.h"
#include "tests/support/compile.h"
#include "tests/support/database.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/mount.h>

#define REQUEST                                                                                    \
    .source = "#include <v.h>\n" PROBE, OPTIONS(FORMAT("-I%s", in_sandbox("mnt/site-packages")))

const char *tests_skip_reason(void)
{
    if (geteuid() != 0)
        return "they need root, to mount images";
    return path_search(&scratch, "mksquashfs") && path_search(&scratch, "mkfs.erofs") &&
                   path_search(&scratch, "squashfuse") && path_search(&scratch, "bindfs")
               ? NULL
               : "they need squashfs-tools, erofs-utils, squashfuse and bindfs";
}

#define SQUASHFS "SOURCE_DATE_EPOCH=1700000000 mksquashfs root image -noappend -quiet -no-progress"

static const struct {
    const char *build, *mount;
} kinds[] = {
    {SQUASHFS, "mount -o loop,ro image mnt"},
    {"mkfs.erofs -T 1700000000 image root", "mount -o loop,ro image mnt"},
    {SQUASHFS, "squashfuse image mnt"},
    {SQUASHFS,
     "mount -o loop,ro image lower && mount -t overlay overlay -o lowerdir=lower:empty mnt"},
};

static void image_mount(int kind, int value)
{
    file_write("root/v.h", FORMAT("#define VALUE %d\n", value));
    file_write("root/site-packages/v.h", FORMAT("#define VALUE %d\n", value));
    SHELL(FORMAT("mkdir -p mnt lower empty; umount mnt lower || :; rm -f image; %s; %s",
                 kinds[kind].build, kinds[kind].mount));
}

static void mounts_unshare(void)
{
    ck_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
}

TEST_ROWS(changed_header_with_the_same_stat_in_a_second_image_is_a_miss, COUNT_OF(kinds))
{
    mounts_unshare();
    file_write("k.cu", "#include <v.h>\n" PROBE);
    const int values[] = {116, 132, 116};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        image_mount(row, values[i]);
        KCACHE(0, "compile", "k.cu", "-a", "80", "-Imnt", "-o", "k.ptx");
        assert_contains((const char *)file_read("k.ptx").data, FORMAT(", %d;", values[i]));
        /* The stat cache must stay empty. The hits alone would not prove that, because unrelated
         * mounts can make stat differ between the images by chance. */
        ck_assert_int_eq(
            store_query("SELECT count(*) FROM memos WHERE memo != zeroblob(length(memo))"), 0);
    }
    ck_assert_int_eq(counted("compiles"), 2);
    SHELL("umount mnt");
}

TEST_ROWS(process_reads_an_installed_header_in_an_image_once, COUNT_OF(kinds))
{
    mounts_unshare();
    image_mount(row, 116);
    COMPILE(COMPILED, REQUEST);

    char event[256];
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    ck_assert_int_ge(inotify_add_watch(watch, "mnt/site-packages/v.h", IN_OPEN), 0);
    assert_value(COMPILE(HIT, REQUEST), 116);
    ck_assert_int_lt(read(watch, event, sizeof event), 0);
    file_read("mnt/site-packages/v.h");
    ck_assert_int_gt(read(watch, event, sizeof event), 0);
    close(watch);
    SHELL("umount mnt");
}

TEST(header_that_changes_behind_a_fuse_mounts_cached_attributes_is_a_miss)
{
    mounts_unshare();
    file_write("root/v.h", "#define VALUE 101\n");
    file_await_settled("root/v.h");
    SHELL("mkdir mnt; bindfs -o attr_timeout=1000,entry_timeout=1000 root mnt");
    for (int value = 101; value <= 103; value++) {
        SHELL(FORMAT("echo '#define VALUE %d' > root/v.h", value));
        assert_value(COMPILE(COMPILED, .source = "#include <v.h>\n" PROBE, OPTIONS("-Imnt")),
                     value);
        COMPILE(HIT, .source = "#include <v.h>\n" PROBE, OPTIONS("-Imnt"));
    }
    SHELL("umount mnt");
}
