/* Tests what a change to the files does to a request. A stale entry must never be served, and a
 * change that does not matter must not cause a miss. */
#include "tests/support/manual_client.h"
#include "tests/support/plain.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Defines a test that runs twice: with a rewritten request, and then with a raw request. */
#define TEST_BOTH(name) TEST_ROWS(name, 2)
#define REQUEST .path = "k.cu", .flags = row ? KCACHE_RAW : 0

TEST_BOTH(edited_header_three_includes_down_is_a_miss)
{
    file_write("k.cu", "#include \"a.h\"\n" PROBE);
    file_write("a.h", "#include <b.h>\n");
    file_write("inc/b.h", "#include \"deep/c.h\"\n");
    file_write("inc/deep/c.h", "#define VALUE 101\n");
    assert_value(COMPILE(COMPILED, REQUEST, OPTIONS("-Iinc")), 101);
    assert_value(COMPILE(HIT, REQUEST, OPTIONS("-Iinc")), 101);
    file_write("inc/deep/c.h", "#define VALUE 2002\n");
    assert_value(COMPILE(COMPILED, REQUEST, OPTIONS("-Iinc")), 2002);

    json_t *stats = stats_now();
    ck_assert_int_eq(number_field(stats, "hits"), 1);
    ck_assert_int_eq(number_field(stats, "misses"), 2);
    ck_assert_int_eq(number_field(stats, "compiles"), 2);
}

TEST_BOTH(edited_header_with_same_size_and_mtime_is_a_miss)
{
    file_write("k.cu", "#include \"a.h\"\n" PROBE);
    file_write("a.h", "#define VALUE 101\n");
    file_await_settled("a.h"); /* Makes the hit below rely on the stat hash alone. */
    COMPILE(COMPILED, REQUEST);
    COMPILE(HIT, REQUEST);

    struct stat before;
    ck_assert_int_eq(stat("a.h", &before), 0);
    file_write("a.h", "#define VALUE 202\n");
    ck_assert_int_eq(
        utimensat(AT_FDCWD, "a.h", (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    assert_value(COMPILE(COMPILED, REQUEST), 202);
}

TEST_BOTH(new_header_earlier_on_the_search_path_is_a_miss)
{
    file_write("k.cu", "#include <sub/v.h>\n" PROBE);
    file_write("late/sub/v.h", "#define VALUE 101\n");
    COMPILE(COMPILED, REQUEST, OPTIONS("-Iearly", "-Ilate"));
    file_write("early/sub/other.h", "");
    COMPILE(HIT, REQUEST, OPTIONS("-Iearly", "-Ilate"));
    file_write("early/sub/v.h", "#define VALUE 202\n");
    assert_value(COMPILE(COMPILED, REQUEST, OPTIONS("-Iearly", "-Ilate")), 202);
    unlink("early/sub/v.h");
    assert_value(COMPILE(HIT, REQUEST, OPTIONS("-Iearly", "-Ilate")), 101);
}

TEST_BOTH(new_header_where_has_include_looked_is_a_miss)
{
    file_write("k.cu", "#if __has_include(\"opt.h\")\n#define VALUE 202\n#else\n#define VALUE "
                       "101\n#endif\n" PROBE);
    assert_value(COMPILE(COMPILED, REQUEST), 101);
    file_write("opt.h", "");
    assert_value(COMPILE(COMPILED, REQUEST), 202);
}

TEST_BOTH(touched_or_restored_header_is_a_hit)
{
    file_write("k.cu", "#include \"a.h\"\n" PROBE);
    for (int value = 101; value < 105; value++) {
        file_write("a.h", FORMAT("#define VALUE %d\n", value));
        COMPILE(COMPILED, REQUEST);
    }
    ck_assert_int_eq(utimensat(AT_FDCWD, "a.h", NULL, 0), 0);
    assert_value(COMPILE(HIT, REQUEST), 104);
    file_write("a.h", "#define VALUE 102\n");
    assert_value(COMPILE(HIT, REQUEST), 102);
    ck_assert_int_eq(counted("hits"), 2);
}

TEST_BOTH(changed_or_reordered_option_is_a_miss)
{
    file_write("k.cu", "#include <v.h>\n" PROBE);
    file_write("a/v.h", "#define VALUE 101\n");
    file_write("b/v.h", "#define VALUE 202\n");
    assert_value(COMPILE(COMPILED, REQUEST, OPTIONS("-Ia", "-Ib")), 101);
    assert_value(COMPILE(COMPILED, REQUEST, OPTIONS("-Ib", "-Ia")), 202);
    COMPILE(COMPILED, REQUEST, OPTIONS("-Ia", "-DX", "-DY"));
    COMPILE(COMPILED, REQUEST, OPTIONS("-Ia", "-DY", "-DX"));
    COMPILE(COMPILED, REQUEST, OPTIONS("-Ia", "-DY", "-DX=2"));
    COMPILE(COMPILED, REQUEST, OPTIONS("-Ia", "-DY", "-DX=2"), .arch = "sm_90");
}

TEST_BOTH(link_that_becomes_a_copy_is_a_miss)
{
    static const char header[] = "#pragma once\n+ 100\n";
    file_write("k.cu", "enum { VALUE = 1\n#include \"a/h.h\"\n#include \"b/h.h\"\n};\n" PROBE);
    file_write("a/h.h", header);
    file_link("../a/h.h", "b/h.h");
    assert_value(COMPILE(COMPILED, REQUEST), 101);
    unlink("b/h.h");
    file_write("b/h.h", header);
    assert_value(COMPILE(COMPILED, REQUEST), 201);
    file_link("../a/h.h", "b/h.h");
    assert_value(COMPILE(HIT, REQUEST), 101);
}

TEST_BOTH(headers_reached_from_above_two_include_folders_stay_apart)
{
    file_write("k.cu", "enum { VALUE = 1\n#include <one.h>\n#include <two.h>\n};\n" PROBE);
    file_write("x/inc/one.h", "#include \"../same.h\"\n");
    file_write("y/inc/two.h", "#include \"../same.h\"\n");
    file_write("x/same.h", "#pragma once\n+ 100\n");
    file_write("y/same.h", "#pragma once\n+ 2000\n");
    assert_value(COMPILE(COMPILED, REQUEST, OPTIONS("-Ix/inc", "-Iy/inc")), 2101);
    assert_value(COMPILE(HIT, REQUEST, OPTIONS("-Ix/inc", "-Iy/inc")), 2101);
}

TEST_BOTH(pre_included_header_is_a_dependency)
{
    file_write("src/k.cu", PROBE);
    for (int value = 101; value < 103; value++) {
        file_write("v.h", FORMAT("#define VALUE %d\n", value));
        assert_value(COMPILE(COMPILED, .path = "src/k.cu", .flags = row ? KCACHE_RAW : 0,
                             OPTIONS("--pre-include=v.h")),
                     value);
    }
}

TEST_BOTH(in_memory_header_is_part_of_the_request)
{
    file_write("k.cu", "#include \"v.h\"\n" PROBE);
    kcache_header header = {"v.h", "#define VALUE 101\n"};
    assert_value(COMPILE(COMPILED, REQUEST, .headers = &header, .header_count = 1), 101);
    COMPILE(HIT, REQUEST, .headers = &header, .header_count = 1);
    header.text = "#define VALUE 202\n";
    assert_value(COMPILE(COMPILED, REQUEST, .headers = &header, .header_count = 1), 202);
}

TEST_BOTH(folder_or_pipe_in_a_headers_place_is_passed_over)
{
    file_write("k.cu", "#include <v.h>\n" PROBE);
    file_write("a/v.h/file", "");
    file_write("c/v.h", "#define VALUE 101\n");
    assert_value(COMPILE(COMPILED, REQUEST, OPTIONS("-Ia", "-Ic")), 101);
    COMPILE(HIT, REQUEST, OPTIONS("-Ia", "-Ic"));
    ck_assert_int_eq(mkfifo("v.h", 0600), 0);
    REFUSED(KCACHE_ERROR_COMPILE, REQUEST, OPTIONS("-I."));
}

TEST(header_edited_during_the_compile_does_not_mislabel_the_entry)
{
    file_write("k.cu", "#include \"a.h\"\n#include \"b.h\"\n" PROBE);
    file_write("a.h", "#define VALUE 101\n");
    file_write("b.h", "");
    struct manual_client *manual = manual_submit((kcache_request){.path = "k.cu"});
    manual_hold_at(manual, "b.h");
    file_write("a.h", "#define VALUE 202\n");
    struct answer answer = manual_finish(manual);
    assert_contains(answer_ptx(&answer), ", 101;");

    assert_value(COMPILE(COMPILED, .path = "k.cu"), 202);
    file_write("a.h", "#define VALUE 101\n");
    assert_value(COMPILE(HIT, .path = "k.cu"), 101);
}

TEST(environment_variable_that_affects_the_output_is_part_of_the_request)
{
    COMPILE(COMPILED, .source = PROBE, OPTIONS("-DVALUE=1", "-dlto"));
    setenv("LLVM_OVERRIDE_PRODUCER", "another", true);
    const kcache_artifact *artifact =
        COMPILE(COMPILED, .source = PROBE, OPTIONS("-DVALUE=1", "-dlto"));
    ck_assert_ptr_nonnull(kcache_artifact_ltoir(artifact, NULL));
}

TEST(working_folder_causes_a_miss_only_where_it_affects_the_output)
{
    file_write("a/k.cu", PROBE);
    file_write("b/k.cu", PROBE);
    for (int moved = 0; moved < 2; moved++) {
        ck_assert_int_eq(chdir(in_sandbox(moved ? "b" : "a")), 0);
        COMPILE(moved ? HIT : COMPILED, .path = "k.cu", .flags = KCACHE_RAW, OPTIONS("-DVALUE=1"));
        kcache_request request = request_complete((kcache_request){
            .path = "k.cu", .flags = KCACHE_RAW, OPTIONS("-DVALUE=1", "-lineinfo")});
        ck_assert_str_eq(kcache_artifact_ptx(compile_expect(COMPILED, request), NULL),
                         plain_compile(&scratch, &request, false).ptx);
    }
}

TEST(stat_cache_is_refreshed_after_a_header_is_hashed_again)
{
    setenv("KCACHE_PUBLISH", "0", true);
    file_write("k.cu", "#include \"a.h\"\n" PROBE);
    file_write("a.h", "#define VALUE 101\n");
    COMPILE(COMPILED, .path = "k.cu");
    struct bytes first = manual_finish(manual_submit((kcache_request){.path = "k.cu"})).stat_cache;
    ck_assert_int_eq(utimensat(AT_FDCWD, "a.h", NULL, 0), 0);
    file_await_settled("a.h");
    COMPILE(HIT, .path = "k.cu");
    KCACHE(0, "stop");
    struct bytes later = manual_finish(manual_submit((kcache_request){.path = "k.cu"})).stat_cache;
    ck_assert(later.size == first.size && !bytes_equal(later, first));
}

TEST(write_through_a_mapping_is_a_miss)
{
    file_write("v.h", "#define VALUE 100\n");
    int fd = open("v.h", O_RDWR | O_CLOEXEC);
    char *text = mmap(NULL, strlen("#define VALUE 100"), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert_ptr_ne(text, MAP_FAILED);
    for (int i = 1; i <= 3; i++) {
        text[strlen("#define VALUE 10")] = (char)('0' + i);
        file_await_settled("v.h");
        assert_value(COMPILE(COMPILED, .source = "#include \"v.h\"\n" PROBE), 100 + i);
        COMPILE(HIT, .source = "#include \"v.h\"\n" PROBE);
    }
}

#define HOUR "#define VALUE (100 + (__TIME__[0] - '0') * 10 + __TIME__[1] - '0')\n"

TEST_ROWS(compile_that_reads_the_clock_is_never_cached, 3)
{
    file_write("clock.h", HOUR);
    file_write("k.cu", row == 2 ? HOUR PROBE : "#include \"clock.h\"\n" PROBE);
    for (int hour = 1; hour <= 2; hour++) {
        /* In this time zone, it is now half past that hour. */
        long minutes_west = (time(NULL) / 60 - hour * 60L - 30) % (24 * 60L);
        setenv("TZ", FORMAT("ZONE+%ld:%02ld", minutes_west / 60, minutes_west % 60), true);
        assert_value(COMPILE(COMPILED, .path = "k.cu", .flags = row ? 0 : KCACHE_RAW), 100 + hour);
    }
    assert_contains(KCACHE(0, "compile", "k.cu", "-a", "80").err, "not cached: it uses __TIME__");
    ck_assert_int_eq(counted("entries"), 0);
}

TEST_ROWS(clock_macro_that_is_pasted_together_is_never_cached, 3)
{
    static const char *const pieces[] = {"__, DATE, __", "__TI, ME__,", "_, _TIME__,"};
    const char *source =
        FORMAT("#define JOIN(a, b, c) a##b##c\n__device__ char t[] = JOIN(%s);", pieces[row]);
    COMPILE(COMPILED, .source = source);
    COMPILE(COMPILED, .source = source);
}

TEST(clock_macro_that_is_never_expanded_is_cached)
{
    const char *source =
        "/* __DATE__\n */ // __TIME__\n#define MY__TIME__ _ T I M E\n#define VALUE 1\n" PROBE;
    COMPILE(COMPILED, .source = source);
    COMPILE(HIT, .source = source);
    file_write("built.h", "#define BUILT __DATE__\n#ifndef __CUDACC_RTC__\n__TIME__\n#endif\n");
    source = "#include \"built.h\"\n#define VALUE 1\n" PROBE;
    COMPILE(COMPILED, .source = source, .path = "k.cu");
    COMPILE(HIT, .source = source, .path = "k.cu");
    source = "#define Q(x) #x\n#define TEXT(x) Q(x)\n__device__ char t[] = TEXT(__TIME__);";
    COMPILE(COMPILED, .source = source);
    COMPILE(COMPILED, .source = source);
    source = "__device__ char text[] = \"//\" __DATE__;";
    COMPILE(COMPILED, .source = source);
    COMPILE(COMPILED, .source = source);
}
