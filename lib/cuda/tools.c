#include "lib/cuda/tools.h"

#include "lib/base/text.h"

#define MAX_PATTERNS 12

/* Triton ships a second ptxas. Distributions add a target and a version to a compiler's name. */
static const struct {
    const char *name;
    const char *patterns[MAX_PATTERNS];
} tools[] = {
    [TOOL_NVCC] = {"nvcc", {"nvcc"}},
    [TOOL_PTXAS] = {"ptxas", {"ptxas", "ptxas-blackwell"}},
    [TOOL_GCC] = {"gcc",
                  {"gcc", "g++", "cc", "c++", "gcc-[0-9]*", "g++-[0-9]*", "*-linux-*[gc]++",
                   "*-linux-*cc", "*-linux-*g++-[0-9]*", "*-linux-*gcc-[0-9]*"}},
    [TOOL_CLANG] = {"clang", {"clang", "clang++", "clang-[0-9]*", "clang++-[0-9]*"}},
};

enum tool tool_of_path(const char *path)
{
    const char *name = text_base_name(path);
    for (enum tool tool = TOOL_NVCC; tool < COUNT_OF(tools); tool++)
        for (const char *const *pattern = tools[tool].patterns; *pattern; pattern++)
            if (text_matches_any(name, pattern, 1))
                return tool;
    return TOOL_NONE;
}

const char *tool_name(enum tool tool)
{
    return tools[tool].name;
}
