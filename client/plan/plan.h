/* A plan is a caller's request made ready to send to the daemon: checked, read, rewritten and
 * hashed. A plan borrows the caller's strings. A zeroed plan is empty. */
#pragma once

#include "client/client.h"
#include "client/files/path_map.h"
#include "lib/cuda/nvcc_options.h"
#include "lib/cuda/tool_call.h"
#include "lib/cuda/toolchain.h"
#include "proto/messages.h"

/* A call of a tool that a program has made. */
struct tool_command {
    const char *name;    /* The path by which the tool was started. */
    const char *program; /* The executable's path. */
    struct tool_call call;
    struct pairs machine; /* What "native" means here, if the options use it. */
};

/* A job spec describes the job that a caller wants done. */
struct job_spec {
    enum job_kind kind;
    kcache_request request;
    bool by_label; /* The job is a fetch, so the request has only a label and an architecture. */
    bool native;   /* The architecture is spelled out, but is that of a local GPU. */

    /* The hook intercepted a program's own call of NVRTC. Only an entry for exactly that compile
     * may be served. If the shared daemon cannot cache the compile, the caller uses its own
     * NVRTC. */
    bool intercepted;
    bool relocatable;    /* For an intercepted call, the include folders get fixed names. */
    bool is_link_input;  /* The options are shared with a link, which uses those for linkers. */
    bool keeps_manifest; /* The finished request has its entry's manifest. */

    /* For a link: the user's name for each input, each input's code, and the mangled names of the
     * inputs' name expressions. */
    struct texts titles;
    struct contents parts;
    struct pairs lowered;

    const struct tool_command *tool; /* For JOB_TOOL, which is always intercepted. */
    const kcache_job *memoized;      /* For JOB_MEMOIZE. */
    uint64_t
        getter; /* For kcache_get, a number that identifies the calling thread, and otherwise 0. */
    bool puts;  /* For kcache_put. */

    /* Nobody is waiting to run the kernel, so the job is useless unless its result is stored and
     * uploaded. */
    bool prewarm;
    bool prefetch; /* Nobody is waiting for the kernel yet. */
    /* The job prewarms for a bundle. Its label is for the bundle, and is not set in the store. */
    bool for_bundle;
    const struct recording
        *recording; /* If set, the recorded compile is rebuilt for the request's architecture. */
    /* If 0, the request's deadline_ms counts from when the batch begins the request. */
    uint64_t deadline;
};

struct plan {
    struct arena arena;
    const char *title;       /* What the user calls the source. */
    const char *source_path; /* For JOB_NVCC, the source's path as the user spelled it. */
    struct request request;
    struct path_map paths;
    struct submission submission;
    struct wait_limit wait;
    struct texts options_files;
    struct texts tool_arguments; /* For JOB_TOOL, the call's words as the tool is given them. */
    struct bytes piped;          /* The source, if it came from a pipe. */
    const char *notes;           /* The rewrite's notes, which go before the compiler's log. */
    const char *uncacheable;     /* Why the request cannot be cached, or NULL. */
    const char *no_toolchain;    /* Why there is no toolchain, or NULL. */
    bool may_compile;            /* A miss would be compiled, and would be no error. */
};

/* The result of the search for a toolchain, which a batch does once for all of its plans. The
 * caller sets `client`, and zeroes the rest. */
struct plan_context {
    kcache_client *client;
    bool searched;
    const struct toolchain *toolchain;
    struct error no_toolchain;
    bool remembered; /* `no_toolchain` comes from an earlier call's search. */
};

void plan_release(struct plan *plan);

/* Gets the request's source, from memory or from its path. If `text` is true, a NUL follows the
 * content. Sets `piped` if the path is not a regular file. */
bool request_content(struct arena *arena, const kcache_request *request, bool text,
                     const struct wait_limit *wait, struct bytes *content, bool *piped,
                     struct error *error);

/* The functions below are the steps that the kinds of job share. Each fills in a part of the
 * plan. */

/* Checks a caller's array of strings against a limit, and borrows it as a list. */
bool plan_texts_borrow(struct texts *list, const char *const *items, size_t count, size_t limit,
                       const char *what, struct error *error);

/* Reads the caller's source or binary, as request_content does. */
bool plan_content_read(struct plan *plan, const struct job_spec *spec, bool text,
                       struct bytes *content, struct error *error);

/* Adds compiled code as the job's inputs. `titles` are the user's names for the inputs. */
bool plan_inputs_add(struct plan *plan, struct contents inputs, struct texts titles,
                     struct error *error);

/* Turns nvcc's flags into NVRTC's, and chooses the architecture. */
bool plan_options_translate(struct plan *plan, kcache_client *client, const struct job_spec *spec,
                            struct error *error);

/* Sets the architecture to `wanted`. If `wanted` is empty, uses `named`, the architectures that the
 * options name, or else the local GPU's. */
bool plan_arch_choose(struct plan *plan, kcache_client *client, const char *wanted,
                      const struct named_archs *named, struct error *error);

/* Names the compiler in the submission: NVRTC for a compile, and nvJitLink for any other job. */
bool plan_toolchain_choose(struct plan *plan, struct plan_context *planning, struct error *error);

/* Names a tool in the submission. `program` is its path, or empty if there is no such tool. */
bool plan_tool_choose(struct plan *plan, const kcache_client *client, const char *program,
                      struct error *error);

/* Puts the working folder into the request. */
bool plan_folder_add(struct plan *plan, struct error *error);

/* Plans one kind of job, given a plan that has its title, name and options. proto/jobs.h lists
 * these functions, and client/plan/jobs defines them. */
typedef bool job_planner(struct plan *plan, struct plan_context *planning,
                         const struct job_spec *spec, struct error *error);
#define X(number, name, verb, traits, plan, run) job_planner plan;
JOB_KINDS(X)
#undef X
