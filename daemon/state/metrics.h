/* Latency histograms, since the daemon started. All on the loop. Zeroed is empty. */
#pragma once

#include "proto/messages.h"

enum latency {
    LATENCY_HIT,     /* From a request's arrival to its answer. */
    LATENCY_QUEUE,   /* From a flight's start to its worker's. */
    LATENCY_COMPILE, /* From there to its product. */
    LATENCY_REMOTE,  /* Of a fetch, found or not. */
    LATENCY_COUNT,
};

#define LATENCY_BUCKETS 18

struct metrics {
    struct histogram {
        uint64_t buckets[LATENCY_BUCKETS], microseconds;
    } latencies[LATENCY_COUNT];
};

/* `since` is a reading of clock_microseconds. */
void metrics_observe(struct metrics *metrics, enum latency latency, uint64_t since);

/* Adds each histogram to a list of counters. */
void metrics_list(const struct metrics *metrics, struct arena *arena, struct counter_list *list);
