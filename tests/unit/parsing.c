/* Tests the parsing of what people type: architectures, settings, options and kernel names. */
#include "client/kernel_lookup.h"
#include "lib/config/settings.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/nvcc_options.h"
#include "lib/cuda/nvrtc_options.h"
#include "tests/support/test.h"

static const struct pair spellings[] = {
    {"sm_90", "sm_90"},   {"90", "sm_90"},
    {"9.0", "sm_90"},     {"SM90", "sm_90"},
    {"Sm_90A", "sm_90a"}, {"10.0f", "sm_100f"},
    {" 120 ", "sm_120"},  {"COMPUTE_90", "compute_90"},
    {"sm_9", NULL},       {"sm_90x", NULL},
    {"hopper", NULL},     {"9.00", NULL},
    {"", NULL},           {"99999999999990", NULL},
    {"sm_-90", NULL},     {".9", NULL},
};

TEST_ROWS(architecture_is_read_in_any_spelling, COUNT_OF(spellings))
{
    struct arch arch;
    struct error error;
    bool parsed = arch_parse(spellings[row].name, &arch, &error);
    ck_assert_int_eq(parsed, spellings[row].value != NULL);
    if (parsed)
        ck_assert(text_equal(arch_format(arch).text, spellings[row].value));
    else
        assert_contains(error.text, "write it as sm_90");
}

static const struct {
    const char *code;
    unsigned gpu;
    bool cubin, ptx;
} reach[] = {
    {"sm_80", 86, true, true},      {"sm_86", 80, false, false},     {"sm_80", 90, false, true},
    {"sm_80", 87, false, true},     {"compute_90", 90, false, true}, {"sm_90a", 90, true, true},
    {"sm_90a", 100, false, false},  {"sm_100a", 103, false, false},  {"sm_100f", 103, true, true},
    {"sm_100f", 120, false, false}, {"sm_100", 120, false, true},    {"sm_103f", 100, false, false},
};

TEST_ROWS(code_runs_only_where_its_suffix_allows, COUNT_OF(reach))
{
    struct arch arch;
    struct error error;
    ck_assert(arch_parse(reach[row].code, &arch, &error));
    ck_assert_int_eq(!arch.ptx_only && arch_runs(arch, reach[row].gpu), reach[row].cubin);
    arch.ptx_only = true;
    ck_assert_int_eq(arch_runs(arch, reach[row].gpu), reach[row].ptx);
}

static const struct {
    const char *variable, *text;
    uint64_t amount; /* 0 if the text must be refused. */
} amounts[] = {
    {"KCACHE_MAX_SIZE", "500M", 500 << 20},
    {"KCACHE_MAX_SIZE", "10 GiB", 10ULL << 30},
    {"KCACHE_MAX_SIZE", " 1.5gb\r", 3 << 29},
    {"KCACHE_MAX_SIZE", "1048576", 1 << 20},
    {"KCACHE_MAX_SIZE", "1,5G", 0},
    {"KCACHE_MAX_SIZE", "-1G", 0},
    {"KCACHE_MAX_SIZE", "10", 0},
    {"KCACHE_MAX_SIZE", "99999999999999T", 0},
    {"KCACHE_COMPILE_TIMEOUT", "90s", 90000},
    {"KCACHE_COMPILE_TIMEOUT", "1 Hour", 3600000},
    {"KCACHE_COMPILE_TIMEOUT", "250ms", 250},
    {"KCACHE_COMPILE_TIMEOUT", "0", 0},
    {"KCACHE_COMPILE_TIMEOUT", "soon", 0},
    {"KCACHE_WORKERS", "2.5", 0},
    {"KCACHE_CACHED_ONLY", "maybe", 0},
};

TEST_ROWS(setting_is_read_with_its_unit_or_refused_by_name, COUNT_OF(amounts))
{
    struct settings settings = {0};
    struct error error;
    const char *variable = amounts[row].variable;
    enum setting_name name;
    ck_assert(setting_find(&scratch, variable, &name, &error));
    bool parsed = setting_set(&settings, &scratch, name, variable, NULL, amounts[row].text, &error);
    ck_assert_int_eq(parsed, amounts[row].amount != 0);
    if (parsed)
        ck_assert_uint_eq(settings.max_bytes + settings.compile_milliseconds, amounts[row].amount);
    else
        assert_contains(error.text, FORMAT("%s is '%s', but must be", variable, amounts[row].text));
}

static struct texts words_split(const char *line)
{
    struct texts words = {0};
    for (; *line; line += strspn(line, " ")) {
        LIST_PUSH(&scratch, &words, FORMAT("%.*s", (int)strcspn(line, " "), line));
        line += strcspn(line, " ");
    }
    return words;
}

static const char *words_join(struct texts words)
{
    const char *line = "";
    LIST_EACH (word, &words)
        line = FORMAT("%s%s%s", line, *line ? " " : "", *word);
    return line;
}

static const struct {
    const char *given, *options, *archs, *dropped;
} translations[] = {
    {"-O0 -g -m64 -Xcompiler -fPIC -c", "", "", "-g -m64 -fPIC -c"},
    {"-DA -Xcompiler -O2,-DB=1,-isystem,s,-Wall -O3 -Ii", "-DB=1 -D__OPTIMIZE__ -DA -Ii -Is", "",
     "-Wall"},
    {"-Xptxas -dlcm,cg,-maxrregcount,32",
     "--ptxas-options=-dlcm=cg --ptxas-options=-maxrregcount --ptxas-options=32", "", ""},
    {"-Xcudafe --diag_suppress=1,2,--diag_error,3",
     "-Xcudafe=--diag_suppress=1,2 -Xcudafe=--diag_error=3", "", ""},
    {"-Werror reorder,default-stream-launch", "--diag-error=1719", "",
     "-Werror=default-stream-launch"},
    {"-DV=a\\,b=2,W", "-DV=a,b=2,W", "", ""},
    {"-isystem sys -I inc -D X=1", "-Iinc -DX=1 -Isys", "", ""},
    {"-std c++17 -use_fast_math -lineinfo", "--std=c++17 --use_fast_math --generate-line-info", "",
     ""},
    {"-gencode arch=compute_90,code=[sm_90,compute_90] -arch native", "", "sm_90 native", ""},
    {"--generate-code=arch=compute_80,code=compute_80", "", "compute_80", ""},
    {"-Xptxas=-v,-O2 -lcudart", "--ptxas-options=-v --ptxas-options=-O2", "", "-lcudart"},
    {"--expt-relaxed-constexpr --bogus",
     "-D__CUDACC_RELAXED_CONSTEXPR__ --device-as-default-execution-space --bogus", "", ""},
    {"-DA=1,B=2 -DC,D -Ione,two", "-DA=1 -DB=2 -DC -DD -Ione -Itwo", "", ""},
    {"-DA=1<<4,B=2 -DC=8>>1,D=3", "-DA=1<<4 -DB=2 -DC=8>>1 -DD=3", "", ""},
    {"-DT=pair<a,b> -DL=1,2 -DF(a,b)=a,b==1", "-DT=pair<a,b> -DL=1,2 -DF(a,b)=a,b==1", "", ""},
    {"-code=sm_90 -arch=compute_90", "", "sm_90", ""},
    {"-DS=\\\"a\\\" -DQ=\"a\\\"b\"", "-DS=\"a\" -DQ=\"a\\\"b\"", "", ""},
    {"-Ofc=max -optix-ir", "--Ofast-compile=max -optix-ir", "", ""},
};

TEST_ROWS(nvcc_flag_is_translated_or_dropped, COUNT_OF(translations))
{
    struct texts given = words_split(translations[row].given);
    struct translation result;
    struct error error;
    ck_assert(nvcc_translate(&scratch, &given, &result, &error));
    ck_assert_str_eq(words_join(result.options), translations[row].options);
    ck_assert_str_eq(words_join(result.archs.first), translations[row].archs);
    ck_assert_str_eq(words_join(result.harmless), translations[row].dropped);
}

static const struct pair risks[] = {
    {"-DX -I . -Xptxas -O2 --ptxas-options=-dlcm=ca -maxrregcount 32", NULL},
    {"-DX --pch", "--pch"},
    {"-Xptxas --options-file=f", "-Xptxas"},
    {"--ptxas-options=-v,-optf,f", "--ptxas-options=-v,-optf,f"},
    {"--ptxas-options=-o=1", "--ptxas-options=-o=1"},
    {"--time=t.csv", "--time=t.csv"},
    {"-Xcudafe=--xref=f", "-Xcudafe=--xref=f"},
};

TEST_ROWS(option_that_may_touch_a_file_is_found, COUNT_OF(risks))
{
    struct texts given = words_split(risks[row].name);
    ck_assert_pstr_eq(options_find(&given, OPTION_UNKNOWN), risks[row].value);
}

static const struct pair meanings[] = {
    {"plain", "plain"},
    {"_Z1fPi", "_Z1fPi"},
    {"f(int*)", "_Z1fPi"},
    {"void f( float * )", "_Z1fPf"},
    {"f", "ambiguous"},
    {"deep", "_ZN1a1b4deepEv"},
    {"b::deep", "_ZN1a1b4deepEv"},
    {"::a::b::deep", "_ZN1a1b4deepEv"},
    {"eep", "no kernel named"},
    {"t<int,3>", "_Z1tIiLi3EEvv"},
    {"t<int, 1 + 2>", "_Z1tIiLi3EEvv"},
    {"t", "_Z1tIiLi3EEvv"},
    {"t<float, 3>", "name expression"},
    {"", "no kernel named"},
};

TEST_ROWS(kernel_is_found_by_as_much_of_its_name_as_is_needed, COUNT_OF(meanings))
{
    struct symbol kernels[] = {
        {"plain", ""},
        {"_ZN1a5plainEv", "a::plain()"},
        {"_Z1fPi", "f(int*)"},
        {"_Z1fPf", "f(float*)"},
        {"_ZN1a1b4deepEv", "a::b::deep()"},
        {"_Z1tIiLi3EEvv", "void t<int, 3>()"},
    };
    struct image image = {.kernels = {kernels, COUNT_OF(kernels)}};
    struct pair lowered = {"t<int, 1+2>", "_Z1tIiLi3EEvv"};
    struct artifact artifact = {.name = "k.cu", .images = {&image, 1}, .lowered = {&lowered, 1}};
    struct found_symbol found;
    struct error error;
    if (kernel_lookup(&artifact, SYMBOL_KERNEL, meanings[row].name, &found, &error)) {
        ck_assert_str_eq(found.symbol->name, meanings[row].value);
    } else {
        ck_assert(strchr(meanings[row].value, ' ') || error.status == STATUS_INVALID);
        assert_contains(error.text, meanings[row].value);
        assert_contains(error.text, "\n  f(float*)");
    }
}
