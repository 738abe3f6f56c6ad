/* What the commands that make entries share: running requests, and printing or writing the results.
 */
#pragma once

#include "client/cli/output/write.h"
#include "client/cli/requests.h"

/* The functions that return int give an exit status, and have reported any failure. */

/* Runs a job of this kind for each file and architecture on the command line. */
int files_run(struct command *command, enum job_kind kind);

/* Whether -o or --emit asks for code to be written. */
bool output_is_wanted(const struct command *command);

/* Refuses outputs that would overwrite each other, or a source. */
int outputs_check(struct command *command, const struct pending_requests *items);

/* Prints the outcome of one request, and writes its code if that is asked for. */
int result_report(struct command *command, const struct pending_request *pending, enum part part);
