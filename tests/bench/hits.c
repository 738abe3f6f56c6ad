/* Measures the time from source to a loaded kernel, by every route that avoids a compile. Each
 * route runs in its own fresh processes. A machine's speed changes from second to second, so each
 * process takes turns between its route and a bare file, and loads each kernel once in each way. */
#include "client/request/batch.h"
#include "tests/bench/bench.h"
#include "tests/gpu/device.h"
#include "tests/support/plain.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 5
#define WARM_UP_ROUNDS 2 /* These fill NVRTC's own cache, set the labels and publish. */
#define IDLE_MILLISECONDS 2

struct trial {
    const kcache_request *request;
    const char *name, *path;
    struct bytes cubin;
    kcache_artifact *artifact;
    struct texts headers; /* Relative to `toolkit`. */
    int toolkit;
};

static void cubin_load(const void *cubin, const char *name)
{
    void *module = NULL;
    void *function;
    if (bench.has_gpu) {
        CU(cuModuleLoadData, &module, cubin);
        CU(cuModuleGetFunction, &function, module, name);
    }
}

static void artifact_load(kcache_artifact *artifact, const char *name)
{
    kcache_module *module;
    kcache_kernel *kernel;
    need(!bench.has_gpu || (!kcache_module_load(artifact, &module, &bench.error) &&
                            !kcache_module_kernel(module, name, &kernel, &bench.error)),
         "load");
    kcache_artifact_free(artifact);
}

static void by_memory(const struct trial *trial)
{
    cubin_load(trial->cubin.data, trial->name);
}

static void by_file(const struct trial *trial)
{
    struct arena scratch = {0};
    cubin_load(file_read(&scratch, trial->path).data, trial->name);
    arena_release(&scratch);
}

/* This is the least that a cache can cost if it notices an edit to any header. */
static void by_file_and_stat(const struct trial *trial)
{
    struct stat status;
    LIST_EACH (header, &trial->headers)
        fstatat(trial->toolkit, *header, &status, 0);
    by_file(trial);
}

static void headers_find(struct trial *trial)
{
    struct pending_request pending = {{JOB_COMPILE, *trial->request, .keeps_manifest = true}};
    struct manifest manifest = {0};
    struct error cause;
    batch_run(client_resolve(NULL, &cause), &pending, 1, NULL);
    need(pending.artifact &&
             record_decode(&bench.arena, &manifest_schema, pending.manifest, &manifest, &cause),
         "list a kernel's headers");
    trial->toolkit = open(pending.plan.paths.toolkit.items[0], O_PATH | O_CLOEXEC);
    LIST_EACH (dependency, &manifest.dependencies) {
        const char *header = text_after(dependency->path, ROOT_TOOLKIT "/");
        if (header && dependency->kind == PATH_FILE)
            LIST_PUSH(&bench.arena, &trial->headers, arena_text(&bench.arena, header));
    }
    request_release(&pending);
}

static void by_nvrtc(const struct trial *trial)
{
    cubin_load(plain_compile_cached(&bench.arena, trial->request).cubin.data, trial->name);
}

static void by_kcache(const struct trial *trial)
{
    artifact_load(artifact_get(trial->request, KCACHE_OUTCOME_HIT), trial->name);
}

static void by_hit_alone(const struct trial *trial)
{
    kcache_artifact_free(artifact_get(trial->request, KCACHE_OUTCOME_HIT));
}

static void by_seed(const struct trial *trial)
{
    artifact_load(artifact_get(trial->request, KCACHE_OUTCOME_SEED), trial->name);
}

static void by_labelled_request(const struct trial *trial)
{
    kcache_request request = *trial->request;
    request.label = trial->name;
    artifact_load(artifact_get(&request, KCACHE_OUTCOME_HIT), trial->name);
}

static void by_fetch(const struct trial *trial)
{
    kcache_artifact *artifact;
    need(!kcache_fetch(NULL, trial->name, bench.arch, &artifact, &bench.error), "fetch");
    artifact_load(artifact, trial->name);
}

static void by_load_alone(const struct trial *trial)
{
    artifact_load(trial->artifact, trial->name);
}

enum daemon {
    DAEMON_RUNNING,
    DAEMON_RESTARTED,
    DAEMON_STOPPED,
    DAEMON_NAMED, /* Its answers last only as long as it runs, so an untimed run publishes them. */
};

static const struct route_row {
    const char *title;
    void (*take)(const struct trial *); /* If NULL, all kernels go in one batch. */
    enum daemon daemon;
    bool idles;
    const char *settings[3]; /* Environment variables for the route's process. */
} routes[] = {
    {"bare file", by_file},
    {"bare file, after 2 ms of other work", by_file, .idles = true},
    {"bare file, and a stat of each header", by_file_and_stat},
    {"from memory", by_memory},
    {"NVRTC's own cache", by_nvrtc},
    {"kcache", by_kcache},
    {"  of which the hit", by_hit_alone},
    {"  of which the load", by_load_alone},
    {"kcache, after 2 ms of other work", by_kcache, .idles = true},
    {"kcache, daemon not running", by_kcache, .daemon = DAEMON_STOPPED},
    {"kcache, daemon restarted", by_kcache, .daemon = DAEMON_RESTARTED},
    {"kcache, with a label", by_labelled_request},
    {"kcache_fetch", by_fetch},
    {"kcache, from a seed with no toolkit", by_seed,
     .settings = {"KCACHE_DIR=shipped", "KCACHE_SEEDS=all.kcache", "KCACHE_NVRTC=/nonexistent"}},
    {"kcache, from KCACHE_SOCKET", by_kcache, .daemon = DAEMON_NAMED,
     .settings = {"KCACHE_SOCKET=cache/socket"}},
    {"kcache, through the socket", by_kcache, .settings = {"KCACHE_PUBLISH=0"}},
    {"kcache, one batch"},
};

static size_t route_count(const struct route_row *route, const struct subject *subject)
{
    if (route->take == by_nvrtc)
        return subject == &subjects[SUBJECT_CUB] ? 2 : 10;
    return route->idles && subject->count > 200 ? 200 : subject->count;
}

static void batch_take(const struct trial *trials, size_t count)
{
    kcache_artifact *artifacts[SMALL_COUNT];
    need(!kcache_compile_many(NULL, trials->request, count, artifacts, NULL), "compile a batch");
    for (size_t i = 0; i < count; i++)
        artifact_load(artifacts[i], trials[i].name);
}

static void files_take(const struct trial *trials, size_t count)
{
    for (size_t i = 0; i < count; i++)
        by_file(&trials[i]);
}

/* The files are timed on both sides of the batch, so that a drift affects both alike. */
static void batch_time(const struct trial *trials, size_t count, struct samples *samples)
{
    struct samples files = {0};
    TIME(&files, files_take(trials, count / 2));
    TIME(samples, batch_take(trials, count));
    TIME(&files, files_take(trials + count / 2, count - count / 2));
    LIST_PUSH(&bench.arena, samples, files.items[0] + files.items[1]);
}

static void trial_time(const struct route_row *route, void (*take)(const struct trial *),
                       const struct trial *trial, struct samples *samples)
{
    for (double end = now() + route->idles * IDLE_MILLISECONDS; now() < end;) {
    }
    TIME(samples, take(trial));
}

/* Prints pairs of samples: the route's, and then a bare file's. */
void hits_child(const char *title, const struct subject *subject)
{
    const struct route_row *route = routes;
    while (!text_equal(route->title, title))
        route++;
    for (size_t i = 0; i < COUNT_OF(route->settings) && route->settings[i]; i++)
        putenv((char *)route->settings[i]);
    size_t count = route_count(route, subject);
    const kcache_request *requests = variants_make(subject, 0, count);
    struct trial *trials = arena_new(&bench.arena, count, sizeof *trials);
    struct trial first = {requests};
    if (route->take == by_file_and_stat)
        headers_find(&first);
    for (size_t i = 0; i < count; i++) {
        trials[i] =
            (struct trial){&requests[i], variant_name(subject, i), variant_cubin(subject, i),
                           .headers = first.headers, first.toolkit};
        if (route->take == by_memory)
            trials[i].cubin = file_read(&bench.arena, trials[i].path);
        if (route->take == by_load_alone)
            trials[i].artifact = artifact_get(&requests[i], KCACHE_OUTCOME_HIT);
    }
    if (bench.has_gpu)
        device_start();

    struct samples samples = {0};
    if (!route->take)
        batch_time(trials, count, &samples);
    for (size_t i = 0; route->take && i < count; i++) {
        trial_time(route, route->take, &trials[i], &samples);
        trial_time(route, by_file, &trials[(i + count / 2) % count], &samples);
    }
    fwrite(samples.items, sizeof *samples.items, samples.count, stdout);
}

struct tally {
    struct samples first, rest;
    struct samples first_files, rest_files; /* The bare file that was loaded after each of those. */
};

static void route_run(const struct route_row *route, size_t subject, struct tally *tally)
{
    if (route->daemon == DAEMON_RESTARTED || route->daemon == DAEMON_STOPPED)
        daemon_stop();
    for (int runs = route->daemon == DAEMON_NAMED ? 2 : 1; runs; runs--) {
        if (route->daemon != DAEMON_STOPPED) /* This waits for the daemon to finish publishing. */
            process_finish(process_start(WORDS("kcache", "stats"), NULL));
        process_finish(process_start(
            WORDS("/proc/self/exe", bench.kernels, "--hits", route->title, FORMAT("%zu", subject)),
            "samples"));
    }
    struct bytes samples = file_read(&bench.arena, "samples");
    double pair[2];
    for (size_t at = 0; at < samples.size; at += sizeof pair) {
        memcpy(pair, samples.data + at, sizeof pair);
        LIST_PUSH(&bench.arena, at ? &tally->rest : &tally->first, pair[0]);
        LIST_PUSH(&bench.arena, at ? &tally->rest_files : &tally->first_files, pair[1]);
    }
}

static void tallies_print(const struct subject *subject, struct tally *tallies)
{
    printf("\n%s: each kernel after a process's first\n", subject->title);
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (tallies[i].rest.count)
            row_print(routes[i].title, &tallies[i].rest, &tallies[i].rest_files);
    printf("%s: a process's first kernel\n", subject->title);
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (tallies[i].rest.count && !routes[i].idles)
            row_print(routes[i].title, &tallies[i].first, &tallies[0].first);
    printf("%s: all %zu\n", subject->title, subject->count);
    struct tally *batch = &tallies[COUNT_OF(routes) - 1];
    row_print("bare files", &batch->first_files, NULL);
    row_print(routes[COUNT_OF(routes) - 1].title, &batch->first, &batch->first_files);
}

void hits_run(void)
{
    for (size_t subject = 0; subject < SUBJECT_COUNT; subject++) {
        struct tally tallies[COUNT_OF(routes)] = {0};
        variants_store(&subjects[subject]);
        process_finish(process_start(WORDS("kcache", "export", "--all", "all.kcache"), NULL));
        for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
            for (size_t i = 0; i < COUNT_OF(routes); i++) {
                /* NVRTC's own cache needs the GPU driver. */
                bool is_nvrtc = routes[i].take == by_nvrtc;
                if (bench.has_gpu ||
                    !(is_nvrtc || routes[i].take == by_memory || routes[i].take == by_load_alone))
                    route_run(&routes[i], subject, round < 0 ? &(struct tally){0} : &tallies[i]);
            }
        }
        tallies_print(&subjects[subject], tallies);
    }
    process_finish(process_start(WORDS("env", "KCACHE_DIR=shipped", "kcache", "stop"), NULL));
}
