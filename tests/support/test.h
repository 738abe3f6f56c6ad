/* Tests register themselves, and support/test.c runs them under Check. Each runs in a process and a
 * folder of its own, with a cache of its own; CK_RUN_CASE=name runs just one. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/clock.h"

#include <check.h>
#include <sys/types.h>
#include <unistd.h>

#define EXIT_SKIPPED 77

/* The body runs `count` times, with `row` from 0. */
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

/* A program may define this, to give a reason why none of its tests can run here, or NULL. */
const char *tests_skip_reason(void);

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "'%s' is not in:\n%.1500s", part, text)
#define assert_lacks(text, part)                                                                   \
    ck_assert_msg(!strstr(text, part), "'%s' is in:\n%.1500s", part, text)

/* Waits for what another process is bound to bring about. The test's time limit ends a hang. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    usleep(1000)

#define WORDS(...) ((const char *[]){__VA_ARGS__, NULL})

/* Lives as long as the test. */
extern struct arena scratch;
#define FORMAT(...) arena_format(&scratch, __VA_ARGS__)

/* Absolute paths into the source tree, the build tree and the test's own folder. */
const char *in_source(const char *path);
const char *in_build(const char *path);
const char *in_sandbox(const char *path);

/* These make the folders on the way. */
void file_write(const char *path, const char *text);
void file_write_bytes(const char *path, struct bytes content);
void file_link(const char *target, const char *path);
struct bytes file_read(const char *path);
bool file_exists(const char *path);

/* A seeded generator that gives the same numbers everywhere. */
unsigned random_below(uint64_t *state, unsigned bound);
