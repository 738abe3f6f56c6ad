/* One submission, from its arrival to its product. Everything lives in the job's arena. */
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
    struct artifact artifact; /* On failure, only its log counts. */
    struct error error;
    bool made_header; /* Its last attempt made a precompiled one. */
    bool precompiled; /* It used a precompiled header. */
    bool must_exit;   /* This worker should do no more. */
};
