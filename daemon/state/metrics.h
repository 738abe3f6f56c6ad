/* Keeps histograms of the daemon's latencies since it started. Use them only on the event loop. A
 * zeroed struct is empty. */
#pragma once

#include "proto/messages.h"

enum latency {
    LATENCY_HIT,     /* From a request's arrival to its answer. */
    LATENCY_QUEUE,   /* From a flight's creation until a worker takes the job. */
    LATENCY_COMPILE, /* From when a worker takes the job until its result. */
    LATENCY_REMOTE,  /* The time of a remote fetch, whether or not it finds an entry. */
    LATENCY_LEASE,   /* The time that this machine waited for the compile of another. */
    LATENCY_COUNT,
};

#define LATENCY_BUCKETS 18

struct metrics {
    struct histogram {
        uint64_t buckets[LATENCY_BUCKETS], microseconds;
    } latencies[LATENCY_COUNT];
};

/* Records the time that has passed since `since`, which is a reading of clock_microseconds. */
void metrics_observe(struct metrics *metrics, enum latency latency, uint64_t since);

/* Adds each histogram to a list of counters. */
void metrics_list(const struct metrics *metrics, struct arena *arena, struct counter_list *list);
