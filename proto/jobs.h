/* Lists the kinds of job. A job is a way to make a cache entry, such as a compile or a link. */
#pragma once

enum {
    JOB_NEEDS_NO_COMPILER = 1, /* The job runs even in cached-only mode. */
    /* The user may not know which kernels the input has, so the `kcache` command lists them. */
    JOB_TAKES_COMPILED_CODE = 2,
    /* No worker runs the job. The daemon gives one client a lease, and that client runs it. */
    JOB_RUN_BY_CALLER = 4,
    /* The job is a program's own call of its own compiler. KCACHE_ANY_NVRTC does not apply. */
    JOB_CALLERS_TOOL = 8,
};

/* Each row holds: the kind's number in a request, which never changes; its name; the verb for it in
 * an error; its traits; the client's function that plans it, in client/plan/jobs; and the
 * worker's function that runs it, in daemon/worker/jobs, or NULL if no worker does.
 *
 * NVCC makes an artifact for `--compiler nvcc`. TOOL is a program's own call of nvcc or ptxas. */
#define JOB_KINDS(X)                                                                               \
    X(0, COMPILE, "compile", 0, compile_plan, nvrtc_compile)                                       \
    X(1, ASSEMBLE, "assemble", JOB_TAKES_COMPILED_CODE, assemble_plan, nvjitlink_assemble)         \
    X(2, LINK, "link", 0, link_plan, nvjitlink_link)                                               \
    X(3, IMPORT, "take in", JOB_NEEDS_NO_COMPILER | JOB_TAKES_COMPILED_CODE, import_plan,          \
      import_run)                                                                                  \
    X(4, NVCC, "compile", JOB_RUN_BY_CALLER, nvcc_plan, NULL)                                      \
    X(5, TOOL, "compile", JOB_RUN_BY_CALLER | JOB_CALLERS_TOOL, tool_plan, NULL)                   \
    X(6, MEMOIZE, "compile", JOB_RUN_BY_CALLER | JOB_CALLERS_TOOL, memoize_plan, NULL)

enum job_kind {
#define X(number, name, ...) JOB_##name = (number),
    JOB_KINDS(X)
#undef X
    JOB_KIND_COUNT
};

struct job_kind_info {
    const char *verb;
    unsigned traits;
};

extern const struct job_kind_info job_kinds[JOB_KIND_COUNT];

/* The tool of the entries that are files of the driver's own cache. */
#define TOOL_DRIVER "driver"
