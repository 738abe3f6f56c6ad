#include "proto/jobs.h"

const struct job_kind_info job_kinds[JOB_KIND_COUNT] = {
#define X(number, name, verb, traits, ...) [number] = {verb, traits},
    JOB_KINDS(X)
#undef X
};
