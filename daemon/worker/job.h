/* Holds the state of one job in a worker, from the submission to the job result. All of the job's
 * data is allocated in its arena. */
#pragma once

#include "daemon/worker/files/vfs.h"
#include "lib/cuda/arch.h"

struct job {
    struct arena arena;
    struct submission submission;
    struct request request;
    struct arch arch;
    struct client_files files;
    struct vfs vfs;
    struct artifact artifact; /* On failure, only the artifact's log is valid. */
    struct error error;
    bool made_pch;    /* The last attempt created a precompiled header. */
    bool precompiled; /* The job used a precompiled header. */
    bool must_exit;   /* This worker must exit after the job. */
};
