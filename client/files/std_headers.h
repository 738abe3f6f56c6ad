/* The table of the C and C++ standard headers that kcache gives to NVRTC. The headers come from
 * client/files/std_headers, and are built into the library. */
#pragma once

#include "lib/base/text.h"

struct standard_header {
    const char *name;
    const unsigned char *text;
    size_t size;
};

/* The build generates this table. It ends with a row whose name is NULL. */
extern const struct standard_header standard_headers[];

static inline const struct standard_header *standard_header_find(const char *name)
{
    for (const struct standard_header *header = standard_headers; header->name; header++)
        if (header->name[0] == name[0] && text_equal(header->name, name))
            return header;
    return NULL;
}
