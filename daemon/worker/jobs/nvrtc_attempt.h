/* Loads the NVRTC library, and makes single calls of its compiler. */
#pragma once

#include "daemon/worker/job.h"

/* The values of nvrtcResult that matter here. */
enum {
    NVRTC_SUCCESS = 0,
    NVRTC_ERROR_OUT_OF_MEMORY = 1,
    NVRTC_ERROR_INVALID_INPUT = 3,
    NVRTC_ERROR_INVALID_OPTION = 5,
    NVRTC_ERROR_COMPILATION = 6,
    NVRTC_ERROR_BUILTIN_OPERATION_FAILURE = 7,
};

/* Loads the submission's NVRTC, unless this worker has already loaded it. */
bool nvrtc_load(struct job *job);

/* Checks that NVRTC knows the job's architecture. For a real GPU that is newer than NVRTC, it
 * changes the job to the newest PTX that NVRTC can make. */
bool nvrtc_arch_choose(struct job *job);

/* An attempt is one call of the compiler. The program's name, the in-memory headers and the
 * architecture come from the job. */
struct attempt {
    struct vfs *vfs;
    const char *source;
    struct texts options, expressions;
};

/* Returns an nvrtcResult. Puts the log in the job's artifact. On success, it also puts the compiled
 * code there. */
int nvrtc_attempt(struct job *job, const struct attempt *attempt);

bool nvrtc_has_pch(void);

/* Sets the most memory that a precompiled header may need. NVRTC's default of 256 MiB is too little
 * for <cute/tensor.hpp>. Only the first call counts, because a new heap voids every earlier header.
 * Memory that is not needed is never touched. */
void nvrtc_pch_heap_reserve(size_t bytes);

const char *nvrtc_describe(int result);
