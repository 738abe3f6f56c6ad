/* Reads a trace log, and merges its records into one list of what the run used: paths, variables
 * and searches of PATH. */
#pragma once

#include "tools/traced_run.h"

struct used_path {
    const char *path; /* As a manifest spells it, but with the real paths of real roots. */
    bool is_value;    /* The path is one of those in tool_values.h. */
    bool absent,
        present; /* What the run found. Neither is set for a path that it may have tried unseen. */
    bool written, is_program;
    const struct trace_record *opened; /* The first time that it was opened for reading, or NULL. */
    const char *resolved; /* For a VALUE_REAL_PATH: where the run found that the path led. */
    const char *alias;    /* The real path, if that is another path and the run used it too. */
    bool changed;         /* Two opens found different files. */
};
struct used_paths LIST_OF(struct used_path *);

/* The paths are in the order of their first use. Fails if the log cannot be the whole story of the
 * run, and says why. */
bool trace_read(const struct traced_run *run, const struct path_map *paths, struct used_paths *used,
                struct error *error);
