/* Tests labels, and assembling PTX that another compiler made. */
#include "proto/entry.h"
#include "tests/support/compile.h"
#include "tests/support/database.h"

#include <stdlib.h>

#define SQUARE in_source("examples/ptx/square.ptx")

static const char *fetched(kcache_status expected, const char *label, const char *arch)
{
    kcache_artifact *artifact;
    kcache_error *error;
    const char *message =
        call_expect(expected, kcache_fetch(NULL, label, arch, &artifact, &error), &error);
    const char *result = artifact ? FORMAT("%s", kcache_artifact_key(artifact)) : message;
    kcache_artifact_free(artifact);
    return result;
}

static const char *labelled(kcache_outcome outcome, int value, const char *arch)
{
    return kcache_artifact_key(COMPILE(outcome, .source = PROBE, .arch = arch, .label = "probe v1",
                                       OPTIONS(FORMAT("-DVALUE=%d", value))));
}

TEST(ptx_is_assembled_once_and_its_kernels_are_listed)
{
    assert_contains(KCACHE(0, "compile", SQUARE, "-a", "90", "-o", "square.cubin").out,
                    "\n  square\n");
    const kcache_artifact *artifact = COMPILE(HIT, .path = SQUARE, .arch = "sm_90");
    ck_assert(bytes_equal(cubin_of(artifact), file_read("square.cubin")));
    ck_assert_str_eq(kcache_artifact_kernel(artifact, 0), "square");
    assert_contains(KCACHE(0, "show", SQUARE).out, "parameters 8 bytes");
    ck_assert_str_eq(KCACHE(0, "get", SQUARE, "--emit", "source").out,
                     (const char *)file_read(SQUARE).data);
}

TEST(ptx_with_a_byte_order_mark_and_crlf_gives_the_same_code)
{
    const char *text = (const char *)file_read(SQUARE).data;
    struct bytes expected = cubin_of(COMPILE(COMPILED, .source = text));
    const char *windows =
        SHELL(FORMAT("printf '\\357\\273\\277/* caf\\303\\251 */'; sed 's/$/\\r/' '%s'", SQUARE))
            .out;
    ck_assert(bytes_equal(cubin_of(COMPILE(COMPILED, .source = windows)), expected));
    COMPILE(HIT, .source = text, .source_size = strlen(text) + 1);
}

TEST(bad_ptx_is_refused_with_its_name_and_line)
{
    SHELL(FORMAT("sed s/mul.lo/mule.lo/ '%s' > bad.ptx; head -n 12 bad.ptx > cut.ptx; sed "
                 "s/sm_75/sm_90/ bad.ptx > new.ptx",
                 SQUARE));
    assert_contains(KCACHE(1, "compile", "bad.ptx", "-a", "80").err,
                    "cannot assemble bad.ptx for sm_80: ptxas");
    assert_contains(KCACHE(1, "compile", "bad.ptx", "-a", "80").err, "line 16");
    assert_contains(KCACHE(1, "compile", "cut.ptx", "-a", "80").err, "cut short");
    assert_contains(KCACHE(1, "compile", "new.ptx", "-a", "80").err, "its .target is sm_90");
    ck_assert_int_eq(counted("entries"), 0);
}

TEST(label_moves_with_each_compile_or_hit_but_not_with_a_failure)
{
    assert_contains(fetched(KCACHE_ERROR_NOT_CACHED, "probe v1", "80"), "@probe v1 has no entry");
    const char *first = labelled(COMPILED, 1, "sm_80");
    ck_assert_str_eq(fetched(KCACHE_OK, "probe v1", "80"), first);
    const char *second = labelled(COMPILED, 2, "sm_80");
    ck_assert_str_eq(fetched(KCACHE_OK, "probe v1", "80"), second);
    labelled(HIT, 1, "sm_80");
    REFUSED(KCACHE_ERROR_COMPILE, .source = PROBE, .label = "probe v1");
    KCACHE(0, "stop");
    ck_assert_str_eq(fetched(KCACHE_OK, "probe v1", "80"), first);
    ck_assert_str_eq(text_field(KCACHE_JSON("ls", "--label", "probe v1"), "key"), first);
    assert_contains(KCACHE(0, "ls").out, " @probe v1\n");

    KCACHE(0, "rm", "@probe v1");
    fetched(KCACHE_ERROR_NOT_CACHED, "probe v1", "80");
}

TEST(label_gives_the_exact_entry_then_a_cubin_that_runs_then_ptx)
{
    const struct pair choices[] = {
        {"sm_80", labelled(COMPILED, 1, "sm_80")},
        {"sm_90a", labelled(COMPILED, 1, "sm_90a")},
        {"compute_86", labelled(COMPILED, 1, "compute_86")},
    };
    const struct {
        const char *gpu;
        size_t choice;
    } gpus[] = {{"80", 0}, {"89", 0}, {"90", 1}, {"120", 2}, {"compute_86", 2}};
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        const char *key = choices[gpus[i].choice].value;
        ck_assert_str_eq(fetched(KCACHE_OK, "probe v1", gpus[i].gpu), key);
        ck_assert_str_eq(text_field(KCACHE_JSON("show", "@probe v1", "-a", gpus[i].gpu), "key"),
                         key);
    }
    assert_contains(fetched(KCACHE_ERROR_NOT_CACHED, "probe v1", "75"), "though it is there for");
    KCACHE(3, "get", "@probe v1", "-a", "75");
}

TEST(cubin_that_the_gpu_cannot_run_is_withheld)
{
    labelled(COMPILED, 1, "sm_80");
    kcache_artifact *artifact;
    ck_assert_int_eq(kcache_fetch(NULL, "probe v1", "sm_90", &artifact, NULL), KCACHE_OK);
    ck_assert(!kcache_artifact_cubin(artifact, NULL) && kcache_artifact_ptx(artifact, NULL));
    kcache_artifact_free(artifact);
    assert_contains(KCACHE(1, "get", "@probe v1", "-a", "90", "--emit", "cubin").err,
                    "use --emit ptx");
}

TEST(fetch_checks_no_file_and_no_toolchain)
{
    file_write("k.cu", "#include \"v.h\"\n" PROBE);
    file_write("v.h", "#define VALUE 101\n");
    const char *key =
        text_field(KCACHE_JSON("compile", "k.cu", "-a", "80", "--label", "shipped"), "key");
    SHELL("rm k.cu v.h");
    setenv("KCACHE_NVRTC", "none", true);
    ck_assert_str_eq(fetched(KCACHE_OK, "shipped", "80"), key);
    assert_contains(KCACHE(0, "get", "@shipped", "--emit", "ptx").out, ", 101;");
}

TEST(invalid_label_is_refused)
{
    REFUSED(KCACHE_ERROR_INVALID, .source = PROBE, .label = "@x");
    REFUSED(KCACHE_ERROR_INVALID, .source = PROBE, .label = FORMAT("%2000s", "x"));
    fetched(KCACHE_ERROR_INVALID, "", "80");
    assert_contains(KCACHE(2, "compile", "a.cu", "b.cu", "-a", "80", "--label", "x").err,
                    "give one file");
}

static void checkouts_build(void)
{
    for (int version = 1; version <= 2; version++) {
        file_write(FORMAT("v%d/k.cu", version), FORMAT("#define VALUE %d\n" PROBE, 100 + version));
        file_write(FORMAT("v%d/m.yaml", version),
                   "{archs: 80, kernels: [{source: k.cu, label: k}]}");
        KCACHE(0, "prewarm", FORMAT("v%d/m.yaml", version), "-o", FORMAT("v%d.kcache", version));
    }
}

static const char *fetched_ptx(kcache_client_options options)
{
    kcache_client *client;
    kcache_artifact *artifact;
    kcache_error *error;
    options.size = sizeof options;
    ck_assert_int_eq(kcache_client_new(&options, &client, NULL), KCACHE_OK);
    kcache_fetch(client, "k", "80", &artifact, &error);
    const char *text =
        FORMAT("%s", artifact ? kcache_artifact_ptx(artifact, NULL) : kcache_error_message(error));
    kcache_error_free(error);
    kcache_artifact_free(artifact);
    kcache_client_free(client);
    return text;
}

TEST(label_in_a_named_seed_wins_over_the_users_own)
{
    checkouts_build();
    assert_contains(
        KCACHE(0, "compile", "v2/k.cu", "-a", "80", "--label=k", "--set=seeds=v1.kcache").err,
        "v1.kcache also has the label k");
    setenv("KCACHE_LOG", "log", true);
    assert_contains(fetched_ptx((kcache_client_options){0}), ", 102;");
    assert_contains(fetched_ptx((kcache_client_options){.seeds = "v1.kcache"}), ", 101;");
    assert_contains(
        (const char *)file_read("log").data,
        FORMAT("[from: the seed %s] [hides: another entry with this label in the user's store]",
               in_sandbox("v1.kcache")));
    assert_contains(KCACHE(0, "get", "@k", "--emit=ptx", "--set=seeds=v1.kcache").out, ", 101;");

    /* A seed that cannot be read may have the label too. */
    assert_contains(fetched_ptx((kcache_client_options){.seeds = "gone.kcache"}), "gone.kcache");
    assert_contains(fetched_ptx((kcache_client_options){.seeds = "gone.kcache:v1.kcache"}),
                    "gone.kcache");
    assert_contains(KCACHE(3, "get", "@k", "--set=seeds=gone.kcache").err, "gone.kcache");
    assert_contains(KCACHE(3, "show", "@k", "--set=seeds=gone.kcache").err, "gone.kcache");
    KCACHE(0, "rm", "@k", "--set=seeds=v1.kcache");
    assert_contains(fetched_ptx((kcache_client_options){0}), "@k has no entry");
}

TEST(building_a_bundle_neither_sets_nor_moves_a_label_in_the_store)
{
    checkouts_build();
    assert_contains(fetched_ptx((kcache_client_options){0}), "@k has no entry");
    KCACHE(0, "import", "v1.kcache");
    KCACHE(0, "prewarm", "v2/m.yaml", "-o", "v2.kcache");
    assert_contains(fetched_ptx((kcache_client_options){0}), ", 101;");
    assert_contains(fetched_ptx((kcache_client_options){.seeds = "v2.kcache"}), ", 102;");
}

TEST_ROWS(result_that_cannot_be_cached_still_gets_its_label, 2)
{
    labelled(COMPILED, 101, "sm_80");
    const char *source = row ? PROBE : "__device__ char built[] = __DATE__;\n" PROBE;
    for (int i = 0; i < 2; i++) {
        const kcache_artifact *artifact =
            COMPILE(COMPILED, .source = source, .label = "probe v1",
                    OPTIONS("-DVALUE=102", row ? "--time=times" : "-w"));
        ck_assert_str_eq(fetched(KCACHE_OK, "probe v1", "80"), kcache_artifact_key(artifact));
    }
    assert_contains(KCACHE(0, "get", "@probe v1", "--emit=ptx").out, ", 102;");
    KCACHE(0, "verify");
    assert_contains(KCACHE(0, "prewarm", "--from-cache", "-a", "86").err, "only for its label");
}

TEST(kernel_that_reads_the_clock_ships_in_a_bundle_by_its_label)
{
    file_write("k.cu", "__device__ char built[] = __DATE__;\n#define VALUE 101\n" PROBE);
    file_write("m.yaml", "{archs: 80, kernels: [{source: k.cu, label: k}]}");
    KCACHE(0, "prewarm", "m.yaml", "-o", "k.kcache");
    assert_contains(fetched_ptx((kcache_client_options){.seeds = "k.kcache"}), ", 101;");
}

TEST(label_that_cannot_be_moved_is_an_error_but_a_new_one_is_only_a_miss)
{
    setenv("KCACHE_MAX_SIZE", "256K", true);
    const char *key = labelled(COMPILED, 101, "sm_80");
    const char *large = bulky_source(102, 300);
    assert_contains(
        kcache_error_message(REFUSED(KCACHE_ERROR_IO, .source = large, .label = "probe v1")),
        "may still name earlier code");
    ck_assert_str_eq(fetched(KCACHE_OK, "probe v1", "80"), key);
    COMPILE(COMPILED, .source = large, .label = "new");
    fetched(KCACHE_ERROR_NOT_CACHED, "new", "80");
}

TEST(store_of_a_later_format_is_not_passed_over_for_a_label)
{
    checkouts_build();
    KCACHE(0, "stop");
    store_query("PRAGMA user_version = 99");
    daemon_start(WORDS("kcached", "--set=seeds=v1.kcache"));
    assert_contains(fetched_ptx((kcache_client_options){0}), "from a newer kcache");
    assert_contains(KCACHE(1, "compile", "v2/k.cu", "-a", "80", "--label=k").err,
                    "from a newer kcache");
}

TEST(labels_come_from_the_named_seeds_alone_when_that_is_asked_for)
{
    checkouts_build();
    KCACHE(0, "compile", "v2/k.cu", "-a", "80", "--label", "k");
    kcache_client_options options = {.seeds = "v1.kcache",
                                     .flags = KCACHE_CLIENT_LABELS_FROM_SEEDS};
    assert_contains(fetched_ptx(options), ", 101;");

    KCACHE(0, "stop");
    daemon_start(WORDS("kcached", "--set=seeds=v2.kcache"));
    setenv("KCACHE_LABELS_FROM_SEEDS", "1", true);
    assert_contains(fetched_ptx((kcache_client_options){0}), "name one in KCACHE_SEEDS");
    assert_contains(KCACHE(0, "get", "@k", "--emit=ptx", "--set=seeds=v1.kcache").out, ", 101;");
}
