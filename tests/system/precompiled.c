/* Tests precompiled headers, which speed up misses that share their leading includes (the prefix).
 * The results must equal plain NVRTC's. */
#include "client/client.h"
#include "tests/support/manual_client.h"
#include "tests/support/plain.h"

#include <stdlib.h>

#define HEAVY "#include <cuda_fp16.h>\n"

const char *tests_skip_reason(void)
{
    struct error error;
    struct toolchain *toolchain =
        toolchain_new(getenv("KCACHE_NVRTC") ? getenv("KCACHE_NVRTC") : "", &error);
    bool able = toolchain && strverscmp(toolchain->version, "12.8") >= 0;
    toolchains_free(toolchain);
    return able ? NULL : "precompiled headers need NVRTC 12.8";
}

static const char *program_name = "k.cu";

/* Compiles a new raw request, and checks the result against plain NVRTC's. Returns whether a
 * precompiled header was used. */
static bool is_precompiled(const char *source, const char *option)
{
    struct texts options = plain_toolkit_options(&scratch);
    LIST_PUSH(&scratch, &options, "-I.");
    LIST_PUSH(&scratch, &options, "-DOTHER=64");
    LIST_PUSH(&scratch, &options, option);
    kcache_request request = request_complete((kcache_request){.path = program_name,
                                                               .source = source,
                                                               .options = options.items,
                                                               .option_count = options.count,
                                                               NAMES("t<int>"),
                                                               .flags = KCACHE_RAW});
    request.name_count = strstr(source, "void t(") != NULL;
    long long before = counted("precompiled");
    struct plain_result plain = plain_compile(&scratch, &request, false);
    if (plain.status) {
        ck_assert_str_eq(kcache_error_log(compile_refused(KCACHE_ERROR_COMPILE, request)),
                         plain.log);
        return false;
    }
    const kcache_artifact *artifact = compile_expect(COMPILED, request);
    ck_assert_msg(text_equal(kcache_artifact_ptx(artifact, NULL), plain.ptx) &&
                      bytes_equal(cubin_of(artifact), plain.cubin),
                  "other code than NVRTC's for %s and\n%s", option, source);
    ck_assert_str_eq(kcache_artifact_log(artifact), plain.log);
    return counted("precompiled") > before;
}

TEST_ROWS(later_variants_of_a_cub_kernel_use_a_precompiled_header_and_keep_their_keys, 2)
{
    if (row && getenv("KCACHE_TEST_TOOLKITS"))
        setenv("KCACHE_NVRTC", toolkit_at(2), true);
    const char *source =
        "#include <cub/warp/warp_reduce.cuh>\n#include <stdint.h>\n"
        "__global__ void k(int *p) { __shared__ cub::WarpReduce<int>::TempStorage s;\n"
        "  *p = cub::WarpReduce<int>(s).Sum(*p) + ADDEND + __LINE__; }\n";
    const kcache_artifact *last = NULL;
    for (int i = 0; i < 3; i++) {
        last = COMPILE(COMPILED, .source = source, OPTIONS(FORMAT("-DADDEND=%d", 100 + i)));
        ck_assert_int_eq(counted("precompiled"), i);
    }
    assert_value(last, 106);
    KCACHE(0, "clear", "--all");
    KCACHE(0, "stop");
    const kcache_artifact *plain = COMPILE(COMPILED, .source = source, OPTIONS("-DADDEND=102"));
    ck_assert_str_eq(kcache_artifact_key(plain), kcache_artifact_key(last));
    ck_assert(bytes_equal(cubin_of(plain), cubin_of(last)));
}

TEST_ROWS(changed_header_is_never_taken_from_a_precompiled_header, 2)
{
    const char *source = "#include \"all.h\"\n" PROBE;
    file_write("all.h",
               HEAVY "#include <v.h>\n#if __has_include(<extra.h>)\n#include <extra.h>\n#endif\n");
    const char *const changes[][2] = {{"v.h", "#define VALUE 101\n"},
                                      {"v.h", "#define VALUE 102\n"},
                                      {"extra.h", "#undef VALUE\n#define VALUE 103\n"}};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        file_write(changes[i][0], changes[i][1]);
        if (row)
            file_await_settled(changes[i][0]);
        for (int turn = 0; turn < 3; turn++)
            ck_assert_int_eq(is_precompiled(source, FORMAT("-DTURN=%d", turn)), turn > 0);
    }
}

TEST(toolkit_headers_stay_precompiled_while_the_users_header_keeps_changing)
{
    for (int i = 0; i < 4; i++) {
        file_write("v.h", FORMAT("#define VALUE %d\n", i));
        ck_assert_int_eq(is_precompiled(HEAVY "#include \"v.h\"\n" PROBE, "-DSAME"), i > 0);
    }
}

TEST(raw_source_that_is_edited_in_place_uses_a_precompiled_header)
{
    for (int i = 0; i < 3; i++) {
        const char *source = FORMAT(HEAVY ";\n#define VALUE %d\n" PROBE, i);
        file_write("k.cu", source);
        ck_assert_int_eq(is_precompiled(source, "-DSAME"), i > 0);
    }
}

static const struct {
    const char *header;
    bool shared;
} name_uses[] = {
    {"#define VALUE sizeof(__BASE_FILE__)\n", true},
    {"__device__ int external() { return 1; }\n#define VALUE 1\n", true},
    {"enum { VALUE = sizeof(GLUE(__BASE_, FILE__)) };\n"},
    {"inline __device__ int f() { return sizeof(GLUE(__BASE_, FILE__)); }\n#define VALUE f()\n"},
    {"#if __has_include(<kk.cu>) || __has_include(<kkk.cu>)\n#define VALUE 1\n#else\n"
     "#define VALUE 2\n#endif\n"},
};

TEST_ROWS(programs_with_other_names_share_a_prefix_unless_it_can_see_the_name,
          3 * COUNT_OF(name_uses))
{
    if (row % 3 && getenv("KCACHE_TEST_TOOLKITS"))
        setenv("KCACHE_NVRTC", toolkit_at(1 + row % 3), true);
    file_write("all.h",
               FORMAT("/*%200000d*/\n#define GLUE(a, b) a##b\n%s", 0, name_uses[row / 3].header));
    const char *source = "#include \"all.h\"\n;\nnamespace { __device__ int hidden; }\n"
                         "__global__ void k(int *p) { assert(p); *p = VALUE + hidden++; }\n";
    for (int i = 0; i < 3; i++) {
        program_name = FORMAT("%.*s.cu", i + 1, "kkk");
        ck_assert_int_eq(is_precompiled(source, "-DSAME"), i && name_uses[row / 3].shared);
    }
}

/* Only CUTLASS has a prefix that needs more than NVRTC's default heap. Without it, the test uses
 * smaller headers. */
TEST(largest_prefix_is_precompiled)
{
    const char *cutlass = getenv("KCACHE_TEST_CUTLASS");
    const char *prefix = cutlass ? "#include <cute/tensor.hpp>\n" : HEAVY;
    for (int i = 0; i < 2; i++)
        COMPILE(COMPILED, .source = FORMAT("%s;\n#define VALUE %d\n" PROBE, prefix, i),
                OPTIONS(FORMAT("-I%s", cutlass ? cutlass : "."), "-default-device"));
    ck_assert_int_eq(counted("precompiled"), 1);
}

TEST(headers_that_another_prefix_read_are_confirmed_at_once_unless_one_changed)
{
    enum {
        HEADERS = 100
    };
    const char *includes = HEAVY;
    for (int i = 0; i < HEADERS; i++) {
        file_write(FORMAT("h%d.h", i), i == HEADERS - 1 ? "#define VALUE 100\n" : "");
        includes = FORMAT("%s#include \"h%d.h\"\n", includes, i);
    }
    const char *last = FORMAT("h%d.h", HEADERS - 1);
    for (int turn = 0; turn < 4; turn++) {
        if (turn == 2)
            file_write(last, "#define VALUE 101\n");
        file_await_settled(last);
        kcache_request request = {.source = FORMAT("#define TURN %d\n%s" PROBE, turn, includes)};
        struct manual_client *manual = manual_submit(request);
        struct answer answer = manual_finish(manual);
        assert_contains(answer_ptx(&answer), FORMAT(", %d;", 100 + turn / 2));
        ck_assert_int_eq(manual->questions < HEADERS, turn % 2);
        manual_disconnect(manual);
    }
    file_write(last, "#define VALUE 102\n");
    assert_value(COMPILE(COMPILED, .source = FORMAT("#define TURN 3\n%s" PROBE, includes)), 102);
}

static const char *const define_uses[] = {
    "enum { VALUE = KNOB };\n",
    "#if KNOB > 1\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n",
    ("#define GLUE(a, b) a##b\n#define Q(x) #x\n#define QUOTE(x) Q(x)\n"
     "enum { VALUE = QUOTE(GLUE(KN, OB))[0] };\n"),
    "#undef KNOB\n#define KNOB 9\n#define VALUE KNOB\n",
    "#undef KNOB\n#define VALUE 1\n",
    "#warning noted\n#define VALUE KNOB\n",
};

TEST_ROWS(headers_that_warn_or_use_a_changing_define_are_not_precompiled, COUNT_OF(define_uses))
{
    file_write("all.h", FORMAT(HEAVY "%s", define_uses[row]));
    for (int i = 0; i < 4; i++)
        ck_assert(!is_precompiled("#include \"all.h\"\n" PROBE, FORMAT("-DKNOB=%d", i)));
}

static const char *const redefinitions[][2] = {
    {"#undef KNOB\n#define KNOB OTHER\n", ""},
    {"#undef KNOB\n#define KNOB (2 * OTHER)\n", ""},
    {"#undef KNOB\n#define KNOB 1 + OTHER\n", ""},
    {"#pragma push_macro(\"KNOB\")\n",
     ("#pragma pop_macro(\"KNOB\")\n#define Q(x) #x\n#define QUOTE(x) Q(x)\n"
      "__device__ char text[] = QUOTE(KNOB);\n")},
    {"", ("#ifndef AGAIN\n#define AGAIN\n#undef KNOB\n#define KNOB 777\n"
          "namespace again {\n#include __FILE__\n}\n#endif\n")},
    {"#ifndef AGAIN\n#define AGAIN\nnamespace again {\n#include \"k.cu\"\n}\n#endif\n", ""},
};

TEST_ROWS(defines_that_are_redefined_and_sources_that_are_read_twice_give_nvrtcs_code,
          COUNT_OF(redefinitions))
{
    file_write("all.h", FORMAT("#pragma once\n" HEAVY "%s", redefinitions[row][0]));
    const char *source =
        FORMAT("#include \"all.h\"\n;\n%s__global__ void k(int *p) { *p = KNOB; }\n",
               redefinitions[row][1]);
    for (int i = 0; i < 3; i++)
        is_precompiled(source, FORMAT("-DKNOB=%d", i));
}

static const struct {
    const char *text;
    bool precompiled;
} bodies[] = {
    {"__global__ void k(int *p) { *p = early(*p); }", false},
    {"__global__ void k(float *p) { *p = one(*p) + two(2.0 * *p) + early(*p); }", true},
    {"static __device__ __noinline__ int g(int x) { printf(\"z\"); return x; }\n"
     "__global__ void k(int *p) { *p = g(*p) + hidden++ + one(*p); assert(*p); }",
     true},
    {"template <class T> __global__ void t(T *p) { *p = hidden++; }", false},
    {"__global__ void k(int *p) { *p = missing; }", false},
    {"#include \"all.h\"\n__global__ void k(int *p) { int unused; }", false},
    {"__global__ void k(int *p) { *p = 1; }", false},
    {"__global__ void k(int *p) { *p = 2 + __LINE__; }", true},
};

TEST(template_order_private_names_errors_and_warnings_all_match_plain_nvrtc)
{
    file_write(
        "all.h",
        "#pragma once\n" HEAVY
        "template <class T> __device__ __noinline__ T one(T x) { printf(\"a\"); return x + 1; }\n"
        "template <class T> __device__ __noinline__ T two(T x) { printf(\"b\"); return one(x) * 2; "
        "}\n"
        "__device__ int early(int x) { return two(x) + one((long)x); }\n"
        "namespace { __device__ int hidden; }\ninline __device__ int touch() { return hidden; }\n");
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        ck_assert_msg(is_precompiled(
                          FORMAT("/* A comment. */\r\n#include \"all.h\"\n;\n%s\n", bodies[i].text),
                          "-DX") == bodies[i].precompiled,
                      "body %zu", i);
}

#define TILE_HEADER                                                                                \
    "#pragma once\n#ifdef VALUE\n#undef VALUE\n#define VALUE 2000\n#else\n#define VALUE "          \
    "1000\n#endif\n"

static const struct {
    const char *setup, *again;
    bool precompiled;
} second_paths[] = {
    {"ln -s lib/tile.h old.h", "old.h", false},   {"ln lib/tile.h hard.h", "hard.h", false},
    {"ln -s lib compat", "compat/tile.h", false}, {"cp lib/tile.h copy.h", "copy.h", true},
    {":", "lib/../lib/./tile.h", true},
};

TEST_ROWS(header_included_again_through_a_link_after_the_prefix_is_read_once,
          COUNT_OF(second_paths))
{
    file_write("lib/tile.h", TILE_HEADER);
    SHELL(second_paths[row].setup);
    const char *source = FORMAT(HEAVY "#include \"lib/tile.h\"\n;\n#include \"%s\"\n" PROBE,
                                second_paths[row].again);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(is_precompiled(source, FORMAT("-DTURN=%d", i)),
                         i && second_paths[row].precompiled);
}

TEST(linked_header_that_was_skipped_in_the_prefix_is_also_skipped_after_it)
{
    file_write("lib/tile.h", TILE_HEADER);
    file_link("lib/tile.h", "old.h");
    const char *prefix = HEAVY "#include \"lib/tile.h\"\n#include \"old.h\"\n;\n";
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(is_precompiled(FORMAT("%s" PROBE, prefix), FORMAT("-DTURN=%d", i)), i);
    is_precompiled(FORMAT("%s#include \"old.h\"\n" PROBE, prefix), "-DTURN=2");
}

TEST_ROWS(private_names_come_from_a_symbol_in_the_prefix_whatever_follows_it, 2)
{
    file_write("all.h", FORMAT(HEAVY "%s void f_7() {}\nnamespace { __device__ int hidden; }\n",
                               row ? "extern \"C\" __global__" : "__global__"));
    for (int i = 0; i < 3; i++)
        is_precompiled("#include \"all.h\"\n;\nextern \"C\" __global__ void f_77() {}\n"
                       "template <class T> __global__ void t(T *p) { *p = hidden++; }",
                       FORMAT("-DTURN=%d", i));
}

static void daemon_call(enum message_type type, const void *request, enum message_type expected,
                        void *reply)
{
    struct error error;
    ck_assert_msg(connection_call(client_resolve(NULL, &error), ROUTE_SHARED, type, request,
                                  &scratch, expected, reply, &error),
                  "%s", error.text);
}

/* Replaces the entry with a wrong one that release 1 could have stored. The wrong entry has no
 * revision, and its PTX has 2000 in place of 1000. */
static struct packed_entry entry_replace_with_wrong(const kcache_artifact *right)
{
    struct pack pack = {0};
    struct packed_entry packed;
    struct artifact artifact;
    hash_parse(kcache_artifact_key(right), 0, &pack.key);
    daemon_call(MESSAGE_PACK, &pack, MESSAGE_PACKED_ENTRY, &packed);
    ck_assert(
        record_decode(&scratch, &artifact_schema, packed.artifact, &artifact, &(struct error){0}));
    artifact.revision = 0;
    strstr(artifact.images.items->ptx, ", 1000;")[2] = '2';
    packed.artifact = record_encode(&scratch, &artifact_schema, &artifact);
    KCACHE(0, "clear", "--all");
    daemon_call(MESSAGE_PUT, &packed, MESSAGE_REPORT, &(struct report){0});
    return packed;
}

TEST(entry_that_release_1_may_have_got_wrong_is_compiled_again_and_keeps_its_label)
{
    file_write("tile.h", TILE_HEADER);
    file_link("tile.h", "old.h");
    file_write("k.cu", "#include \"tile.h\"\n;\n#include \"old.h\"\n" PROBE);
    struct packed_entry wrong =
        entry_replace_with_wrong(COMPILE(COMPILED, .path = "k.cu", .label = "k"));
    assert_contains(KCACHE(0, "get", "@k", "--emit", "ptx").out, ", 2000;");
    assert_contains(KCACHE(0, "why", "k.cu", "-a", "80").out, "outdated: kcache 1.0 made");
    KCACHE(0, "export", "--all", "old.kcache");
    KCACHE(3, "compile", "k.cu", "-a", "80", "--cached-only", "--set=seeds=old.kcache");

    assert_value(COMPILE(COMPILED, .path = "k.cu"), 1000);
    daemon_call(MESSAGE_PUT, &wrong, MESSAGE_REPORT, &(struct report){0});
    KCACHE(0, "stop");
    assert_value(COMPILE(HIT, .path = "k.cu"), 1000);
    assert_contains(KCACHE(0, "get", "@k", "--emit", "ptx").out, ", 1000;");
}

TEST_ROWS(entry_of_release_1_that_had_no_link_or_no_pragma_is_still_served, 2)
{
    file_write("tile.h", row ? TILE_HEADER : "#define VALUE 1000\n");
    file_link("tile.h", "old.h");
    file_write("k.cu", FORMAT("#include \"tile.h\"\n;\n#include \"%s\"\n" PROBE,
                              row ? "./tile.h" : "old.h"));
    entry_replace_with_wrong(COMPILE(COMPILED, .path = "k.cu"));
    COMPILE(HIT, .path = "k.cu");
}
