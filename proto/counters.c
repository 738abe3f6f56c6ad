#include "proto/counters.h"

const struct counter_info counter_table[COUNTER_COUNT] = {
#define X(id, name, shown, metric, help) {name, SHOWN_##shown, metric, help},
    COUNTERS(X)
#undef X
};

static const struct counter_breakdown breakdowns[] = {
    {COUNTER_HITS, "hit_sources", "tier_hits_total", "tier", "Hits from a seed or the remote."},
    {COUNTER_MISSES, "miss_causes", "miss_causes_total", "cause", "Misses, by their first cause."},
    {COUNTER_BYPASSES, "bypass_reasons"},
};

static const char *const kinds[] = {
    /* The tiers that serve hits. */
    "seed", "remote",
    /* The causes of misses. */
    "new", "source", "name", "header", "shadow", "option", "expression", "arch", "toolchain",
    "folder", "environment", "evicted", "removed", "damaged", "input", "label", "stripped",
    "outdated", "untrusted", "recache",
    /* The reasons for bypasses. A bypass may also use some of the kinds above. */
    "daemon", "function", "optix", "limit", "request", "mode", "output"};

const struct counter_breakdown *counter_breakdown(enum counter_id id)
{
    for (size_t i = 0; i < COUNT_OF(breakdowns); i++)
        if (breakdowns[i].counter == id)
            return &breakdowns[i];
    return NULL;
}

const char *counter_kind_check(const char *kind)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_equal(kinds[i], kind))
            return kinds[i];
    return "other";
}

const char *counter_kind_of(enum counter_id id, const char *name)
{
    const char *rest = text_after(name, counter_table[id].name);
    return rest ? text_after(rest, ".") : NULL;
}

uint64_t counter_value_by_name(const struct counters *counters, const char *name)
{
    LIST_EACH (counter, &counters->list)
        if (text_equal(counter->name, name))
            return counter->value;
    return 0;
}

uint64_t counter_value(const struct counters *counters, enum counter_id id)
{
    return counter_value_by_name(counters, counter_table[id].name);
}
