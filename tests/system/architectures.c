/* Tests kcache's rules for which code runs on which GPU. NVIDIA's own tools are the oracle. */
#include "lib/base/path.h"
#include "lib/cuda/arch.h"
#include "tests/support/compile.h"

#include <sys/wait.h>

const char *tests_skip_reason(void)
{
    const char *reason = "they need nvcc 12.9 or later on PATH";
    int status = 1;
    pid_t pid = fork();
    if (pid == 0) {
        execlp("sh", "sh", "-c", "nvcc --list-gpu-code 2>&1 | grep -q sm_103", NULL);
        _exit(1);
    }
    waitpid(pid, &status, 0);
    return status ? reason : NULL;
}

static void nvcc(const char *arguments)
{
    file_write("k.cu", "#define VALUE 1\n" PROBE);
    SHELL(FORMAT("nvcc k.cu %s", arguments));
}

static void pairs_check(const char *target, const struct texts *gpus)
{
    struct arch code;
    struct arch gpu;
    struct error error;
    ck_assert(arch_parse(target, &code, &error));
    SHELL(FORMAT("sed 's/^.target .*/.target %s/' k.ptx >t.ptx; ptxas -c -arch=%s t.ptx -o t.cubin",
                 target, target));
    LIST_EACH (name, gpus) {
        ck_assert(arch_parse(*name, &gpu, &error));
        const char *suffix = code.suffix == 'a' && gpu.number >= 90 ? "a" : "";
        bool assembles =
            !process_run(WORDS("ptxas", FORMAT("-arch=%s%s", *name, suffix), "t.ptx")).status;
        bool links =
            !process_run(
                 WORDS("sh", "-c",
                       FORMAT("rm -f out; nvlink -arch=%s t.cubin -o out && grep -q probe out",
                              *name)))
                 .status;
        code.ptx_only = true;
        ck_assert_msg(arch_runs(code, gpu.number) == assembles, "%s PTX on %s", target, *name);
        code.ptx_only = false;
        ck_assert_msg(arch_runs(code, gpu.number) == links, "%s cubin on %s", target, *name);
    }
}

TEST(rules_agree_with_ptxas_and_nvlink_for_every_pair_of_architectures)
{
    struct texts gpus = text_split(&scratch, SHELL("nvcc --list-gpu-code").out, "\n");
    nvcc("-ptx -o k.ptx");
    ck_assert_uint_ge(gpus.count, 10);
    LIST_EACH (name, &gpus) {
        struct arch arch;
        ck_assert(arch_parse(*name, &arch, &(struct error){0}));
        pairs_check(*name, &gpus);
        if (arch.number >= 90)
            pairs_check(FORMAT("%sa", *name), &gpus);
        if (arch.number >= 100)
            pairs_check(FORMAT("%sf", *name), &gpus);
    }
}

/* Returns the kind of code that `kcache verify` says the GPU gets, and checks that a fetch
 * agrees. */
static const char *code_served(const char *gpu)
{
    KCACHE(0, "export", "--all", "bundle");
    const char *kind = text_field(
        json_only(process_run(WORDS("kcache", "verify", "--json", "bundle", "-a", gpu)).out),
        "gets");
    kcache_artifact *artifact;
    kcache_fetch(NULL, "k", gpu, &artifact, NULL);
    ck_assert_str_eq(kind, !artifact                               ? "nothing"
                           : kcache_artifact_cubin(artifact, NULL) ? "cubin"
                                                                   : "ptx");
    kcache_artifact_free(artifact);
    return kind;
}

TEST(ptx_for_one_gpu_assembles_for_it_and_is_served_to_no_other)
{
    nvcc("-ptx -arch=sm_90a -o k.ptx");
    KCACHE(0, "compile", "k.ptx", "-a", "90", "--label", "k");
    KCACHE(0, "link", "k.ptx", "-a", "90");
    ck_assert_str_eq(code_served("90"), "cubin");
    ck_assert_str_eq(code_served("100"), "nothing");
    KCACHE(3, "compile", "k.ptx", "-a", "100", "--cached-only");
}

TEST(ptx_for_a_family_is_served_only_within_it)
{
    nvcc("-ptx -arch=sm_100f -o k.ptx");
    KCACHE(0, "compile", "k.ptx", "-a", "100", "--label", "k");
    ck_assert_str_eq(code_served("103"), "cubin");
    ck_assert_str_eq(code_served("120"), "nothing");
}

TEST(newer_entry_with_only_a_cubin_does_not_hide_older_ptx_that_would_run)
{
    nvcc("-c -arch=sm_80 -o 80.o");
    nvcc("-c -gencode arch=compute_90,code=sm_90 -o 90.o");
    KCACHE(0, "add", "80.o", "-a", "86", "--label", "k");
    KCACHE(0, "add", "90.o", "-a", "90", "--label", "k");
    ck_assert_str_eq(code_served("100"), "ptx");
    ck_assert_str_eq(code_served("80"), "cubin");
    ck_assert_str_eq(text_field(KCACHE_JSON("show", "@k", "-a", "100"), "arch"), "sm_86");
}

TEST(link_of_code_for_one_gpu_is_served_to_no_other)
{
    nvcc("-dc -gencode arch=compute_100a,code=sm_100a -o k.o");
    KCACHE(0, "link", "k.o", "-a", "100", "--label", "k");
    ck_assert_str_eq(code_served("100"), "cubin");
    ck_assert_str_eq(code_served("103"), "nothing");
}
