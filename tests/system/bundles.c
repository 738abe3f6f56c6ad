/* Tests exporting, verifying and importing bundles, and serving them as seeds. */
#include "tests/support/database.h"
#include "tests/support/farm.h"

#include <stdlib.h>

static void bundle_make(const char *strip)
{
    project_write(100);
    KCACHE(0, "prewarm", "project/m.yaml", "-o", "b.kcache", strip ? "--strip" : NULL, strip);
    machine_switch("cache-b");
}

TEST_ROWS(machine_with_no_toolkit_serves_all_of_a_bundle, 2)
{
    second_machine_check(row ? "seed" : "hit");
}

TEST(export_filters_by_architecture_and_label)
{
    project_write(100);
    KCACHE(0, "prewarm", "project/m.yaml");
    COMPILE(COMPILED, .source = "#define VALUE 7\n" PROBE);
    ck_assert_int_eq(number_field(KCACHE_JSON("export", "--all", "b"), "entries"), 7);
    ck_assert_int_eq(
        number_field(KCACHE_JSON("export", "--all", "b", "-a", "80", "--replace"), "entries"), 4);
    ck_assert_int_eq(
        number_field(KCACHE_JSON("export", "b", "--label", "k-[12]", "-a", "9.0", "--replace"),
                     "entries"),
        2);
    struct bytes before = file_read("b");
    assert_contains(KCACHE(3, "export", "b", "--tag", "none").err, "nothing was written");
    ck_assert(bytes_equal(file_read("b"), before));
    ck_assert_str_eq(SHELL("ls -A").out, "b\ncache\nproject\n");
    assert_contains(KCACHE(1, "export", "--all", "missing/b").err, "No such file");
    KCACHE(2, "export", "--all", "cache/store.db");
}

TEST(import_is_safe_to_repeat)
{
    bundle_make(NULL);
    ck_assert_int_eq(number_field(KCACHE_JSON("import", "b.kcache"), "added"), PROJECT_VARIANTS);
    long long bytes = counted("bytes");
    ck_assert_int_eq(number_field(KCACHE_JSON("import", "b.kcache"), "added"), 0);
    ck_assert_int_eq(counted("bytes"), bytes);
    ck_assert_str_eq(project_outcome(100), "hit");
    KCACHE(0, "verify");
}

TEST(stripped_bundle_holds_no_source_ptx_log_or_path)
{
    file_write("secret/v.h", "#define VALUE 7 /* HEADERWORD */\n#warning LOGWORD\n");
    const kcache_header header = {"m.h", "/* MEMORYWORD */"};
    kcache_request request = {
        .path = "secret/k.cu", .headers = &header, .header_count = 1, .label = "k"};
    file_write(request.path, "#include \"v.h\" /* SOURCEWORD */\n" PROBE);
    struct bytes cubin = cubin_of(compile_any(request));
    const char *const words[] = {"HEADERWORD", "LOGWORD", "MEMORYWORD",
                                 "SOURCEWORD", "mov.u32", "secret/"};
    for (int stripped = 0; stripped < 2; stripped++) {
        KCACHE(0, "export", "--all", "b", stripped ? "--strip=source,ptx,logs" : NULL);
        struct bytes all = database_content("b");
        for (size_t i = 0; i < COUNT_OF(words); i++)
            ck_assert_msg((memmem(all.data, all.size, words[i], strlen(words[i])) == NULL) ==
                              stripped,
                          "%s", words[i]);
    }
    machine_switch("cache-b");
    KCACHE(0, "import", "b");
    struct process got = KCACHE(0, "get", "@k");
    ck_assert(bytes_equal(bytes_of(got.out, got.out_size), cubin));
    assert_contains(KCACHE(1, "get", "@k", "--emit", "source").err, "stripped");
}

TEST(entry_stripped_of_its_ptx_is_served_only_in_cached_only_mode)
{
    bundle_make("ptx");
    KCACHE(0, "import", "b.kcache");
    assert_contains(KCACHE(0, "why", PROJECT_COMPILE).out, "stripped:");
    KCACHE(0, "compile", PROJECT_COMPILE, "--cached-only");
    ck_assert_str_eq(project_outcome(100), "compiled");
    KCACHE(0, "import", "b.kcache");
    ck_assert_str_eq(project_outcome(100), "hit");
    assert_contains(KCACHE(0, "get", "@k-1", "-a", "80", "--emit", "ptx").out, ", 101;");

    KCACHE(0, "compile", "project/k.cu", "-Iproject/include", "-DN=1", "-a", "compute_80");
    assert_contains(KCACHE(1, "export", "--all", "c", "--strip", "ptx").err, "leaves no code");
}

TEST_ROWS(verify_says_what_each_gpu_gets, 2)
{
    bundle_make(row ? "ptx" : NULL);
    const char *const gets[] = {"nothing", "cubin", "cubin", row ? "nothing" : "ptx"};
    const json_t *lines =
        json_lines(KCACHE(3, "verify", "b.kcache", "-a", "75,86,90,100", "--json").out);
    ck_assert_uint_eq(json_array_size(lines), 3 * COUNT_OF(gets));
    for (size_t i = 0; i < COUNT_OF(gets); i++)
        ck_assert_str_eq(text_field(json_array_get(lines, i), "gets"), gets[i]);
    assert_contains(KCACHE(0, "verify", "b.kcache", "-a", "89").out,
                    "cubin     sm_89   @k-3  (made for sm_80)");
    ck_assert(!file_exists("cache-b"));
}

#define FIRST "(SELECT entry FROM labels WHERE name = 'k-1' AND arch = 'sm_80')"

static const char *const damages[] = {
    ("UPDATE blobs SET data = flip(data) "
     "WHERE hash = (SELECT artifact FROM entries WHERE id = " FIRST ")"),
    ("UPDATE labels SET entry = (SELECT entry FROM labels WHERE name = 'k-2' AND arch = 'sm_80') "
     "WHERE entry = " FIRST),
    "UPDATE entries SET digest = flip(digest) WHERE id = " FIRST,
    "DROP TABLE blobs",
    "PRAGMA user_version = 3",
    "PRAGMA application_id = 7",
};

TEST_ROWS(damaged_bundle_is_not_imported_and_as_a_seed_gives_no_wrong_kernel, COUNT_OF(damages))
{
    bundle_make(NULL);
    database_query("b.kcache", damages[row]);
    KCACHE(1, "verify", "b.kcache");
    assert_contains(KCACHE(1, "import", "b.kcache").err, "b.kcache");
    ck_assert_int_eq(counted("entries"), 0);

    setenv("KCACHE_SEEDS", "b.kcache", true);
    assert_contains(KCACHE(3, "get", "@k-1", "@none", "-a", "80", "-o", "{label}.ptx").err,
                    "b.kcache");
    ck_assert(!file_exists("k-1.ptx"));
    project_outcome(100);
}

TEST(seed_is_served_in_place_with_no_file_made_beside_it)
{
    bundle_make(NULL);
    SHELL("mkdir 'a mount?#%' && mv b.kcache 'a mount?#%' && chmod -R a-w 'a mount?#%' && touch "
          "stamp");
    kcache_client *client;
    kcache_artifact *artifact;
    ck_assert_int_eq(
        kcache_client_new(&(kcache_client_options){sizeof(kcache_client_options),
                                                   .seeds = "a mount?#%/b.kcache:absent"},
                          &client, NULL),
        KCACHE_OK);
    ck_assert_int_eq(kcache_fetch(client, "k-2", "sm_90", &artifact, NULL), KCACHE_OK);
    ck_assert_int_eq(kcache_artifact_outcome(artifact), KCACHE_OUTCOME_SEED);
    assert_value(artifact, 102);
    kcache_artifact_free(artifact);
    kcache_client_free(client);

    setenv("KCACHE_SEEDS", "a mount?#%/b.kcache", true);
    ck_assert_str_eq(project_outcome(100), "seed");
    ck_assert_str_eq(project_outcome(100), "seed");
    ck_assert_str_eq(SHELL("find 'a mount?#%' -cnewer stamp; chmod -R u+w .").out, "");
    ck_assert_int_eq(counted("entries"), 0);
    ck_assert_int_eq(number_field(json_object_get(stats_now(), "hit_sources"), "seed"), 3);
    assert_contains(KCACHE(1, "rm", "@k-1", "-a", "80").err, "it is in a seed");

    /* The same daemon does not use the seed for a client that names no seed. */
    unsetenv("KCACHE_SEEDS");
    ck_assert_str_eq(project_outcome(100), "compiled");
}

TEST(seed_is_checked_against_the_headers_and_may_be_replaced)
{
    bundle_make(NULL);
    setenv("KCACHE_SEEDS", "b.kcache", true);
    ck_assert_str_eq(project_outcome(100), "seed");
    project_write(200);
    ck_assert_str_eq(project_outcome(200), "compiled");
    ck_assert_int_eq(counted("hits"), 1);

    project_write(300);
    KCACHE(0, "prewarm", "project/m.yaml", "-o", "b.kcache");
    KCACHE(0, "clear", "--all");
    assert_contains(KCACHE(0, "get", "@k-1", "-a", "80", "--emit", "ptx").out, ", 301;");
    KCACHE(0, "compile", PROJECT_COMPILE, "--label", "mine");
    unsetenv("KCACHE_SEEDS");
    assert_contains(KCACHE(0, "get", "@mine", "--emit", "ptx").out, ", 301;");
}

TEST(seed_that_cannot_be_read_is_named_and_fails_nothing)
{
    project_write(100);
    SHELL("mkfifo pipe");
    setenv("KCACHE_SEEDS", "missing.kcache:pipe:project/k.cu", true);
    const char *err = KCACHE(3, "compile", PROJECT_COMPILE, "--cached-only").err;
    assert_contains(err, "missing.kcache: No such file");
    assert_contains(err, "pipe: it is not a file");
    assert_contains(KCACHE(0, "compile", PROJECT_COMPILE).err, "a seed is unusable");
    assert_contains(KCACHE(1, "doctor").out, "missing.kcache");
    assert_contains(KCACHE(0, "ls").out, "k.cu");
}

TEST(seed_is_served_where_no_store_can_be_made)
{
    bundle_make(NULL);
    setenv("KCACHE_DIR", "/proc/none", true);
    setenv("KCACHE_SEEDS", "b.kcache", true);
    setenv("KCACHE_NVRTC", "none", true);
    ck_assert_str_eq(project_outcome(100), "seed");
    KCACHE(0, "get", "@k-2", "-a", "90", "-o", "k.cubin");
}
