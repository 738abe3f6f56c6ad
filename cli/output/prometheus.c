#include "cli/output/prometheus.h"

#include "lib/base/clock.h"
#include "proto/counters.h"

#include <stdio.h>
#include <stdlib.h>

static const struct pair histograms[] = {
    {"hit", "From the arrival of a request to its answer, for a hit."},
    {"queue", "How long a compile waited for a worker."},
    {"compile", "How long a compile took."},
    {"remote", "How long a fetch from the remote took."},
    {"lease", "How long this machine waited for another machine's compile."},
};

static void head_print(const char *name, const char *type, const char *help)
{
    printf("# HELP kcache_%s %s\n# TYPE kcache_%s %s\n", name, help, name, type);
}

static void counter_print(enum counter_id id, const struct counters *counters)
{
    const struct counter_info *info = &counter_table[id];
    uint64_t value = counter_value(counters, id);
    head_print(info->metric, text_ends_with(info->metric, "_total") ? "counter" : "gauge",
               info->help);
    if (text_ends_with(info->name, "_microseconds"))
        printf("kcache_%s %.6f\n", info->metric, (double)value / SECOND);
    else
        printf("kcache_%s %ju\n", info->metric, (uintmax_t)value);

    const struct counter_breakdown *breakdown = counter_breakdown(id);
    if (!breakdown || !breakdown->metric)
        return;
    head_print(breakdown->metric, "counter", breakdown->help);
    LIST_EACH (counter, &counters->list) {
        const char *kind = counter_kind_of(id, counter->name);
        if (kind && !kind[strspn(kind, WORD_CHARACTERS)])
            printf("kcache_%s{%s=\"%s\"} %ju\n", breakdown->metric, breakdown->metric_label, kind,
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
        counter_value_by_name(counters, arena_format(arena, "latency.%s.count", histogram->name));
    uint64_t sum =
        counter_value_by_name(counters, arena_format(arena, "latency.%s.sum", histogram->name));
    if (buckets)
        printf("kcache_%s_bucket{le=\"+Inf\"} %ju\nkcache_%s_sum %.6f\nkcache_%s_count %ju\n", name,
               count, name, (double)sum / SECOND, name, count);
}

void prometheus_print(struct arena *arena, const struct counters *counters)
{
    for (enum counter_id id = 0; id < COUNTER_COUNT; id++)
        counter_print(id, counters);
    for (size_t i = 0; i < COUNT_OF(histograms); i++)
        histogram_print(arena, &histograms[i], counters);
}
