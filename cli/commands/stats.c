/* kcache stats: prints the daemon's counters as text, as JSON or in Prometheus's format. */
#include "cli/output/print.h"
#include "cli/output/prometheus.h"
#include "cli/store_warnings.h"
#include "lib/base/clock.h"
#include "proto/counters.h"

static json_t *breakdown_json(const struct counters *counters, enum counter_id id)
{
    json_t *object = json_object();
    LIST_EACH (counter, &counters->list)
        if (counter_kind_of(id, counter->name))
            json_object_set_new(object, counter_kind_of(id, counter->name),
                                json_count(counter->value));
    return object;
}

static void stats_print_json(const struct counters *counters)
{
    json_t *object = json_object();
    for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
        if (counter_table[id].shown != SHOWN_NOWHERE)
            json_object_set_new(object, counter_table[id].name,
                                json_count(counter_value(counters, id)));
        if (counter_breakdown(id))
            json_object_set_new(object, counter_breakdown(id)->json_name,
                                breakdown_json(counters, id));
    }
    json_object_set_new(object, "saved_seconds",
                        json_real((double)counter_value(counters, COUNTER_SAVED) / SECOND));
    output_json(object);
}

static void count_print(const struct counters *counters, enum counter_id id)
{
    printf("%-14s%llu\n", counter_table[id].name, (unsigned long long)counter_value(counters, id));
}

static void breakdown_print(struct arena *arena, const struct counters *counters,
                            enum counter_id id)
{
    LIST_EACH (counter, &counters->list)
        if (counter_kind_of(id, counter->name))
            printf("  %-12s%llu\n", printable_line(arena, counter_kind_of(id, counter->name)),
                   (unsigned long long)counter->value);
}

static void stats_print(struct arena *arena, const struct counters *counters)
{
    uint64_t hits = counter_value(counters, COUNTER_HITS);
    uint64_t requests = hits + counter_value(counters, COUNTER_MISSES);
    printf("%-14s%llu", "hits", (unsigned long long)hits);
    if (requests)
        printf(" (%.1f%%)", 100.0 * (double)hits / (double)requests);
    putchar('\n');
    for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
        if (counter_table[id].shown == SHOWN_AS_A_LINE)
            count_print(counters, id);
        breakdown_print(arena, counters, id);
        if (id == COUNTER_PRECOMPILED && counter_value(counters, id))
            printf("  %-12s%llu\n", counter_table[id].name,
                   (unsigned long long)counter_value(counters, id));
    }

    if (counter_value(counters, COUNTER_UPLOADS) ||
        counter_value(counters, COUNTER_FAILED_UPLOADS) ||
        counter_value(counters, COUNTER_REMOTE_ERRORS))
        printf("%-14s%llu uploads, %llu failed uploads, %llu failed fetches\n", "remote",
               (unsigned long long)counter_value(counters, COUNTER_UPLOADS),
               (unsigned long long)counter_value(counters, COUNTER_FAILED_UPLOADS),
               (unsigned long long)counter_value(counters, COUNTER_REMOTE_ERRORS));
    printf("%-14s%s, added up over the hits\n", "compiler time",
           text_of_duration(arena, counter_value(counters, COUNTER_SAVED)));
    count_print(counters, COUNTER_ENTRIES);
    count_print(counters, COUNTER_EVICTIONS);
    printf("%-14s%s, in files of %s, limited to %s\n", "stored",
           text_of_bytes(arena, counter_value(counters, COUNTER_BYTES)),
           text_of_bytes(arena, counter_value(counters, COUNTER_DISK_BYTES)),
           text_of_bytes(arena, counter_value(counters, COUNTER_MAX_BYTES)));
}

int stats_run(struct command *command)
{
    struct counters counters;
    struct error error;
    bool prometheus = flag_is_set(&command->arguments, FLAG_PROMETHEUS);
    if (prometheus && command->json)
        return output_usage(command, "choose one of --json and --prometheus");
    if (flag_is_set(&command->arguments, FLAG_ZERO) &&
        !command_call(command, MESSAGE_ZERO_STATS, NULL, MESSAGE_DONE, &(struct nothing){0},
                      &error))
        return output_error(&error);
    if (!command_call(command, prometheus ? MESSAGE_METRICS : MESSAGE_STATS, NULL, MESSAGE_COUNTERS,
                      &counters, &error))
        return output_error(&error);
    if (prometheus)
        prometheus_print(&command->arena, &counters);
    else if (command->json)
        stats_print_json(&counters);
    else
        stats_print(&command->arena, &counters);
    store_warnings_print(command, UINT64_MAX);
    return EXIT_OK;
}
