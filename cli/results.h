/* Runs the requests of the commands that make entries, and prints or writes the results. */
#pragma once

#include "cli/output/write.h"
#include "cli/requests.h"

/* The functions that return int print any error, and return an exit status. */

/* Runs a job of this kind for each file and architecture on the command line. */
int file_jobs_run(struct command *command, enum job_kind kind);

/* Returns true if -o or --emit asks for code to be written. */
bool output_is_wanted(const struct command *command);

/* Refuses output paths that would overwrite each other or a source file. */
int outputs_check(struct command *command, const struct pending_requests *requests, enum part part);

/* Prints the outcome of one request, and writes the code if -o or --emit asks for it. */
int result_report(struct command *command, const struct pending_request *pending, enum part part);
