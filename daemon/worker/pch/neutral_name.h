/* A precompiled header is made under a neutral program name, so that it can serve programs of any
 * name in the same folder. NVRTC takes private names and __FILE__ from the program that uses the
 * header. That leaves two ways for a prefix to depend on the name, which this module rules out. */
#pragma once

#include "daemon/worker/files/client_files.h"

/* Returns the request's name with a neutral last component. */
const char *neutral_name_of(struct arena *arena, const struct request *request);

/* Returns true if the prefix may have expanded __BASE_FILE__. `fd` is its precompiled header. */
bool neutral_name_was_expanded(int fd);

/* Returns true if the prefix looked for a file that has the program's name. In an ordinary compile,
 * it might have found the program itself. */
bool program_name_was_sought(const struct snapshot *snapshot, const struct request *request);
