#include "tests/support/compile.h"

#include "lib/base/file.h"
#include "proto/limits.h"

#include <stdlib.h>

static struct kept LIST_OF(const void *) kept;

kcache_request request_complete(kcache_request request)
{
    request.size = sizeof request;
    if (!request.arch)
        request.arch = "sm_80";
    return request;
}

const kcache_artifact *compile_any(kcache_request request)
{
    kcache_artifact *artifact;
    kcache_error *error;
    request = request_complete(request);
    kcache_status status = kcache_compile(NULL, &request, &artifact, &error);
    ck_assert_msg(status == KCACHE_OK, "%s\n%.2000s", kcache_error_message(error),
                  kcache_error_log(error));
    LIST_PUSH(&scratch, &kept, artifact);
    return artifact;
}

const kcache_artifact *compile_expect(kcache_outcome outcome, kcache_request request)
{
    static int calls;
    const kcache_artifact *artifact = compile_any(request);
    calls++;
    ck_assert_msg(kcache_artifact_outcome(artifact) == outcome, "request %d had outcome %d, not %d",
                  calls, kcache_artifact_outcome(artifact), outcome);
    return artifact;
}

const char *call_expect(kcache_status expected, kcache_status status, kcache_error **error)
{
    ck_assert_msg(status == expected, "status %d, not %d: %s", status, expected,
                  kcache_error_message(*error));
    ck_assert_int_eq(kcache_error_status(*error), expected);
    LIST_PUSH(&scratch, &kept, *error);
    return kcache_error_message(*error);
}

const kcache_error *compile_refused(kcache_status status, kcache_request request)
{
    kcache_artifact *artifact;
    kcache_error *error;
    request = request_complete(request);
    call_expect(status, kcache_compile(NULL, &request, &artifact, &error), &error);
    ck_assert_ptr_null(artifact);
    return error;
}

struct bytes cubin_of(const kcache_artifact *artifact)
{
    size_t size;
    const void *cubin = kcache_artifact_cubin(artifact, &size);
    return bytes_of(cubin, size);
}

void file_await_settled(const char *path)
{
    struct loaded_file file;
    struct error error;
    AWAIT(file_load(&scratch, path, LIMIT_FILE_BYTES, NULL, &file, &error) && file.settled);
}

const char *toolkit_at(int index)
{
    const char *list = getenv("KCACHE_TEST_TOOLKITS");
    for (int i = 1; list && i < index; i++)
        list = strchr(list, ':') ? strchr(list, ':') + 1 : NULL;
    ck_assert_msg(list, "KCACHE_TEST_TOOLKITS lists fewer than %d folders", index);
    return FORMAT("%.*s", (int)strcspn(list, ":"), list);
}

const char *bulky_source(int number, size_t kibibytes)
{
    size_t size = kibibytes * 1024 * 4 / 3;
    char *noise = arena_new(&scratch, size + 1, 1);
    uint64_t state = (uint64_t)number;
    for (size_t i = 0; i < size; i++)
        noise[i] = (char)('0' + random_below(&state, 64));
    return FORMAT("/*%s*/\n#define VALUE %d\n" PROBE, noise, number);
}
