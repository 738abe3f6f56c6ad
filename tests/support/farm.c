#include "tests/support/farm.h"

#include <stdlib.h>

#define SAMPLES 9

void project_write(int base)
{
    file_write("project/k.cu", "#include <v.h>\n" PROBE);
    file_write("project/include/v.h", FORMAT("#define VALUE (%d + N)\n", base));
    file_write("project/m.yaml", "archs: [sm_80, sm_90]\n"
                                 "kernels:\n"
                                 "  - source: k.cu\n"
                                 "    include: [include]\n"
                                 "    defines: {N: [1, 2, 3]}\n"
                                 "    label: k-{N}\n");
}

const char *project_outcome(int base)
{
    const char *outcome =
        text_field(KCACHE_JSON("compile", PROJECT_COMPILE, "-o", "k.ptx"), "outcome");
    assert_contains((const char *)file_read("k.ptx").data, FORMAT(", %d;", base + 1));
    return outcome;
}

void machine_switch(const char *name)
{
    KCACHE(0, "stop");
    setenv("KCACHE_DIR", in_sandbox(name), true);
}

void second_machine_check(const char *outcome)
{
    SHELL(FORMAT("cp -r '%s' farm", in_source("kernels")));
    const char *out =
        KCACHE(0, "prewarm", "farm/prewarm.yaml", "-a", "90", "-o", "all.kcache", "--json").out;
    ck_assert_uint_eq(outcomes_count(out, "compiled"), SAMPLES);
    KCACHE(0, "get", "@block_sort", "-a", "90", "-o", "first.cubin", "--set=seeds=all.kcache");

    machine_switch("cache-b");
    SHELL("mkdir elsewhere && mv farm 'elsewhere/the project'");
    setenv("KCACHE_NVRTC", "none", true);
    if (text_equal(outcome, "seed"))
        setenv("KCACHE_SEEDS", "all.kcache", true);
    else if (text_equal(outcome, "hit"))
        KCACHE(0, "import", "all.kcache");

    out = KCACHE(0, "compile", "elsewhere/the project/block_sort.cu", "-a", "90", "-o",
                 "second.cubin", "--json", "--", "-std=c++17")
              .out;
    ck_assert_uint_eq(outcomes_count(out, outcome), 1);
    ck_assert(bytes_equal(file_read("first.cubin"), file_read("second.cubin")));
    out = KCACHE(0, "prewarm", "elsewhere/the project/prewarm.yaml", "-a", "90", "--json").out;
    ck_assert_uint_ge(outcomes_count(out, outcome), SAMPLES - 1);
    ck_assert_int_eq(counted("hits"), SAMPLES + 1);
    ck_assert_int_eq(counted("compiles"), 0);
    KCACHE(0, "stop");
}
