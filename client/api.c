#include "client/api.h"

#include "lib/base/text.h"

#include <stdlib.h>

#define SAME_STATUS(name) ((int)KCACHE_ERROR_##name == (int)STATUS_##name)
_Static_assert(SAME_STATUS(INVALID) && SAME_STATUS(NOT_FOUND) && SAME_STATUS(NOT_CACHED) &&
                   SAME_STATUS(COMPILE) && SAME_STATUS(TOOLCHAIN) && SAME_STATUS(DRIVER) &&
                   SAME_STATUS(DAEMON) && SAME_STATUS(TIMEOUT) && SAME_STATUS(CRASHED) &&
                   SAME_STATUS(LIMIT) && SAME_STATUS(IO) && SAME_STATUS(MEMORY) &&
                   SAME_STATUS(CANCELLED),
               "the wire's statuses are the public ones");

/* No option struct will ever be this large, so a larger size means that the caller never set it. */
#define OPTIONS_MAX_BYTES 4096

struct kcache_error {
    kcache_status status;
    const char *message, *log;
    char text[];
};

/* Returned when there is no memory to allocate an error. */
static const kcache_error no_memory = {KCACHE_ERROR_MEMORY, "out of memory", ""};

const char *kcache_version(void)
{
    return KCACHE_RELEASE;
}

bool options_copy(void *ours, size_t our_size, const void *theirs, const char *name,
                  struct error *error)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;
    if (theirs && size == our_size) {
        memcpy(ours, theirs, our_size);
        return true;
    }
    memset(ours, 0, our_size);
    if (!theirs)
        return true;
    if (size < sizeof size || size % sizeof size || size > OPTIONS_MAX_BYTES)
        return FAIL(error, STATUS_INVALID, "the size in a %s is %zu: set it to sizeof(%s)", name,
                    size, name);
    for (size_t i = our_size; i < size; i++)
        if (((const uint8_t *)theirs)[i])
            return FAIL(error, STATUS_INVALID,
                        "a %s sets a member that libkcache %s lacks: upgrade the library", name,
                        KCACHE_RELEASE);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return true;
}

kcache_status failure_report(const struct error *error, const char *log, kcache_error **out)
{
    bool internal = error->status >= STATUS_RETRY;
    kcache_status status = internal ? KCACHE_ERROR_DAEMON : (kcache_status)error->status;
    if (!out)
        return status;

    size_t message_size = strlen(error->text) + 1;
    size_t log_size = strlen(log) + 1;
    kcache_error *result = malloc(sizeof *result + message_size + log_size);
    if (!result) {
        *out = (kcache_error *)&no_memory;
        return no_memory.status;
    }
    result->status = status;
    result->message = memcpy(result->text, error->text, message_size);
    result->log = memcpy(result->text + message_size, log, log_size);
    *out = result;
    return status;
}

kcache_status status_report(bool succeeded, const struct error *error, kcache_error **out)
{
    if (!succeeded)
        return failure_report(error, "", out);
    if (out)
        *out = NULL;
    return KCACHE_OK;
}

kcache_status kcache_error_status(const kcache_error *error)
{
    return error ? error->status : KCACHE_OK;
}

const char *kcache_error_message(const kcache_error *error)
{
    return error ? error->message : "";
}

const char *kcache_error_log(const kcache_error *error)
{
    return error ? error->log : "";
}

void kcache_error_free(kcache_error *error)
{
    if (error != &no_memory)
        free(error);
}
