#include "daemon/state/metrics.h"

#include "lib/base/clock.h"

/* The bounds are 10 µs, 30 µs, 100 µs and so on. The last bucket has no bound. */
static uint64_t bucket_bound(size_t bucket)
{
    uint64_t bound = bucket % 2 ? 30 : 10;
    for (size_t i = 0; i < bucket / 2; i++)
        bound *= 10;
    return bound;
}

void metrics_observe(struct metrics *metrics, enum latency latency, uint64_t since)
{
    struct histogram *histogram = &metrics->latencies[latency];
    uint64_t microseconds = clock_microseconds() - since;
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS - 1 && microseconds > bucket_bound(bucket))
        bucket++;
    histogram->buckets[bucket]++;
    histogram->microseconds += microseconds;
}

static void histogram_report(struct arena *arena, const char *name,
                             const struct histogram *histogram, struct counter_list *list)
{
    uint64_t count = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        count += histogram->buckets[i];
        if (i < LATENCY_BUCKETS - 1)
            LIST_PUSH(
                arena, list,
                {arena_format(arena, "latency.%s.within.%ju", name, (uintmax_t)bucket_bound(i)),
                 count});
    }
    LIST_PUSH(arena, list, {arena_format(arena, "latency.%s.count", name), count});
    LIST_PUSH(arena, list, {arena_format(arena, "latency.%s.sum", name), histogram->microseconds});
}

void metrics_list(const struct metrics *metrics, struct arena *arena, struct counter_list *list)
{
    static const char *const names[LATENCY_COUNT] = {"hit", "queue", "compile", "remote", "lease"};
    for (size_t i = 0; i < LATENCY_COUNT; i++)
        histogram_report(arena, names[i], &metrics->latencies[i], list);
}
