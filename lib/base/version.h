/* Checks a library's version at run time, because a program may meet an older library than the one
 * that it was built with. cmake/dependencies.cmake defines the minimums. */
#pragma once

#include "lib/base/error.h"

#include <string.h>

static inline bool version_check(const char *library, const char *found, const char *minimum,
                                 enum status status, struct error *error)
{
    return strverscmp(found, minimum) >= 0 ||
           FAIL(error, status,
                "%s is %s here, but kcache needs %s or later: upgrade it, or use kcache's tarball",
                library, found, minimum);
}
