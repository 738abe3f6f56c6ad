/* Runs one job in a worker: reads the submission, calls the function for its kind, and replies. */
#pragma once

#include "proto/channel.h"

/* Does what the frame asks, and queues the product. False if this worker should do no more. */
bool job_run(struct channel *daemon, const struct frame *frame);
