/* The test harness, which is built on the Check library. Tests register themselves, and test.c runs
 * them. Each test has its own process, folder and cache. CK_RUN_CASE=name runs a single test. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/clock.h"

#include <check.h>
#include <sys/types.h>
#include <unistd.h>

#define EXIT_SKIPPED 77

/* Defines a test whose body runs `count` times. `row` numbers the runs from 0. */
#define TEST_ROWS(name, count)                                                                     \
    static void name(int row);                                                                     \
    __attribute__((constructor)) static void name##_register(void)                                 \
    {                                                                                              \
        static const TTest test = {#name, name, __FILE__, __LINE__};                               \
        test_register(&test, (int)(count));                                                        \
    }                                                                                              \
    static void name(__attribute__((unused)) int row)

#define TEST(name) TEST_ROWS(name, 1)

void test_register(const TTest *test, int rows);

/* A test program may define this function. It returns the reason why none of the program's tests
 * can run here, or NULL if they can. */
const char *tests_skip_reason(void);

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "'%s' is not in:\n%.1500s", part, text)
#define assert_lacks(text, part)                                                                   \
    ck_assert_msg(!strstr(text, part), "'%s' is in:\n%.1500s", part, text)

/* Polls until another process makes `condition` true. The test's time limit ends a hang. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    usleep(1000)

#define WORDS(...) ((const char *[]){__VA_ARGS__, NULL})

/* This arena lives until the test ends. */
extern struct arena scratch;
#define FORMAT(...) arena_format(&scratch, __VA_ARGS__)

/* These return absolute paths in the source tree, the build tree and the test's own folder. */
const char *in_source(const char *path);
const char *in_build(const char *path);
const char *in_sandbox(const char *path);

/* These create any missing parent folders. */
void file_write(const char *path, const char *text);
void file_write_bytes(const char *path, struct bytes content);
void file_link(const char *target, const char *path);
struct bytes file_read(const char *path);
bool file_exists(const char *path);

/* Returns a pseudo-random number below `bound`. A seed gives the same numbers on every machine. */
unsigned random_below(uint64_t *state, unsigned bound);
