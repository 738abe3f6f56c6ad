/* Runs one job in a worker: reads the submission, calls the function for its kind, and replies. */
#pragma once

#include "proto/channel.h"

/* Runs the job that the frame submits, and queues the job result on the channel. Returns false if
 * this worker must exit. */
bool job_run(struct channel *daemon, const struct frame *frame);
