#include "tests/support/test.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/config/settings.h"
#include "proto/limits.h"
#include "tests/support/process.h"

#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#define TIME_LIMIT_SECONDS 240

/* GCC's sanitizers guess where a loaded library's thread-local storage is, and crash on a wrong
 * guess. This option turns the guessing off. */
#define TLS_OPTION "intercept_tls_get_addr=0"

struct arena scratch;
static Suite *suite;
static char root[] = "/tmp/kcache-test-XXXXXX";
static const char *sandbox;

const char *in_build(const char *path)
{
    const char *tests = path_folder(&scratch, path_resolve(&scratch, "/proc/self/exe"));
    return FORMAT("%s/%s", path_folder(&scratch, tests), path);
}

const char *in_source(const char *path)
{
    return path_resolve(&scratch, FORMAT("%s/%s", in_build(BUILD_TO_SOURCE), path));
}

const char *in_sandbox(const char *path)
{
    return FORMAT("%s/%s", sandbox, path);
}

void file_write_bytes(const char *path, struct bytes content)
{
    folders_make(path_folder(&scratch, path), 0755);
    FILE *file = fopen(path, "we");
    ck_assert_msg(file, "cannot write %s", path);
    ck_assert_uint_eq(fwrite(content.data, 1, content.size, file), content.size);
    ck_assert_int_eq(fclose(file), 0);
}

void file_write(const char *path, const char *text)
{
    file_write_bytes(path, bytes_of_text(text));
}

void file_link(const char *target, const char *path)
{
    folders_make(path_folder(&scratch, path), 0755);
    unlink(path);
    ck_assert_int_eq(symlink(target, path), 0);
}

struct bytes file_read(const char *path)
{
    struct loaded_file file;
    struct error error;
    ck_assert_msg(file_load(&scratch, path, LIMIT_ARTIFACT_BYTES, NULL, &file, &error), "%s",
                  error.text);
    return file.content;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

unsigned random_below(uint64_t *state, unsigned bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % bound;
}

static void sandbox_enter(void)
{
    sandbox = FORMAT("%s/%d", root, (int)getpid());
    ck_assert(mkdir(sandbox, 0755) == 0 && chdir(sandbox) == 0);
    unsetenv("PWD");
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
        if (name != SETTING_NVRTC)
            unsetenv(setting_table[name].variable);
    setenv("no_proxy", "127.0.0.1", true);
    setenv("KCACHE_CONFIG", in_sandbox("config"), true);
    setenv("KCACHE_SYSTEM_SOCKET", in_sandbox("system.socket"), true);
    setenv("KCACHE_DIR", in_sandbox("cache"), true);
    setenv("PATH", FORMAT("%s:%s", in_build("bin"), getenv("PATH")), true);

    /* Sanitizer reports go to files, because a daemon's reports would otherwise go unseen. */
    const char *options = FORMAT("log_path=%s:handle_segv=0:" TLS_OPTION, in_sandbox("report"));
    setenv("ASAN_OPTIONS", options, true);
    setenv("UBSAN_OPTIONS", options, true);
    setenv("TSAN_OPTIONS", options, true);
}

/* Fails the test only if the report has a finding. A process that is killed during its last check
 * for leaks leaves a report without one, such as "Unable to get registers from thread". */
static void report_check(const char *path)
{
    const char *report = (const char *)file_read(path).data;
    ck_assert_msg(!strstr(report, "Sanitizer") && !strstr(report, "runtime error"), "%.3000s",
                  report);
}

static void sandbox_leave(void)
{
    if (file_exists(in_sandbox("cache/socket")))
        process_run(WORDS("env", "-i", FORMAT("KCACHE_DIR=%s", in_sandbox("cache")),
                          in_build("bin/kcache"), "stop"));
    glob_t reports;
    if (glob(in_sandbox("report.*"), 0, NULL, &reports) == 0)
        for (size_t i = 0; i < reports.gl_pathc; i++)
            report_check(reports.gl_pathv[i]);
    globfree(&reports);
}

void test_register(const TTest *test, int rows)
{
    if (!suite)
        suite = suite_create(program_invocation_short_name);
    TCase *test_case = tcase_create(test->name);
    tcase_add_checked_fixture(test_case, sandbox_enter, sandbox_leave);
    tcase_set_timeout(test_case, TIME_LIMIT_SECONDS);
    tcase_add_loop_test(test_case, test, 0, rows);
    suite_add_tcase(suite, test_case);
}

__attribute__((weak)) const char *tests_skip_reason(void)
{
    return NULL;
}

__attribute__((visibility("default"))) const char *
asan_options(void) __asm__("__asan_default_options");
__attribute__((no_sanitize_address)) const char *asan_options(void)
{
    return TLS_OPTION;
}

/* Suppresses the leaks in NVIDIA's libraries, for the tests that call NVRTC themselves. */
__attribute__((visibility("default"))) const char *
lsan_suppressions(void) __asm__("__lsan_default_suppressions");
const char *lsan_suppressions(void)
{
    return "leak:libnvrtc\nleak:libnvJitLink\n";
}

static int path_remove(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

int main(void)
{
    const char *reason = tests_skip_reason();
    if (reason) {
        bool excused = !getenv("CI") || text_after(program_invocation_short_name, "gpu");
        printf("%s: %s\n", excused ? "skipped" : "CI must run these, but", reason);
        return excused ? EXIT_SKIPPED : EXIT_FAILURE;
    }
    if (!mkdtemp(root) || chmod(root, 0755) != 0) {
        perror(root);
        return EXIT_FAILURE;
    }
    check_set_max_msg_size(8192);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner) + (srunner_ntests_run(runner) == 0);
    srunner_free(runner);

    /* This also ends any daemon that a failed test left behind. */
    nftw(root, path_remove, 16, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
