/* Lists the command-line tools whose calls kcache caches. */
#pragma once

#include <stdbool.h>

enum tool {
    TOOL_NONE,
    TOOL_NVCC,
    TOOL_PTXAS,
    TOOL_GCC,
    TOOL_CLANG,
};

/* The tool that a path names, going by its last component. */
enum tool tool_of_path(const char *path);
const char *tool_name(enum tool tool);

static inline bool tool_is_host_compiler(enum tool tool)
{
    return tool == TOOL_GCC || tool == TOOL_CLANG;
}
