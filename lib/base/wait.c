#include "lib/base/wait.h"

#include "lib/base/clock.h"

int wait_milliseconds(const struct wait_limit *limit)
{
    int left = milliseconds_until(limit->deadline);
    return limit->cancelled && (left < 0 || left > CANCEL_POLL_MILLISECONDS)
               ? CANCEL_POLL_MILLISECONDS
               : left;
}

bool wait_may_continue(const struct wait_limit *limit, const char *what, struct error *error)
{
    if (limit->cancelled && limit->cancelled(limit->context))
        return FAIL(error, STATUS_CANCELLED, "the call was cancelled while it waited for %s", what);
    return milliseconds_until(limit->deadline) ||
           FAIL(error, STATUS_TIMEOUT, "the deadline passed while the call waited for %s", what);
}
