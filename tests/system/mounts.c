/* Tests containers that share a cache folder, where the daemon sees other mounts than its
 * client. */
#include "client/client.h"
#include "lib/base/sanitizer.h"
#include "tests/support/farm.h"

#include <stdlib.h>

const char *tests_skip_reason(void)
{
    return geteuid() == 0 ? NULL : "they need root, to make mount namespaces";
}

static void daemon_start_after(const char *mounts)
{
    process_expect(0, WORDS("unshare", "--mount", "sh", "-ec", FORMAT("%s; kcache ls", mounts)));
}

TEST(compile_is_cached_although_the_daemon_cannot_see_the_toolkit)
{
    struct error error;
    const char *library = client_toolchain(client_resolve(NULL, &error), &error)->library;
    daemon_start_after(FORMAT("mount -t tmpfs none '%s'", path_folder(&scratch, library)));
    project_write(100);
    ck_assert_str_eq(project_outcome(100), "compiled");
    ck_assert_str_eq(project_outcome(100), "hit");
    KCACHE(0, "prewarm", "project/m.yaml", "-o", "bundle");
    KCACHE(0, "verify", "bundle", "-a", "80,90");
    ck_assert_int_eq(counted("entries"), 6);
    assert_contains(KCACHE(0, "doctor").out, "other mounts than here");
    for (int warm = 0; !SANITIZED && warm < 2; warm++)
        ck_assert_str_eq(
            summary_total(KCACHE(0, "exec", "--summary", in_build("tests/caller"), library, "one",
                                 "k.cu", "#define VALUE 1\n" PROBE, "-arch=sm_80")),
            warm ? "1 0 0" : "0 1 0");
    ck_assert_int_eq(counted("compiles"), 0);
}

TEST(client_gets_its_own_seed_although_the_daemon_sees_another_file_at_that_path)
{
    for (int base = 100; base <= 200; base += 100) {
        project_write(base);
        KCACHE(0, "prewarm", "project/m.yaml", "-o", FORMAT("%d.kcache", base));
    }
    KCACHE(0, "clear", "--all");
    KCACHE(0, "stop");
    daemon_start_after("mount --bind 100.kcache 200.kcache");

    setenv("KCACHE_SEEDS", "200.kcache", true);
    kcache_artifact *artifact;
    ck_assert_int_eq(kcache_fetch(NULL, "k-1", "80", &artifact, NULL), KCACHE_OK);
    assert_value(artifact, 201);
    kcache_artifact_free(artifact);
    ck_assert_str_eq(project_outcome(200), "seed");
    project_write(300);
    ck_assert_str_eq(project_outcome(300), "compiled");
    ck_assert_str_eq(project_outcome(300), "hit");
}

TEST(seeds_label_wins_although_the_daemon_has_other_mounts)
{
    project_write(100);
    KCACHE(0, "prewarm", "project/m.yaml", "-o", "seed.kcache");
    project_write(200);
    KCACHE(0, "prewarm", "project/m.yaml");
    COMPILE(COMPILED, .source = PROBE, .label = "own", OPTIONS("-DVALUE=301"));
    KCACHE(0, "stop");
    daemon_start_after("mount --bind /dev/null seed.kcache");

    kcache_client *client;
    kcache_artifact *artifacts[2];
    kcache_client_options options = {.size = sizeof options, .seeds = "seed.kcache"};
    ck_assert_int_eq(kcache_client_new(&options, &client, NULL), KCACHE_OK);
    ck_assert_int_eq(kcache_fetch_many(client, WORDS("k-1", "own"), 2, "80", artifacts, NULL),
                     KCACHE_OK);
    assert_value(artifacts[0], 101);
    assert_value(artifacts[1], 301);
    kcache_artifact_free(artifacts[0]);
    kcache_artifact_free(artifacts[1]);
    kcache_client_free(client);
}
