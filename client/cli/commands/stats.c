/* kcache stats. */
#include "client/cli/output/print.h"
#include "client/cli/output/prometheus.h"
#include "client/cli/store_warnings.h"
#include "lib/base/clock.h"

static json_t *counters_under(const struct counters *counters, const char *prefix)
{
    json_t *object = json_object();
    LIST_EACH (counter, &counters->list)
        if (text_after(counter->name, prefix))
            json_object_set_new(object, text_after(counter->name, prefix),
                                json_count(counter->value));
    return object;
}

static void stats_print_json(const struct counters *counters)
{
    static const char *const names[] = {"hits",    "misses",         "compiles",     "precompiled",
                                        "joined",  "failures",       "bypasses",     "evictions",
                                        "entries", "bytes",          "disk_bytes",   "max_bytes",
                                        "uploads", "failed_uploads", "remote_errors"};
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set_new(object, names[i], json_count(counter_value(counters, names[i])));
    json_object_set_new(object, "saved_seconds",
                        json_real((double)counter_value(counters, "saved_microseconds") / SECOND));
    json_object_set_new(object, "hit_sources", counters_under(counters, "hits."));
    json_object_set_new(object, "miss_causes", counters_under(counters, "misses."));
    json_object_set_new(object, "bypass_reasons", counters_under(counters, "bypasses."));
    output_json(object);
}

static void count_print(const struct counters *counters, const char *name)
{
    printf("%-14s%llu\n", name, (unsigned long long)counter_value(counters, name));
}

static void breakdown_print(struct arena *arena, const struct counters *counters,
                            const char *prefix)
{
    LIST_EACH (counter, &counters->list)
        if (text_after(counter->name, prefix))
            printf("  %-12s%llu\n", printable_line(arena, text_after(counter->name, prefix)),
                   (unsigned long long)counter->value);
}

static void stats_print(struct arena *arena, const struct counters *counters)
{
    uint64_t hits = counter_value(counters, "hits");
    uint64_t requests = hits + counter_value(counters, "misses");
    printf("%-14s%llu", "hits", (unsigned long long)hits);
    if (requests)
        printf(" (%.1f%%)", 100.0 * (double)hits / (double)requests);
    putchar('\n');
    breakdown_print(arena, counters, "hits.");
    count_print(counters, "misses");
    breakdown_print(arena, counters, "misses.");
    count_print(counters, "compiles");
    if (counter_value(counters, "precompiled"))
        printf("  %-12s%llu\n", "precompiled",
               (unsigned long long)counter_value(counters, "precompiled"));
    count_print(counters, "joined");
    count_print(counters, "failures");
    count_print(counters, "bypasses");
    breakdown_print(arena, counters, "bypasses.");
    if (counter_value(counters, "uploads") || counter_value(counters, "failed_uploads") ||
        counter_value(counters, "remote_errors"))
        printf("%-14s%llu uploads, %llu failed uploads, %llu failed fetches\n", "remote",
               (unsigned long long)counter_value(counters, "uploads"),
               (unsigned long long)counter_value(counters, "failed_uploads"),
               (unsigned long long)counter_value(counters, "remote_errors"));
    printf("%-14s%s\n", "time saved",
           text_of_duration(arena, counter_value(counters, "saved_microseconds")));
    count_print(counters, "entries");
    count_print(counters, "evictions");
    printf("%-14s%s, in files of %s, limited to %s\n", "stored",
           text_of_bytes(arena, counter_value(counters, "bytes")),
           text_of_bytes(arena, counter_value(counters, "disk_bytes")),
           text_of_bytes(arena, counter_value(counters, "max_bytes")));
}

int stats_run(struct command *command)
{
    struct counters counters;
    struct error error;
    bool prometheus = flag_is_set(&command->arguments, FLAG_PROMETHEUS);
    if (prometheus && command->json)
        return output_usage(command, "choose one of --json and --prometheus");
    if (!command_call(command, prometheus ? MESSAGE_METRICS : MESSAGE_STATS, NULL, MESSAGE_COUNTERS,
                      &counters, &error))
        return output_error(&error);
    if (prometheus)
        prometheus_print(&command->arena, &counters);
    else if (command->json)
        stats_print_json(&counters);
    else
        stats_print(&command->arena, &counters);
    room_remark(command, UINT64_MAX);
    return EXIT_OK;
}
