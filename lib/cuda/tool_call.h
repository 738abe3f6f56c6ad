/* Reads a tool's command line: what it compiles or links, what it writes, and whether it can be
 * cached. Options files and NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS are read too. */
#pragma once

#include "lib/cuda/tool_options.h"
#include "lib/cuda/tools.h"

#define OUTPUT_OBJECT "object"
#define OUTPUT_EXECUTABLE "executable" /* A program or a shared library. */

struct tool_word {
    const char *text;
    enum tool_role role; /* An option and its value have the same role. */
    const char *path;    /* The end of `text`, if that is a path, and otherwise NULL. */
};
struct tool_words LIST_OF(struct tool_word);

struct tool_call {
    enum tool tool;
    struct pair bypass; /* The kind and the detail of why it cannot be cached. NULL if it can. */

    struct tool_words words;  /* One for each argument. */
    struct texts other_words; /* The words in options files and in variables. */
    struct texts inputs;
    const char *source;      /* The one input of a call that does not link, or NULL. */
    const char *title;       /* The source, or the output of a link. NULL if there is no input. */
    const char *output_name; /* "cubin", "ptx", "fatbin", "optixir", or one of the two above. */
    const char *output;      /* The path that the tool will write. */
    const char *depfile;     /* Likewise, or NULL. */
    bool output_is_named;    /* The command line gives the output's path outright. */
    bool uses_output_name;   /* The output's path can reach the output itself. */
    /* The depfile's target, unless there is no depfile or -MT names it. */
    const char *default_target;

    struct texts archs; /* The targets, in the tool's spelling, each once. */
    bool compiles, links, relocatable, debug, host_debug, line_info;
    bool minds_paths; /* An option matches, rewrites or hashes the paths of the sources. */
    bool all_cuda;    /* -x cu makes every source CUDA. */
    bool native_gpu, native_cpu; /* The output depends on this machine's GPUs, or its processor. */
};

/* `arguments` does not include the program's name. The result borrows from it. */
struct tool_call tool_call_read(struct arena *arena, enum tool tool, const struct texts *arguments);

/* Returns true if the path has the name of an object, an archive or a shared library. */
bool path_is_link_input(const char *path);
