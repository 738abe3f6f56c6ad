/* Tests where each setting comes from, and what a change does to a running daemon. */
#include "tests/support/compile.h"

#include <signal.h>
#include <stdlib.h>

static const char *setting_of(const char *key, const char *flag)
{
    const json_t *setting = KCACHE_JSON("config", "get", key, flag);
    return FORMAT("%s from %s", text_field(setting, "value"), text_field(setting, "origin"));
}

TEST(flag_outranks_the_environment_which_outranks_the_file)
{
    ck_assert_str_eq(setting_of("max_size", NULL), "10 GiB from default");
    file_write("config", "max_size = 1G\n");
    ck_assert_str_eq(setting_of("max-size", NULL), "1G from file");
    setenv("KCACHE_MAX_SIZE", "2G", true);
    ck_assert_str_eq(setting_of("KCACHE_MAX_SIZE", NULL), "2G from environment");
    ck_assert_str_eq(setting_of("max_size", "--set=max_size=3G"), "3G from flag");
    ck_assert_int_eq(number_field(KCACHE_JSON("stats", "--set=max_size=3G"), "max_bytes"),
                     3LL << 30);
}

static const char *const file_styles[] = {
    "seeds = é b\n",
    "\xef\xbb\xbfseeds=é b\r\nworkers=\r\n",
    "# comment\r[kcache]\r\t SEEDS \t= \"é b\" ; why",
    "seeds = x\nKCACHE_SEEDS = é b  # later lines win\n\n",
};

TEST_ROWS(config_file_means_the_same_in_any_style_and_paths_are_relative_to_it,
          COUNT_OF(file_styles))
{
    file_write("etc/config", file_styles[row]);
    setenv("KCACHE_CONFIG", "etc/config", true);
    ck_assert_str_eq(setting_of("seeds", NULL), FORMAT("%s from file", in_sandbox("etc/é b")));
}

TEST(bad_value_or_unknown_key_is_named_and_can_be_corrected)
{
    file_write("config", "# mine\nmax_sise = 1G\nworkers = many\n");
    assert_contains(KCACHE(1, "ls").err,
                    FORMAT("workers, on line 3 of %s, is 'many'", in_sandbox("config")));
    assert_contains(KCACHE(2, "config", "set", "workers", "few").err, "workers is 'few'");
    assert_contains(KCACHE(2, "config", "set", "wrokers", "1").err, "did you mean 'workers'?");
    assert_contains(KCACHE(0, "config", "set", "workers", "1").err, "line 2");
    assert_contains(KCACHE(0, "ls").err, "'max_sise' is not a setting; did you mean 'max_size'?");
    COMPILE(COMPILED, .source = "#define VALUE 1\n" PROBE);
    KCACHE(0, "config", "unset", "max_sise");
    ck_assert_str_eq((const char *)file_read("config").data, "# mine\nworkers = 1\n");
    setenv("KCACHE_MAXSIZE", "1G", true);
    assert_contains(KCACHE(0, "config").err, "'KCACHE_MAXSIZE' is not a setting");
}

TEST(set_reaches_a_running_daemon_and_keeps_the_file_private)
{
    for (int i = 0; i < 4; i++)
        COMPILE(COMPILED, .source = bulky_source(i, 200));
    pid_t daemon = daemon_pid();
    ck_assert_str_eq(KCACHE(0, "config", "set", "max_size", "600K").err, "");
    ck_assert_int_le(counted("disk_bytes"), 600 << 10);
    file_write("config", "max_size = 2G\n");
    kill(daemon, SIGHUP);
    AWAIT(counted("max_bytes") == 2LL << 30);
    ck_assert_int_eq(daemon_pid(), daemon);

    unlink("config");
    SHELL("echo \"a #b 'c\" | kcache config set remote_token -");
    ck_assert_str_eq(SHELL("stat -c %a config; cat config").out,
                     "600\nremote_token = \"a #b 'c\"\n");
    ck_assert_str_eq(setting_of("remote_token", NULL), "(hidden) from file");
}

TEST(setting_that_changes_after_the_daemon_started_applies_or_the_user_is_told_why_not)
{
    setenv("KCACHE_MAX_SIZE", "1G", true);
    counted("hits");
    setenv("KCACHE_MAX_SIZE", "1024 MiB", true);
    ck_assert_str_eq(KCACHE(0, "ls").err, "");
    setenv("KCACHE_MAX_SIZE", "2G", true);
    assert_contains(KCACHE(0, "ls").err,
                    "KCACHE_MAX_SIZE is '2G' here, but the running daemon has '1G'");
    setenv("KCACHE_LOG", "log", true);
    setenv("KCACHE_COMPILE_TIMEOUT", "100ms", true);
    REFUSED(KCACHE_ERROR_TIMEOUT, .source = ENDLESS);
    assert_contains((const char *)file_read("log").data, "takes effect after `kcache stop`");
}
