/* Defines the counters that `kcache stats` shows. The daemon, the JSON output and the Prometheus
 * output all use this one table. */
#pragma once

#include "proto/messages.h"

/* Where a counter is shown, besides Prometheus. */
enum counter_shown {
    SHOWN_NOWHERE,
    SHOWN_IN_JSON,  /* In the JSON. The text omits the counter, or has a special sentence for it. */
    SHOWN_AS_A_LINE /* In the JSON, and as a line of the text output. */
};

/* Each row holds: the counter's id; its name in the store, on the wire and in the JSON, which never
 * changes; where it is shown; its Prometheus name; and its Prometheus help text. */
#define COUNTERS(X)                                                                                \
    X(HITS, "hits", IN_JSON, "hits_total", "Requests served with no compile.")                     \
    X(MISSES, "misses", AS_A_LINE, "misses_total", "Requests that found no entry.")                \
    X(COMPILES, "compiles", AS_A_LINE, "compiles_total", "Compiles that succeeded.")               \
    X(PRECOMPILED, "precompiled", IN_JSON, "precompiled_total",                                    \
      "Compiles that used a precompiled header.")                                                  \
    X(JOINED, "joined", AS_A_LINE, "joined_total", "Requests served by another's compile.")        \
    X(FAILURES, "failures", AS_A_LINE, "failures_total", "Compiles that failed.")                  \
    X(BYPASSES, "bypasses", AS_A_LINE, "bypasses_total", "Compiles that ran without the cache.")   \
    X(EVICTIONS, "evictions", IN_JSON, "evictions_total", "Entries evicted.")                      \
    X(UPLOADS, "uploads", IN_JSON, "uploads_total", "Entries uploaded to the remote.")             \
    X(FAILED_UPLOADS, "failed_uploads", IN_JSON, "failed_uploads_total",                           \
      "Uploads that failed or were given up.")                                                     \
    X(REMOTE_ERRORS, "remote_errors", IN_JSON, "remote_errors_total",                              \
      "Fetches that failed or timed out.")                                                         \
    X(FETCHED_BYTES, "fetched_bytes", IN_JSON, "fetched_bytes_total",                              \
      "Bytes read from the remote.")                                                               \
    X(UPLOADED_BYTES, "uploaded_bytes", IN_JSON, "uploaded_bytes_total",                           \
      "Bytes that uploads sent.")                                                                  \
    X(PREFETCHED, "prefetched", IN_JSON, "prefetched_total",                                       \
      "Entries fetched before they were asked for.")                                               \
    X(LEASE_WAITS, "lease_waits", IN_JSON, "lease_waits_total",                                    \
      "Waits for another machine's compile.")                                                      \
    X(SAVED, "saved_microseconds", NOWHERE, "saved_seconds_total",                                 \
      "Compiler time of hits, added up.")                                                          \
    X(ENTRIES, "entries", IN_JSON, "entries", "Entries in the store.")                             \
    X(BYTES, "bytes", IN_JSON, "stored_bytes", "The size of the entries, as stored.")              \
    X(DISK_BYTES, "disk_bytes", IN_JSON, "disk_bytes", "The size of the store's files.")           \
    X(MAX_BYTES, "max_bytes", IN_JSON, "limit_bytes", "The limit on the store's files.")           \
    X(RUNNING, "running", NOWHERE, "running_compiles", "Compiles under way.")                      \
    X(QUEUED, "queued", NOWHERE, "queued_compiles", "Compiles that wait for a worker.")            \
    X(WAITING, "waiting", NOWHERE, "waiting_requests", "Requests that wait for a compile.")        \
    X(WORKER_LIMIT, "most_workers", NOWHERE, "worker_limit", "The most compiles at once.")         \
    X(PENDING_UPLOADS, "pending_uploads", NOWHERE, "pending_uploads",                              \
      "Uploads queued or under way.")

enum counter_id {
#define X(id, ...) COUNTER_##id,
    COUNTERS(X)
#undef X
    COUNTER_COUNT
};

/* The counters up to this one count events. The later ones describe the present. */
#define COUNTER_LAST_EVENT COUNTER_SAVED

struct counter_info {
    const char *name;
    enum counter_shown shown;
    const char *metric, *help;
};

extern const struct counter_info counter_table[COUNTER_COUNT];

/* A counter that is also counted by kind, under the name "counter.kind". */
struct counter_breakdown {
    enum counter_id counter;
    const char *json_name;
    /* NULL if the kinds are not exported to Prometheus. */
    const char *metric, *metric_label, *help;
};

/* Returns NULL for a counter that has no kinds. */
const struct counter_breakdown *counter_breakdown(enum counter_id id);

/* Returns `kind` if it is a known kind, and otherwise "other". Some kinds come from clients, which
 * must not be able to add an unlimited number of rows to the store. */
const char *counter_kind_check(const char *kind);

/* If `name` has the form "counter.kind" for this counter, returns the kind. Otherwise returns
 * NULL. */
const char *counter_kind_of(enum counter_id id, const char *name);

/* These functions return 0 for a counter that is not in the list. */
uint64_t counter_value(const struct counters *counters, enum counter_id id);
uint64_t counter_value_by_name(const struct counters *counters, const char *name);
