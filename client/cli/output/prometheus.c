#include "client/cli/output/prometheus.h"

#include "lib/base/clock.h"

#include <stdio.h>
#include <stdlib.h>

static const struct metric {
    const char *name, *counter;
    const char *label; /* If set, there is a series for each of the counter's kinds. */
    const char *help;
} metrics[] = {
    {"hits_total", "hits", NULL, "Requests served with no compile."},
    {"tier_hits_total", "hits.", "tier", "Of those, the ones from a seed or the remote."},
    {"misses_total", "misses", NULL, "Requests that found no entry."},
    {"miss_causes_total", "misses.", "cause", "Those, by their first cause."},
    {"compiles_total", "compiles", NULL, "Compiles that succeeded."},
    {"precompiled_total", "precompiled", NULL,
     "Of those, the ones that used a precompiled header."},
    {"failures_total", "failures", NULL, "Compiles that failed."},
    {"joined_total", "joined", NULL, "Requests served by another's compile."},
    {"bypasses_total", "bypasses", NULL, "Compiles that kcache exec left to NVRTC."},
    {"evictions_total", "evictions", NULL, "Entries evicted."},
    {"uploads_total", "uploads", NULL, "Entries uploaded to the remote."},
    {"failed_uploads_total", "failed_uploads", NULL, "Uploads that failed or were given up."},
    {"remote_errors_total", "remote_errors", NULL, "Fetches that failed or timed out."},
    {"saved_seconds_total", "saved_microseconds", NULL, "Compile time that hits saved."},
    {"entries", "entries", NULL, "Entries in the store."},
    {"stored_bytes", "bytes", NULL, "Their size, as stored."},
    {"disk_bytes", "disk_bytes", NULL, "The size of the store's files."},
    {"limit_bytes", "max_bytes", NULL, "The limit on that."},
    {"running_compiles", "running", NULL, "Compiles under way."},
    {"queued_compiles", "queued", NULL, "Compiles that wait for a worker."},
    {"waiting_requests", "waiting", NULL, "Requests that wait for either."},
    {"worker_limit", "most_workers", NULL, "The most compiles at once."},
    {"pending_uploads", "pending_uploads", NULL, "Uploads queued or under way."},
};

static const struct pair histograms[] = {
    {"hit", "From the arrival of a request to its answer, for a hit."},
    {"queue", "How long a compile waited for a worker."},
    {"compile", "How long a compile took."},
    {"remote", "How long a fetch from the remote took."},
};

static void head_print(const char *name, const char *type, const char *help)
{
    printf("# HELP kcache_%s %s\n# TYPE kcache_%s %s\n", name, help, name, type);
}

static void metric_print(const struct metric *metric, const struct counters *counters)
{
    head_print(metric->name, text_ends_with(metric->name, "_total") ? "counter" : "gauge",
               metric->help);
    uint64_t value = counter_value(counters, metric->counter);
    if (text_ends_with(metric->counter, "_microseconds"))
        printf("kcache_%s %.6f\n", metric->name, (double)value / SECOND);
    else if (!metric->label)
        printf("kcache_%s %ju\n", metric->name, (uintmax_t)value);
    LIST_EACH (counter, &counters->list) {
        const char *kind = metric->label ? text_after(counter->name, metric->counter) : NULL;
        if (kind && !kind[strspn(kind, "abcdefghijklmnopqrstuvwxyz_")])
            printf("kcache_%s{%s=\"%s\"} %ju\n", metric->name, metric->label, kind,
                   (uintmax_t)counter->value);
    }
}

static void histogram_print(struct arena *arena, const struct pair *histogram,
                            const struct counters *counters)
{
    const char *name = arena_format(arena, "%s_duration_seconds", histogram->name);
    const char *prefix = arena_format(arena, "latency.%s.within.", histogram->name);
    size_t buckets = 0;
    LIST_EACH (counter, &counters->list) {
        const char *bound = text_after(counter->name, prefix);
        if (bound && !buckets++)
            head_print(name, "histogram", histogram->value);
        if (bound)
            printf("kcache_%s_bucket{le=\"%g\"} %ju\n", name, strtod(bound, NULL) / SECOND,
                   (uintmax_t)counter->value);
    }
    uintmax_t count =
        counter_value(counters, arena_format(arena, "latency.%s.count", histogram->name));
    uint64_t sum = counter_value(counters, arena_format(arena, "latency.%s.sum", histogram->name));
    if (buckets)
        printf("kcache_%s_bucket{le=\"+Inf\"} %ju\nkcache_%s_sum %.6f\nkcache_%s_count %ju\n", name,
               count, name, (double)sum / SECOND, name, count);
}

void prometheus_print(struct arena *arena, const struct counters *counters)
{
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        metric_print(&metrics[i], counters);
    for (size_t i = 0; i < COUNT_OF(histograms); i++)
        histogram_print(arena, &histograms[i], counters);
}
