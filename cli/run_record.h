/* Names a run of `kcache exec`, and tells the daemon which entries the run has used. The daemon
 * keeps that in the remote, so that another machine can fetch them ahead. */
#pragma once

#include "cli/command.h"

struct run_recorder {
    struct run_identity run;
    /* The size of the summary file when it was last looked at, and when it was last reported. */
    off_t seen, reported;
};

/* Names the run of the program in `words`, and puts the name in the environment. */
struct run_recorder run_recorder_start(struct command *command, const struct texts *words);

/* Call this now and then, and when the program has ended. A server may never end, so a run is also
 * reported whenever it has stopped asking for entries. `path` is the summary file. */
void run_recorder_report(struct run_recorder *recorder, kcache_client *client, const char *path,
                         bool has_ended);
