/* Tests the hits that clients take from published answers, without the daemon. */
#include "proto/published.h"
#include "client/client.h"
#include "lib/base/path.h"
#include "lib/base/size.h"
#include "tests/support/compile.h"
#include "tests/support/database.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define KERNEL(value) .source = PROBE, OPTIONS(FORMAT("-DVALUE=%d", value))

static const char *in_cache(const char *name)
{
    return FORMAT("%s/%s", getenv("KCACHE_DIR"), name);
}

static struct texts answers_list(void)
{
    struct texts paths = {0};
    glob_t found = {0};
    glob(in_cache(PUBLISHED_FOLDER_NAME "/[0-9a-f][0-9a-f]*"), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        LIST_PUSH(&scratch, &paths, arena_text(&scratch, found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static bool daemon_is_running(void)
{
    return json_is_true(json_object_get(status_now(), "running"));
}

static void daemon_kill(void)
{
    pid_t daemon = daemon_pid();
    kill(daemon, SIGKILL);
    AWAIT(process_is_gone(daemon));
}

static const kcache_artifact *label_fetch(const char *label)
{
    static kcache_artifact *artifact;
    kcache_artifact_free(artifact);
    kcache_fetch(NULL, label, "sm_80", &artifact, NULL);
    return artifact;
}

/* The daemon is stopped in row 0, killed in row 1, and hung in row 2. A request that reached a hung
 * daemon would compile privately. */
TEST_ROWS(hits_need_no_daemon_and_are_counted_later, 3)
{
    COMPILE(COMPILED, KERNEL(101), .label = "k");
    label_fetch("k");
    ck_assert_int_eq(counted("hits"), 1);
    pid_t daemon = daemon_pid();
    if (row == 0)
        KCACHE(0, "stop");
    else if (row == 1)
        daemon_kill();
    else
        kill(daemon, SIGSTOP);

    for (int i = 0; i < 100; i++) {
        assert_value(COMPILE(HIT, KERNEL(101), .label = "k"), 101);
        assert_value(label_fetch("k"), 101);
    }
    if (row == 2)
        kill(daemon, SIGCONT);
    ck_assert_int_eq(daemon_is_running(), row == 2);
    ck_assert_int_eq(counted("hits"), 201);
    ck_assert_int_eq(number_field(json_only(KCACHE(0, "ls", "--json").out), "hits"), 201);
    KCACHE(0, "stop");
    ck_assert_int_eq(counted("hits"), 201);
}

static const char *const removals[] = {
    "kcache rm $KEY",
    "kcache clear --all",
    "kcache gc --max-size 1K",
    "kcache gc --max-size 0",
    "kcache stop; rm $KCACHE_DIR/store.db",
    ("cp -a $KCACHE_DIR/published kept; kcache rm $KEY; kcache stop;"
     " cp -a kept/. $KCACHE_DIR/published"),
};

TEST_ROWS(removed_entry_is_not_served_even_if_the_daemon_then_dies, 2 * COUNT_OF(removals))
{
    setenv("KEY", kcache_artifact_key(COMPILE(COMPILED, KERNEL(1))), true);
    ck_assert_uint_eq(answers_list().count, 1);
    SHELL(removals[row / 2]);
    if (row % 2 && daemon_is_running())
        daemon_kill();
    COMPILE(COMPILED, KERNEL(1));
}

/* A daemon of release 1 changes the store in this way, and knows nothing of published answers. */
TEST_ROWS(answers_are_void_once_another_program_has_changed_the_store, 4)
{
    COMPILE(COMPILED, KERNEL(1));
    if (row % 2)
        daemon_kill();
    else
        KCACHE(0, "stop");
    ck_assert_int_eq(database_query(in_cache(STORE_FILE_NAME), "DELETE FROM entries"), 1);
    if (row / 2) /* The next daemon must not adopt the answers either. */
        COMPILE(COMPILED, KERNEL(2));
    COMPILE(COMPILED, KERNEL(1));
}

TEST_ROWS(running_daemon_notices_that_another_program_has_changed_the_store, 2)
{
    COMPILE(COMPILED, KERNEL(1));
    stats_now();
    ck_assert_int_eq(database_query(in_cache(STORE_FILE_NAME), "DELETE FROM entries"), 1);
    KCACHE(0, row ? "stop" : "stats");
    COMPILE(COMPILED, KERNEL(1));
}

TEST(entry_read_from_a_deleted_store_is_not_published)
{
    COMPILE(COMPILED, KERNEL(1), .label = "k");
    stats_now();
    SHELL("rm $KCACHE_DIR/store.db*");
    label_fetch("k");
    KCACHE(0, "stop");
    ck_assert_ptr_null(label_fetch("k"));
}

TEST(daemon_that_reads_the_same_seeds_as_its_client_publishes)
{
    COMPILE(COMPILED, KERNEL(1));
    SHELL("kcache export --all seed; kcache clear --all; kcache stop; kcache config set seeds "
          "$PWD/seed");
    daemon_start(WORDS("kcached"));
    SHELL("echo '__global__ void k() {}' | kcache compile - -a 80");
    ck_assert_uint_eq(answers_list().count, 1);
}

TEST(answers_give_way_when_labelled_entries_nearly_fill_the_store)
{
    setenv("KCACHE_MAX_SIZE", "2M", true);
    int count = 0;
    const char *size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    do {
        file_write("k.cu", bulky_source(count, 30));
        SHELL(FORMAT("KCACHE_PUBLISH=0 kcache compile k.cu -a 80 --label l%d", count++));
    } while (database_query(in_cache(STORE_FILE_NAME), size) < 1600 << 10);
    for (int i = 0; i < count; i++) {
        ck_assert_ptr_nonnull(label_fetch(FORMAT("l%d", i)));
        COMPILE(i ? HIT : COMPILED, KERNEL(1));
        ck_assert_int_eq(counted("evictions"), 0);
    }
}

TEST(label_is_served_only_from_the_entry_that_has_it_now)
{
    for (int i = 0; i < 6; i++) {
        int value = 100 + i % 2;
        COMPILE(i < 2 ? COMPILED : HIT, KERNEL(value), .label = "k");
        for (int again = 0; again < 3; again++) {
            assert_value(label_fetch("k"), value);
            COMPILE(HIT, KERNEL(value), .label = "k");
            stats_now(); /* This waits for the daemon to publish. */
        }
    }
    KCACHE(0, "rm", "@k");
    ck_assert_ptr_null(label_fetch("k"));
}

TEST(seed_is_served_with_no_toolkit_and_no_daemon_until_it_is_replaced)
{
    file_write("k.cu", PROBE);
    SHELL("kcache compile k.cu -a 80 -DVALUE=101 --label k; kcache export --all one; kcache clear "
          "--all\n"
          "kcache compile k.cu -a 80 -DVALUE=102 --label k; kcache export --all two; kcache clear "
          "--all");
    setenv("KCACHE_SEEDS", "one", true);
    setenv("KCACHE_NVRTC", "none", true);
    for (int i = 0; i < 2; i++) {
        COMPILE(KCACHE_OUTCOME_SEED, .path = "k.cu", OPTIONS("-DVALUE=101"));
        assert_value(label_fetch("k"), 101);
        ck_assert_int_eq(daemon_is_running(), !i);
        KCACHE(0, "stop");
    }
    SHELL("mv two one");
    assert_value(label_fetch("k"), 102);
    REFUSED(KCACHE_ERROR_NOT_CACHED, .path = "k.cu", OPTIONS("-DVALUE=101"));
    ck_assert_int_eq(number_field(json_object_get(stats_now(), "hit_sources"), "seed"), 5);
}

TEST(damaged_answer_falls_back_to_the_socket_and_is_replaced)
{
    struct bytes cubin = cubin_of(COMPILE(COMPILED, KERNEL(1)));
    const char *path = answers_list().items[0];
    struct bytes intact = file_read(path);
    uint64_t state = 1;
    for (size_t i = 0; i < sizeof(struct published_header) + 40; i++) {
        struct bytes damaged = arena_copy(&scratch, intact);
        size_t at =
            i < sizeof(struct published_header) ? i : random_below(&state, (unsigned)intact.size);
        if (i % 8 == 7)
            damaged.size = at;
        else
            ((uint8_t *)damaged.data)[at] ^= 0x10;
        file_write_bytes(path, damaged);
        ck_assert(bytes_equal(cubin_of(COMPILE(HIT, KERNEL(1))), cubin));
        stats_now(); /* This waits for the daemon to publish. */
        ck_assert(bytes_equal(file_read(path), intact));
    }
}

static const char *const mishaps[] = {
    "rm -r published",
    "rm published/uses",
    ": >published/uses",
    "printf junk >>published/uses",
    "head -c 4096 /dev/urandom >published/uses",
    "rm -r published; touch published",
    "for name in published/*; do rm $name; mkfifo $name; done",
};

TEST_ROWS(damaged_folder_costs_no_hit_and_serves_nothing_that_was_removed, COUNT_OF(mishaps))
{
    const char *key = kcache_artifact_key(COMPILE(COMPILED, KERNEL(1)));
    COMPILE(HIT, KERNEL(1));
    stats_now();
    SHELL(FORMAT("cd $KCACHE_DIR; %s", mishaps[row]));
    for (int i = 0; i < 3; i++) {
        COMPILE(HIT, KERNEL(1));
        ck_assert_int_eq(counted("hits"), 2 + i);
    }
    KCACHE(0, "rm", key);
    COMPILE(COMPILED, KERNEL(1));
}

TEST(published_hits_keep_an_entry_from_eviction_and_the_folder_stays_within_the_limit)
{
    setenv("KCACHE_MAX_SIZE", "1M", true);
    COMPILE(COMPILED, KERNEL(1));
    for (int i = 0; i < 40; i++) {
        COMPILE(COMPILED, .source = bulky_source(i, 30));
        for (int again = 0; again < 50; again++)
            COMPILE(HIT, KERNEL(1));
    }
    ck_assert_int_gt(counted("evictions"), 0);
    ck_assert_int_eq(counted("hits"), 2000);
    ck_assert_uint_gt(answers_list().count, 5);
    const char *total = SHELL("cd $KCACHE_DIR; cat store.db* published/* | wc -c").out;
    ck_assert_int_le(strtol(total, NULL, 10), counted("disk_bytes"));
    ck_assert_int_le(counted("disk_bytes"), 1 << 20);
}

TEST(full_use_log_starts_a_daemon_and_loses_no_count)
{
    setenv("KCACHE_MAX_SIZE", "1M", true);
    COMPILE(COMPILED, KERNEL(1));
    KCACHE(0, "stop");
    for (int i = 0; i < 2000; i++)
        COMPILE(HIT, KERNEL(1));
    ck_assert(daemon_is_running());
    ck_assert_int_eq(counted("hits"), 2000);
}

static struct bytes only_answer_read(void)
{
    struct texts answers = answers_list();
    ck_assert(answers.count == 1 && answers.items);
    return file_read(answers.items[0]);
}

TEST(client_refreshes_the_stat_cache_and_still_sees_each_edit)
{
    file_write("k.cu", "#include \"a.h\"\n" PROBE);
    file_write("a.h", "#define VALUE 101\n");
    COMPILE(COMPILED, .path = "k.cu");
    KCACHE(0, "stop");
    struct bytes before = only_answer_read();
    ck_assert_int_eq(utimensat(AT_FDCWD, "a.h", NULL, 0), 0);
    file_await_settled("a.h");
    for (int i = 0; i < 2; i++)
        COMPILE(HIT, .path = "k.cu");
    struct bytes after = only_answer_read();
    ck_assert(after.size == before.size && !bytes_equal(after, before));
    ck_assert(!daemon_is_running());

    file_write("a.h", "#define VALUE 102\n");
    assert_value(COMPILE(COMPILED, .path = "k.cu"), 102);
    ck_assert_int_eq(counted("hits"), 2);
}

TEST(client_does_not_make_the_answer_of_an_imported_entry_grow)
{
    COMPILE(COMPILED, KERNEL(1));
    SHELL("kcache export --all all; kcache clear --all; kcache import all");
    COMPILE(HIT, KERNEL(1));
    stats_now();
    size_t size = only_answer_read().size;
    COMPILE(HIT, KERNEL(1));
    ck_assert_uint_eq(only_answer_read().size, size);
}

TEST(every_one_of_many_versions_of_a_header_hits_again)
{
    file_write("k.cu", "#include \"a.h\"\n#include \"b.h\"\n" PROBE);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 40; i++) {
            file_write("a.h", FORMAT("#define A %d\n", 100 * (1 + i % 4)));
            file_write("b.h", FORMAT("#define VALUE A + %d\n", i / 4));
            assert_value(COMPILE(round ? HIT : COMPILED, .path = "k.cu", .arch = "compute_80"),
                         100 * (1 + i % 4) + i / 4);
        }
    }
}

TEST(limit_on_file_size_does_not_kill_the_application)
{
    COMPILE(COMPILED, KERNEL(1));
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    kcache_artifact *artifact;
    kcache_request request = request_complete((kcache_request){KERNEL(1)});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    kcache_status status = kcache_compile(NULL, &request, &artifact, NULL);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert_int_eq(status, KCACHE_OK);
    kcache_artifact_free(artifact);
    ck_assert_int_eq(counted("hits"), 1);
}

TEST(client_that_turns_publishing_off_uses_the_daemon)
{
    setenv("KCACHE_PUBLISH", "0", true);
    COMPILE(COMPILED, KERNEL(1));
    COMPILE(HIT, KERNEL(1));
    ck_assert_int_eq(counted("hits"), 1);
    ck_assert(!file_exists(in_cache(PUBLISHED_FOLDER_NAME)));
    KCACHE(0, "gc", "--max-size=0");
    COMPILE(COMPILED, KERNEL(1));
}

static struct stat handed_answers_stat(void)
{
    const struct handover *handover = client_resolve(NULL, &(struct error){0})->handed.handover;
    struct stat status = {0};
    ck_assert(!handover || fstat(handover->files[HANDOVER_ANSWERS].fd, &status) == 0);
    return status;
}

/* Returns a daemon that has given this process a handover, and has published k.cu. */
static pid_t handing_daemon_start(void)
{
    pid_t daemon = daemon_start(WORDS("kcached")).pid;
    setenv("KCACHE_SOCKET", in_cache("socket"), true);
    file_write("k.cu", "#include \"a.h\"\n" PROBE);
    file_write("a.h", "#define VALUE 101\n");
    file_await_settled("a.h");
    COMPILE(COMPILED, .path = "k.cu");
    AWAIT(COMPILE(HIT, .path = "k.cu") && (size_t)handed_answers_stat().st_size > INDEX_BYTES);
    return daemon;
}

/* A request that reached the stopped daemon would compile in a private one. */
static void assert_hits_alone(pid_t daemon, int value)
{
    counted("hits"); /* This waits for the daemon's writer. */
    kill(daemon, SIGSTOP);
    for (int i = 0; i < 3; i++)
        assert_value(COMPILE(HIT, .path = "k.cu"), value);
    kill(daemon, SIGCONT);
}

TEST(handover_serves_hits_that_are_counted_and_sees_each_change)
{
    pid_t daemon = handing_daemon_start();
    long hits = counted("hits");
    assert_hits_alone(daemon, 101);
    for (int i = 0; i < 3000; i++) /* These fill the socket of uses several times. */
        COMPILE(HIT, .path = "k.cu");
    ck_assert_int_eq(counted("hits"), hits + 3003);

    ck_assert_int_eq(utimensat(AT_FDCWD, "a.h", NULL, 0), 0);
    file_await_settled("a.h");
    COMPILE(HIT, .path = "k.cu");
    assert_hits_alone(daemon, 101);
    file_write("a.h", "#define VALUE 102\n");
    assert_value(COMPILE(COMPILED, .path = "k.cu"), 102);
    KCACHE(0, "clear");
    COMPILE(COMPILED, .path = "k.cu");
}

TEST(handover_is_void_once_its_daemon_has_died)
{
    pid_t daemon = handing_daemon_start();
    kill(daemon, SIGKILL);
    ck_assert_int_eq(waitpid(daemon, NULL, 0), daemon);
    ck_assert_int_gt(handed_answers_stat().st_blocks, 0);
    COMPILE(COMPILED, .path = "k.cu");
}

TEST(handover_stays_within_the_limit_and_frees_its_space_when_its_daemon_stops)
{
    setenv("KCACHE_HOT_SIZE", "256K", true);
    pid_t daemon = handing_daemon_start();
    for (int i = 0; i < 40; i++)
        COMPILE(COMPILED, .source = FORMAT("__device__ char table[20000] = {%d};", i + 1));
    COMPILE(HIT, .path = "k.cu");
    assert_hits_alone(daemon, 101);
    ck_assert_uint_gt((size_t)handed_answers_stat().st_size, INDEX_BYTES + 512 * KIB);
    /* Each answer may also have touched a block of the index. */
    ck_assert_uint_lt((size_t)handed_answers_stat().st_blocks * 512,
                      256 * KIB + 42 * PUBLISHED_BLOCK_BYTES);
    KCACHE(0, "stop");
    ck_assert_int_eq(waitpid(daemon, NULL, 0), daemon);
    ck_assert_int_le(handed_answers_stat().st_blocks, 8);
    ck_assert_int_eq(database_query(in_cache(STORE_FILE_NAME), "SELECT count(*) FROM published"),
                     0);
}

static const char *const restorations[] = {
    "cp -au backup/. cache",
    "cp -a backup/published/. cache/published",
    "cp -al backup/published/[0-9a-f][0-9a-f]* cache/published --remove-destination",
};

TEST_ROWS(answer_that_a_backup_brings_back_stays_void, 2 * COUNT_OF(restorations))
{
    COMPILE(COMPILED, KERNEL(101), .label = "k");
    assert_value(label_fetch("k"), 101);
    KCACHE(0, "stop");
    SHELL("cp -a cache backup");

    COMPILE(COMPILED, KERNEL(102), .label = "k");
    KCACHE(0, row % 2 ? "stop" : "stats");
    SHELL(restorations[row / 2]);
    assert_value(label_fetch("k"), 102);
    COMPILE(HIT, KERNEL(101), .label = "k");
    assert_value(label_fetch("k"), 101);

    KCACHE(0, "rm", "@k");
    SHELL(FORMAT("mkdir -p cache/published; %s", restorations[row / 2]));
    ck_assert_ptr_null(label_fetch("k"));
}
