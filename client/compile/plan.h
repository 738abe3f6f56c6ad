/* A plan is a caller's request made ready to send: checked, read, rewritten and hashed. It borrows
 * the caller's strings. Zeroed is empty. */
#pragma once

#include "client/client.h"
#include "client/compile/path_map.h"
#include "lib/cuda/toolchain.h"
#include "proto/messages.h"

/* What a caller wants. */
struct job_spec {
    enum job_kind kind;
    kcache_request request;
    bool by_label; /* It is a fetch: the request has only a label and an architecture. */
    bool native;   /* Its architecture is spelled out, but is that of a GPU here. */

    /* It is a program's own call of NVRTC. Only that very compile will do, and if the shared daemon
     * cannot cache it, the caller has an NVRTC to turn to. */
    bool intercepted;
    bool relocatable; /* For such a call: its include folders get fixed names. */

    /* For a link: what the user calls each part, its code, and their name expressions. */
    struct texts titles;
    struct contents parts;
    struct pairs lowered;

    /* Nobody is waiting to run it. It is worth nothing unless it is stored and uploaded. */
    bool prewarm;
    bool for_bundle; /* It is prewarmed for a bundle, so its label is a leftover in the store. */
    const struct recording
        *recording;    /* If set, compile that again for the request's architecture. */
    uint64_t deadline; /* If 0, the request's own starts with its batch. */
};

struct plan {
    struct arena arena;
    const char *title; /* What the user calls the source. */
    struct request request;
    struct path_map paths;
    struct submission submission;
    struct wait_limit wait;
    struct bytes piped;       /* The source, if it came from a pipe. */
    const char *notes;        /* From the rewrite, to go before the compiler's log. */
    const char *uncacheable;  /* Why, or NULL. */
    const char *no_toolchain; /* Why there is none, or NULL. */
};

/* What a batch finds out once, for all of its plans. Zeroed is nothing yet. */
struct plan_context {
    kcache_client *client;
    bool searched;
    const struct toolchain *toolchain;
    struct error no_toolchain;
};

void plan_release(struct plan *plan);

/* The request's source, from memory or from its path, followed by a NUL if it is `text`. Sets
 * `piped` if the path is not a regular file. */
bool request_content(struct arena *arena, const kcache_request *request, bool text,
                     const struct wait_limit *wait, struct bytes *content, bool *piped,
                     struct error *error);

/* The steps that the kinds of job share. Each fills in a part of the plan. */

/* Checks a caller's array of strings against a limit, and borrows it as a list. */
bool plan_texts_borrow(struct texts *list, const char *const *items, size_t count, size_t limit,
                       const char *what, struct error *error);

/* Reads the caller's source or binary, as request_content does. */
bool plan_content_read(struct plan *plan, const struct job_spec *spec, bool text,
                       struct bytes *content, struct error *error);

/* Adds compiled code as the job's inputs. `titles` are what the user calls them. */
bool plan_inputs_add(struct plan *plan, struct contents inputs, struct texts titles,
                     struct error *error);

/* Turns nvcc's flags into NVRTC's, and chooses the architecture. */
bool plan_options_translate(struct plan *plan, kcache_client *client, const struct job_spec *spec,
                            struct error *error);

/* Sets the architecture to `wanted`, or else to the one that the options have `named`. */
bool plan_arch_choose(struct plan *plan, kcache_client *client, const char *wanted,
                      const struct texts *named, struct error *error);

/* Names NVRTC, or nvJitLink if the job is not a compile, in the submission. */
bool plan_toolchain_choose(struct plan *plan, struct plan_context *planning, struct error *error);

/* Plans one kind of job, given a plan that has its title, name and options. proto/jobs.h lists
 * these functions, and client/compile/jobs defines them. */
typedef bool job_planner(struct plan *plan, struct plan_context *planning,
                         const struct job_spec *spec, struct error *error);
#define X(number, name, verb, traits, plan, run) job_planner plan;
JOB_KINDS(X)
#undef X
