/* Compares a store of a thousand entries with a store of a million. It measures hits, hits during
 * other work, and the daemon's memory. */
#include "proto/counters.h"
#include "proto/limits.h"
#include "tests/bench/bench.h"

#include <glob.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PADDING_ENTRIES "999000"
#define CLIENT_COUNT 1000
#define QUIET_SECONDS 5

/* This SQL adds entries that are never requested. Each has its own blob, and is older than the real
 * entries. */
static const char padding[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000; BEGIN;"
    "CREATE TEMP TABLE ids AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
    "  WHERE i < " PADDING_ENTRIES ") SELECT i + 1000000 AS i FROM n;"
    "CREATE TEMP TABLE model AS SELECT * FROM entries LIMIT 1;"
    "INSERT INTO blobs SELECT i, owner, randomblob(16), 256, 0, randomblob(256) FROM ids, model;"
    "INSERT INTO entries SELECT i, owner, randomblob(16), randomblob(16), arch, next_arch, build,"
    "  toolchain, 'k' || i, '', '', 0, 0, weight, randomblob(16), request, manifest, artifact, 256,"
    "  0, 0, i, i FROM ids, model;"
    "INSERT INTO uses SELECT i, i FROM ids; COMMIT; PRAGMA journal_mode = WAL";

static const kcache_request *requests;

static void store_pad(void)
{
    sqlite3 *database;
    daemon_stop();
    sqlite3_open("cache/store.db", &database);
    need(sqlite3_exec(database, padding, NULL, NULL, NULL) == SQLITE_OK, sqlite3_errmsg(database));
    sqlite3_close(database);
    sync();
}

static void hits_time(struct samples *samples)
{
    for (size_t i = 0; i < SMALL_COUNT; i++)
        TIME(samples, kcache_artifact_free(artifact_get(&requests[i], KCACHE_OUTCOME_HIT)));
}

struct figures {
    struct samples start, stats, from_disk, from_memory, eviction;
};

static struct figures store_time(void)
{
    struct figures figures = {0};
    for (int round = 0; round < 5; round++) {
        daemon_stop();
        TIME(&figures.start, daemon_reach());
        TIME(&figures.stats, process_finish(process_start(WORDS("kcache", "stats"), NULL)));
        hits_time(&figures.from_disk);
        hits_time(&figures.from_memory);
    }
    return figures;
}

/* Times hits, one after another, for as long as the command runs. */
static void hits_time_during(const char *title, const char *const *words, struct samples *idle)
{
    struct samples samples = {0};
    int status = 0;
    pid_t pid = process_start(words, NULL);
    do
        hits_time(&samples);
    while (pid && !waitpid(pid, &status, WNOHANG));
    need(pid && !status, title);
    printf("  %-44s %10.4f  p99 %10.4f  ratio of p99 %.2f\n", title, median(&samples),
           percentile(&samples, 99), percentile(&samples, 99) / percentile(idle, 99));
}

/* Returns a field of a process's status in /proc. With `sum`, adds it up over all threads. */
static long status_field_read(pid_t pid, const char *name, bool sum)
{
    glob_t found;
    long figure = 0;
    glob(FORMAT("/proc/%d/task/*/status", pid), 0, NULL, &found);
    for (size_t i = 0; i < (sum ? found.gl_pathc : 1); i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        for (char line[256]; file && fgets(line, sizeof line, file);)
            figure += text_after(line, name) ? strtol(line + strlen(name), NULL, 10) : 0;
        if (file)
            fclose(file);
    }
    globfree(&found);
    return figure;
}

static void memory_print(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    struct error error;
    struct connection *connections = NULL;
    pid_t pid = (pid_t)daemon_reach().pid;
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        struct connection *connection =
            connection_take(client_resolve(NULL, &error), ROUTE_SHARED, 0, &error);
        need(connection, "connect");
        connection->next = connections;
        connections = connection;
        kcache_artifact_free(artifact_get(&requests[i], KCACHE_OUTCOME_HIT));
    }
    printf(
        "\nThe daemon, with a million entries\n  %d clients: %ld KiB, and at most %ld KiB so far\n",
        CLIENT_COUNT, status_field_read(pid, "VmRSS:", false),
        status_field_read(pid, "VmHWM:", false));
    connections_free(connections);

    daemon_stop();
    pid = (pid_t)daemon_reach().pid;
    sleep(2);
    long wakes = status_field_read(pid, "voluntary_ctxt_switches:", true);
    sleep(QUIET_SECONDS);
    printf("  idle: %ld KiB, and %ld wakes in %d s\n", status_field_read(pid, "VmRSS:", false),
           status_field_read(pid, "voluntary_ctxt_switches:", true) - wakes, QUIET_SECONDS);
}

static void prewarm_manifest_write(size_t count)
{
    const char *values = "0";
    for (size_t i = 1; i < count; i++)
        values = FORMAT("%s, %zu", values, i);
    file_write("prewarm.yaml",
               bytes_of_text(FORMAT("archs: [%s]\nkernels:\n- source: %s/vector.cu\n"
                                    "  defines: {UNUSED: [%s]}\n",
                                    bench.arch, bench.kernels, values)));
}

/* Returns a size limit that is `less` bytes below the store's present size. */
static const char *limit_below(size_t less)
{
    struct stat status = {0};
    stat("cache/store.db", &status);
    return FORMAT("%zu", (size_t)status.st_size - less);
}

static uint64_t entries_count(void)
{
    struct error error;
    struct counters counters;
    need(connection_call(client_resolve(NULL, &error), ROUTE_SHARED, MESSAGE_STATS, NULL,
                         &bench.arena, MESSAGE_COUNTERS, &counters, &error),
         "count the entries");
    return counter_value(&counters, COUNTER_ENTRIES);
}

static void eviction_time(struct samples *samples)
{
    daemon_stop(); /* Stopping merges the write-ahead log into the database file. */
    for (int round = 0; round < 3; round++) {
        uint64_t before = entries_count();
        const char *limit = limit_below(MIB / 2);
        TIME(samples,
             process_finish(process_start(WORDS("kcache", "gc", "--max-size", limit), NULL)));
        samples->items[round] /= (double)(before - entries_count());
    }
}

void scale_run(void)
{
    struct error error;
    client_resolve(NULL, &error)->settings.publish = false; /* This section measures the daemon. */
    /* Leaves one core for the client, and one for the daemon's event loop. */
    size_t workers = daemon_reach().max_workers;
    workers = workers > 2 ? workers - 2 : 1;
    process_finish(process_start(WORDS("kcache", "clear", "--all"), NULL));
    variants_store(&subjects[SUBJECT_SMALL]);
    requests = variants_make(&subjects[SUBJECT_SMALL], 0, SMALL_COUNT);
    struct figures small = store_time();

    puts("\nA hit, not loaded, beside other work");
    row_print("idle", &small.from_memory, NULL);
    hits_time_during("export", WORDS("kcache", "export", "--all", "all.kcb"), &small.from_memory);
    prewarm_manifest_write(50 * workers);
    hits_time_during("prewarm",
                     WORDS("kcache", "prewarm", "prewarm.yaml", "-j", FORMAT("%zu", workers)),
                     &small.from_memory);
    eviction_time(&small.eviction);
    variants_store(&subjects[SUBJECT_SMALL]);
    store_pad();
    struct figures large = store_time();
    eviction_time(&large.eviction);
    hits_time_during("eviction of 32 MiB",
                     WORDS("kcache", "gc", "--max-size", limit_below(32 * MIB)),
                     &small.from_memory);

    puts("\n1,000,000 entries, against 1,000");
    row_print("hit, served before", &large.from_memory, &small.from_memory);
    row_print("hit, new to the daemon", &large.from_disk, &small.from_disk);
    row_print("start", &large.start, &small.start);
    row_print("kcache stats", &large.stats, &small.stats);
    row_print("eviction, for each entry", &large.eviction, &small.eviction);
    memory_print();
}
