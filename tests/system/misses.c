/* Tests that every miss is explained: by `kcache why`, by the counts of causes, by KCACHE_LOG, and
 * by the errors of cached-only mode. */
#include "tests/support/compile.h"

#include <stdlib.h>

#define SOURCE "#include <v.h>\ntemplate <int> __global__ void t() {}\n" PROBE
#define USUAL "k.cu -a 80 -Iearly -Ilate -DA"

static void project_compile(void)
{
    file_write("k.cu", SOURCE);
    file_write("late/v.h", "// The value.\n#define VALUE 101\n");
    SHELL("kcache compile " USUAL);
}

static const struct {
    const char *change, *arguments;
    const char *kind, *detail, *diff;
} misses[] = {
    {"sed -i s/101/202/ late/v.h", USUAL, "header", "late/v.h changed",
     "@@ line 2\n-#define VALUE 101\n+#define VALUE 202\n"},
    {"mkdir early; cp late/v.h early", USUAL, "shadow", "the new file early/v.h shadows late/v.h"},
    {"rm late/v.h", USUAL, "header", "late/v.h is gone"},
    {"echo '// more' >> k.cu", USUAL, "source", "the source changed", "@@ line 4\n+// more\n"},
    {"true", "k.cu -a 80 -Iearly -Ilate -DB", "option", "added -DB; removed -DA"},
    {"true", "k.cu -a 80 -DA -Iearly -Ilate", "option", "another order"},
    {"true", USUAL " -Imore", "option", "added -Imore"},
    {"true", USUAL " --raw", "option", "raw"},
    {"true", USUAL " -k 't<1>'", "expression", "added t<1>"},
    {"true", "k.cu -a 90 -Iearly -Ilate -DA", "arch", "cached for sm_80, but not for sm_90"},
    {"cp k.cu l.cu", "l.cu -a 80 -Iearly -Ilate -DA", "name", "was named 'k.cu'"},
    {"kcache rm k.cu", USUAL, "removed", "kcache rm"},
    {"echo '__global__ void other() {}' > o.cu", "o.cu -a 80", "new", "no entry"},
};

TEST_ROWS(why_stats_and_the_log_agree_on_the_cause, COUNT_OF(misses))
{
    project_compile();
    SHELL(misses[row].change);
    json_t *why = json_only(SHELL(FORMAT("kcache why --json %s", misses[row].arguments)).out);
    ck_assert(json_is_false(json_object_get(why, "cached")));
    ck_assert_uint_eq(json_array_size(json_object_get(why, "reasons")), 1);
    json_t *reason = json_array_get(json_object_get(why, "reasons"), 0);
    ck_assert_str_eq(text_field(reason, "kind"), misses[row].kind);
    assert_contains(text_field(reason, "detail"), misses[row].detail);
    ck_assert_pstr_eq(json_string_value(json_object_get(reason, "diff")), misses[row].diff);

    json_t *stats = stats_now();
    ck_assert(number_field(stats, "compiles") == 1 && number_field(stats, "misses") == 1 &&
              number_field(stats, "hits") == 0);

    SHELL(FORMAT("KCACHE_LOG=log kcache compile %s || true", misses[row].arguments));
    assert_contains((const char *)file_read("log").data, FORMAT("[%s: ", misses[row].kind));
    ck_assert_int_eq(number_field(json_object_get(stats_now(), "miss_causes"), misses[row].kind),
                     1 + text_equal(misses[row].kind, "new"));
}

TEST(why_lists_every_difference_and_names_a_hit)
{
    project_compile();
    json_t *why = json_only(SHELL("kcache why --json " USUAL).out);
    ck_assert(json_is_true(json_object_get(why, "cached")));
    ck_assert_uint_eq(json_array_size(json_object_get(why, "reasons")), 0);

    SHELL("echo >> k.cu; sed -i s/101/202/ late/v.h");
    const char *text = SHELL("kcache why " USUAL " -DB").out;
    assert_contains(text, FORMAT("nearest entry is %.12s", text_field(why, "key")));
    assert_contains(text, "source: ");
    assert_contains(text, "option: the options differ: added -DB");
    assert_contains(text, "header: late/v.h changed\n      @@ line 2\n      -#define VALUE 101\n");
}

TEST(why_says_when_an_option_forbids_caching)
{
    project_compile();
    assert_contains(SHELL("kcache why " USUAL " -- --time=t.csv").out,
                    "uncacheable: the option '--time=t.csv'");
    ck_assert(!file_exists("t.csv"));
}

TEST(stats_shows_the_compile_time_saved)
{
    project_compile();
    double each = json_real_value(json_object_get(KCACHE_JSON("show", "k.cu"), "compile_seconds"));
    SHELL("kcache compile " USUAL "; kcache compile " USUAL);
    ck_assert(each > 0);
    ck_assert_double_eq_tol(json_real_value(json_object_get(stats_now(), "saved_seconds")),
                            2 * each, 1e-6);
}

TEST(log_has_a_line_for_each_outcome_of_any_application)
{
    setenv("KCACHE_LOG", "log", true);
    const char *key = kcache_artifact_key(
        COMPILE(COMPILED, .path = "a.cu", .source = PROBE, OPTIONS("-DVALUE=1")));
    COMPILE(HIT, .path = "a.cu", .source = PROBE, OPTIONS("-DVALUE=1"));
    REFUSED(KCACHE_ERROR_NOT_FOUND, .path = "b.cu");
    const char *log = (const char *)file_read("log").data;
    assert_contains(log, FORMAT(": compiled a.cu sm_80 %s [new: ", key));
    assert_contains(log, FORMAT(": hit a.cu sm_80 %s\n", key));
    assert_contains(log, ": failed b.cu - - [error: cannot read b.cu");
}

static const char *const cached_only_ways[] = {"kcache compile --cached-only",
                                               "KCACHE_CACHED_ONLY=1 kcache compile",
                                               "KCACHE_NVRTC=none kcache compile"};

TEST_ROWS(cached_only_serves_a_hit_and_names_what_is_missing, COUNT_OF(cached_only_ways))
{
    project_compile();
    KCACHE(0, "stop");
    const char *line = FORMAT("%s " USUAL, cached_only_ways[row]);
    assert_contains(SHELL(line).out, "hit");
    file_write("late/v.h", "#define VALUE 202\n");
    assert_contains(process_expect(3, WORDS("sh", "-c", line)).err,
                    "k.cu is not cached for sm_80 (late/v.h changed)");
    ck_assert_uint_eq(json_array_size(json_object_get(status_now(), "workers")), 0);
}

TEST(toolkit_headers_are_not_checked_where_there_is_no_toolkit)
{
    KCACHE(0, "compile", in_source("kernels/half.cu"), "-a", "80");
    setenv("KCACHE_NVRTC", "none", true);
    COMPILE(HIT, .path = in_source("kernels/half.cu"));
}

#define SMALL .source = PROBE, OPTIONS("-DVALUE=1")
#define SERVED_FOR(gpu)                                                                            \
    kcache_artifact_arch(COMPILE(HIT, SMALL, .arch = gpu, .flags = KCACHE_CACHED_ONLY))

TEST(cached_only_takes_a_cubin_that_runs_and_then_ptx)
{
    COMPILE(COMPILED, SMALL, .arch = "sm_90a");
    REFUSED(KCACHE_ERROR_NOT_CACHED, SMALL, .arch = "sm_100", .flags = KCACHE_CACHED_ONLY);
    COMPILE(COMPILED, SMALL, .arch = "sm_80");
    COMPILE(COMPILED, SMALL, .arch = "compute_86");
    ck_assert_str_eq(SERVED_FOR("sm_89"), "sm_80");
    ck_assert_str_eq(SERVED_FOR("sm_90"), "sm_90a");
    ck_assert_str_eq(SERVED_FOR("sm_100"), "compute_86");
    REFUSED(KCACHE_ERROR_NOT_CACHED, SMALL, .arch = "sm_75", .flags = KCACHE_CACHED_ONLY);
    COMPILE(COMPILED, SMALL, .arch = "sm_89");
    ck_assert_str_eq(SERVED_FOR("sm_89"), "sm_89");
}
