/* Tests libkcache by failing each of its allocations in turn. The linker redirects all of them to
 * the wrappers in this file. */
#include "tests/support/compile.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *block, size_t size) __asm__("__real_realloc");
void *our_malloc(size_t size) __asm__("__wrap_malloc");
void *our_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *our_realloc(void *block, size_t size) __asm__("__wrap_realloc");

static struct {
    long left; /* How many allocations succeed before the failure. If negative, none fails. */
    bool lasting, fired;
} fault = {-1};

static bool allocation_should_fail(void)
{
    bool due = fault.left == 0;
    fault.fired |= due;
    if (fault.left > 0 || (due && !fault.lasting))
        fault.left--;
    if (due)
        errno = ENOMEM;
    return due;
}

void *our_malloc(size_t size)
{
    return allocation_should_fail() ? NULL : real_malloc(size);
}

void *our_calloc(size_t count, size_t size)
{
    return allocation_should_fail() ? NULL : real_calloc(count, size);
}

void *our_realloc(void *block, size_t size)
{
    return allocation_should_fail() ? NULL : real_realloc(block, size);
}

enum journey {
    JOURNEY_HIT,
    JOURNEY_MISS,
    JOURNEY_FETCH,
    JOURNEY_LINK,
    JOURNEY_COUNT
};

static kcache_status journey_make(enum journey journey, const kcache_request *request,
                                  kcache_artifact **artifact, kcache_error **error)
{
    static int argument;
    kcache_client *client = NULL;
    kcache_module *module = NULL;
    kcache_kernel *kernel;
    kcache_status status = kcache_client_new(NULL, &client, error);
    if (!status && journey == JOURNEY_FETCH)
        status = kcache_fetch(client, request->label, "sm_80", artifact, error);
    else if (!status && journey == JOURNEY_LINK)
        status = kcache_link(client, request, 1,
                             &(kcache_link_options){sizeof(kcache_link_options), "sm_80"}, artifact,
                             error);
    else if (!status)
        status = kcache_compile(client, request, artifact, error);
    status = status ? status : kcache_module_load(*artifact, &module, error);
    status = status ? status : kcache_module_kernel(module, "probe", &kernel, error);
    status = status
                 ? status
                 : kcache_launch(kernel,
                                 &(kcache_launch_options){sizeof(kcache_launch_options), {1}, {1}},
                                 (void *[]){&argument}, error);
    kcache_module_free(module);
    kcache_client_free(client);
    return status;
}

TEST_ROWS(each_failed_allocation_gives_the_right_kernel_or_says_out_of_memory, 2 * JOURNEY_COUNT)
{
    enum journey journey = (enum journey)row % JOURNEY_COUNT;
    setenv("FAKE_GPUS", "80", true);
    ck_assert_ptr_nonnull(dlopen(in_build("tests/fake/libcuda.so.1"), RTLD_NOW));
    file_write("p/k.cu", "#include <stdint.h>\n#include <v.h>\n#warning noted\n" PROBE);
    /* The header and an option are padded, so that the arenas need new blocks at many points. */
    file_write("p/i/v.h", FORMAT("%5000s#define VALUE 101\n", ""));
    kcache_request request = request_complete(
        (kcache_request){.path = "p/k.cu",
                         OPTIONS("-Ip/i", "-O3", FORMAT("-DPADDING=%03000d", 0), "-Ip/none"),
                         .label = journey == JOURNEY_LINK ? NULL : "k"});
    kcache_artifact *reference = NULL;
    ck_assert_int_eq(
        journey_make(journey == JOURNEY_FETCH ? JOURNEY_HIT : journey, &request, &reference, NULL),
        KCACHE_OK);

    long nth = 0;
    for (bool fired = true; fired; nth++) {
        kcache_artifact *artifact = NULL;
        kcache_error *error;
        if (journey == JOURNEY_MISS)
            KCACHE(0, "clear", "--all");
        fault = (__typeof__(fault)){nth, row >= JOURNEY_COUNT, false};
        kcache_status status = journey_make(journey, &request, &artifact, &error);
        fault.left = -1;
        fired = fault.fired;
        ck_assert_msg(!status || (fired && status == KCACHE_ERROR_MEMORY), "allocation %ld: %s",
                      nth, kcache_error_message(error));
        ck_assert(!artifact || bytes_equal(cubin_of(artifact), cubin_of(reference)));
        kcache_error_free(error);
        kcache_artifact_free(artifact);
    }
    ck_assert_int_gt(nth, 10);
    kcache_artifact_free(reference);
    KCACHE(0, "verify");
}
