/* Names a run of `kcache exec`, and tells the daemon which entries the run has used. The daemon
 * keeps that in the remote, so that another machine can fetch them ahead. */
#pragma once

#include "cli/command.h"
#include "lib/base/table.h"

struct run_recorder {
    struct command *command;
    struct run_report report;
    struct table listed; /* The keys in the report. */
    off_t offset;        /* How much of the summary file has been read. */
    size_t reported;     /* How many of the keys have been reported. */
};

/* Names the run of the program in `words`, and puts the name in the environment. */
struct run_recorder run_recorder_start(struct command *command, const struct texts *words);

/* Call this now and then, and when the program has ended. A server may never end, so a run is also
 * reported whenever it has stopped asking for new entries. `fd` is the summary file. The lines that
 * have been read are discarded, unless the summary is to be printed. */
void run_recorder_report(struct run_recorder *recorder, int fd, bool has_ended);
