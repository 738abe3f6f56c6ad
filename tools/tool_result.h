/* Makes the job result of a traced run that succeeded: its manifest, and its artifact. */
#pragma once

#include "lib/cuda/tool_call.h"
#include "proto/messages.h"
#include "tools/traced_run.h"

struct tool_job {
    const struct submission *submission;
    const struct request *request;
    const struct path_map *paths;
    const char *source;           /* The file that the tool read as its one source, or NULL. */
    const struct tool_call *call; /* For a JOB_NVCC, only `tool` is set. */
    struct texts outputs;         /* The files that the tool was meant to write. */
    const char *unstorable; /* Why the caller knows that the result cannot be stored, or NULL. */
    const char *tie;        /* A value that the caller knows that the result depends on, or NULL. */
    bool has_colours;       /* The tool printed messages, which it colours on a terminal. */
};

/* The caller has put the code, the log and the name into `artifact`. If kcache
 * cannot be sure of all that the run depended on, the result has `unstored` set and no key. */
void tool_result_make(const struct traced_run *run, const struct tool_job *job,
                      struct artifact *artifact, struct job_result *result);
