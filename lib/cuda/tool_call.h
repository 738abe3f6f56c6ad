/* Reads a command line of nvcc or ptxas: what it compiles, what it writes, and whether it can be
 * cached. Options files and NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS are read too. */
#pragma once

#include "lib/base/arena.h"

enum tool {
    TOOL_NONE,
    TOOL_NVCC,
    TOOL_PTXAS,
};

/* The tool that a path names, going by its last component. */
enum tool tool_of_path(const char *path);
const char *tool_name(enum tool tool);

struct tool_call {
    enum tool tool;
    struct pair bypass; /* The kind and the detail of why it cannot be cached. NULL if it can. */

    const char *source;
    const char *output_name; /* "cubin", "ptx", "fatbin" or "object". */
    const char *output;      /* The path that the tool will write. */
    const char *depfile;     /* Likewise, or NULL. */
    bool output_is_named;    /* The command line gives the output's path outright. */
    bool uses_output_name;   /* The output's path can reach the output itself. */
    const char
        *default_target; /* The depfile's target, unless there is no depfile or -MT names it. */

    struct texts options; /* The arguments, but for the source and those that name the outputs. */
    struct texts archs;   /* The targets, in the tool's spelling, each once. */
    bool relocatable, debug, line_info;
    bool native_gpu, native_cpu; /* The output depends on this machine's GPUs, or its processor. */
};

/* `arguments` does not include the program's name. The result borrows from it. */
struct tool_call tool_call_read(struct arena *arena, enum tool tool, const struct texts *arguments);
