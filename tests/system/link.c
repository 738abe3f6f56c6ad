/* Tests linking device code, with `kcache link` and with kcache_link. */
#include "tests/support/compile.h"

#define PLUGIN(name) in_source("examples/plugins/" name)
#define LINK(status, ...) KCACHE(status, "link", "-a", "80", __VA_ARGS__)

/* This command checksums only the instructions, because a cubin also records its options. */
#define CODE_SUM "readelf -x .text._Z1kPf %s.cubin 2>/dev/null | cksum"

static void plugins_copy(void)
{
    SHELL(FORMAT("cp '%s' '%s' '%s' .", PLUGIN("apply.cu"), PLUGIN("double.cu"),
                 PLUGIN("factorial.cu")));
}

TEST_ROWS(changed_plugin_recompiles_only_itself, 2)
{
    const char *mode = row ? "--lto" : "--json";
    plugins_copy();
    LINK(0, "apply.cu", "double.cu", mode);
    ck_assert_int_eq(counted("compiles"), 3);
    ck_assert_str_eq(
        text_field(json_only(LINK(0, "apply.cu", "double.cu", mode, "--json").out), "outcome"),
        "hit");

    file_write("double.cu", "__device__ float transform(float x) { return 3 * x; }");
    LINK(0, "apply.cu", "double.cu", mode, "-o", "{name}.cubin");
    ck_assert_int_eq(counted("compiles"), 3 + 2);
    assert_contains(KCACHE(0, "add", "apply.cubin", "-a", "80").out, "apply(float*, int)");
}

static const char *const forms[] = {"ptx", "cubin", "ltoir"};

TEST_ROWS(plugin_may_be_ptx_a_cubin_or_lto_ir, COUNT_OF(forms))
{
    plugins_copy();
    const char *file = FORMAT("plugin.%s", forms[row]);
    KCACHE(0, "compile", "factorial.cu", "-a", "80", "-o", file, "--", "-rdc=true");
    assert_contains(LINK(0, "apply.cu", file, "--json").out,
                    "\"kernels\": [\"apply(float*, int)\"]");
    assert_contains(LINK(0, "apply.cu", file, "--json", "--lto").out, "apply(float*, int)");
}

TEST(link_from_memory_passes_on_name_expressions_and_warnings)
{
    kcache_request inputs[] = {
        {.size = sizeof *inputs,
         .source =
             "__device__ int f();\ntemplate <int N> __global__ void k(int *p) { *p = f() + N; }",
         NAMES("k<1 + 1>")},
        {.size = sizeof *inputs,
         .path = "f.cu",
         .source = "#warning mind\n__device__ int f() { return VALUE; }"},
    };
    kcache_link_options options = {.size = sizeof options, .arch = "sm_80", OPTIONS("-DVALUE=1")};
    kcache_artifact *artifact;
    kcache_error *error;
    for (int warm = 0; warm < 2; warm++) {
        call_expect(KCACHE_OK, kcache_link(NULL, inputs, 2, &options, &artifact, &error), &error);
        ck_assert_int_eq(kcache_artifact_outcome(artifact), warm ? HIT : COMPILED);
        ck_assert_str_eq(kcache_artifact_lowered_name(artifact, "k<1 + 1>"), "_Z1kILi2EEvPi");
        assert_contains(kcache_artifact_log(artifact), "f.cu(1): warning");
        kcache_artifact_free(artifact);
        options.flags = KCACHE_CACHED_ONLY;
    }
    call_expect(KCACHE_ERROR_INVALID, kcache_link(NULL, inputs, 0, &options, &artifact, &error),
                &error);
}

TEST_ROWS(undefined_or_duplicate_symbol_gives_its_name_and_its_input, 2)
{
    const char *mode = row ? "--lto" : "--json";
    plugins_copy();
    assert_contains(LINK(1, "apply.cu", mode).err,
                    "transform(float) is undefined, and apply.cu needs it");
    assert_contains(LINK(1, "apply.cu", "double.cu", "factorial.cu", mode).err,
                    "transform(float) is defined twice, in double.cu and in factorial.cu");
    LINK(0, "apply.cu", "double.cu", mode);
}

TEST(failed_link_after_an_optimised_one_still_names_the_symbol)
{
    plugins_copy();
    LINK(0, "apply.cu", "double.cu", "--lto");
    assert_contains(LINK(1, "apply.cu", "double.cu", "factorial.cu").err, "is defined twice");
}

static const char *const roundings[] = {"--fmad=false", "--ftz=true", "--prec-div=false",
                                        "--prec-sqrt=false"};

TEST_ROWS(floating_point_option_reaches_an_optimised_link, COUNT_OF(roundings))
{
    file_write(
        "k.cu",
        "__global__ void k(float *d) { d[0] = d[1] * d[2] + d[3]; d[4] = sqrtf(d[5]) / d[6]; }");
    LINK(0, "k.cu", "--lto", "-o", "usual.cubin");
    LINK(0, "k.cu", "--lto", "-o", "other.cubin", "--", roundings[row]);
    ck_assert_str_ne(SHELL(FORMAT(CODE_SUM, "usual")).out, SHELL(FORMAT(CODE_SUM, "other")).out);
}

TEST(fmad_option_reaches_the_assembler)
{
    file_write(
        "k.ptx",
        ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry _Z1kPf(.param .u64 p) {\n"
        ".reg .f32 f; .reg .b64 a; ld.param.u64 a, [p]; ld.f32 f, [a];\n"
        "mul.f32 f, f, f; add.f32 f, f, 0f40400000; st.f32 [a], f; ret; }\n");
    KCACHE(0, "compile", "k.ptx", "-a", "80", "-o", "usual.cubin");
    KCACHE(0, "compile", "k.ptx", "-a", "80", "-o", "other.cubin", "--", "--fmad=false");
    ck_assert_str_ne(SHELL(FORMAT(CODE_SUM, "usual")).out, SHELL(FORMAT(CODE_SUM, "other")).out);
}

TEST(duplicate_variable_is_blamed_on_the_inputs_that_define_it)
{
    file_write("user.cu", "extern __device__ int v; __global__ void k() { v++; }");
    file_write("one/v.cu", "__device__ int v;");
    file_write("two/v.cu", "__device__ int v = 2;");
    assert_contains(LINK(1, "user.cu", "one/v.cu", "two/v.cu").err,
                    "v is defined twice, in one/v.cu and in two/v.cu");
}

TEST(input_that_cannot_be_linked_is_named)
{
    plugins_copy();
    KCACHE(0, "compile", in_source("kernels/saxpy.cu"), "-a", "80", "-o", "whole.cubin");
    KCACHE(0, "compile", "double.cu", "-a", "90", "-o", "other.cubin", "--", "-rdc=true");
    SHELL("head -c 900 other.cubin > cut.cubin; gzip -k other.cubin; echo oops > bad.cu");
    assert_contains(LINK(1, "whole.cubin").err, "whole.cubin is not relocatable");
    assert_contains(LINK(1, "apply.cu", "other.cubin").err, "other.cubin has code only for sm_90");
    assert_contains(LINK(1, "apply.cu", "cut.cubin").err, "cut.cubin is cut short");
    assert_contains(LINK(1, "apply.cu", "other.cubin.gz").err,
                    "other.cubin.gz is not PTX, a cubin");
    assert_contains(LINK(1, "apply.cu", "bad.cu").err, "bad.cu(1): error");
    assert_contains(LINK(1, "apply.cu", "missing.cu").err, "cannot read missing.cu");
    assert_contains(LINK(3, "apply.cu", "factorial.cu", "--cached-only").err,
                    "factorial.cu is not cached");
}
