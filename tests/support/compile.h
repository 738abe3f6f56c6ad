/* One-line helpers that compile through libkcache and check the result. Artifacts and errors live
 * until the test ends, so the caller frees nothing. */
#pragma once

#include "kcache.h"
#include "tests/support/process.h"

#define COMPILED KCACHE_OUTCOME_COMPILED
#define HIT KCACHE_OUTCOME_HIT

/* A kernel that stores the macro VALUE. The value shows in the PTX, where assert_value finds it. */
#define PROBE "extern \"C\" __global__ void probe(int *out) { *out = VALUE; }\n"

/* A source that keeps NVRTC's front end busy for far longer than any test waits. */
#define ENDLESS                                                                                    \
    "template <int depth, long at> struct Tree {\n"                                                \
    "    enum { sum = Tree<depth - 1, 2 * at>::sum ^ Tree<depth - 1, 2 * at + 1>::sum };\n"        \
    "};\n"                                                                                         \
    "template <long at> struct Tree<0, at> { enum { sum = 1 }; };\n"                               \
    "extern \"C\" __global__ void k(int *out) { *out = Tree<40, 1>::sum; }\n"

#define LIST_MEMBERS(list, count, ...)                                                             \
    .list = (const char *[]){__VA_ARGS__}, .count = COUNT_OF(((const char *[]){__VA_ARGS__}))
#define OPTIONS(...) LIST_MEMBERS(options, option_count, __VA_ARGS__)
#define NAMES(...) LIST_MEMBERS(names, name_count, __VA_ARGS__)

/* Sets the request's `size`. Also sets its architecture to sm_80 if it names none. */
kcache_request request_complete(kcache_request request);

/* These compile a request, and fail the test unless it ends with `outcome` or `status`. */
#define COMPILE(outcome, ...) compile_expect(outcome, (kcache_request){__VA_ARGS__})
#define REFUSED(status, ...) compile_refused(status, (kcache_request){__VA_ARGS__})
const kcache_artifact *compile_expect(kcache_outcome outcome, kcache_request request);
const kcache_error *compile_refused(kcache_status status, kcache_request request);

/* Compiles a request that must succeed, with any outcome. */
const kcache_artifact *compile_any(kcache_request request);

/* Checks the `status` and `error` that a library call returned, and fails the test unless the
 * status is `expected`. Returns the error's message. */
const char *call_expect(kcache_status expected, kcache_status status, kcache_error **error);

#define assert_value(artifact, value)                                                              \
    assert_contains(kcache_artifact_ptx(artifact, NULL), FORMAT(", %d;", value))

struct bytes cubin_of(const kcache_artifact *artifact);

/* Waits until the file is old enough for its stat hash to be trusted. */
void file_await_settled(const char *path);

/* Returns one of the folders in KCACHE_TEST_TOOLKITS. `index` counts from 1. */
const char *toolkit_at(int index);

/* Returns PROBE with `number` as its VALUE, padded so that the source cannot be compressed below
 * about `kibibytes`. */
const char *bulky_source(int number, size_t kibibytes);
