/* The soak test runs many clients against a small store, and kills daemons, workers and clients at
 * random. Every answer is compared with plain NVRTC's. The daemon is not killed in the second half,
 * so that a leak has time to show.
 *
 * Usage: kcache-soak KILLS CLIENTS SEED, in an empty folder */
#include "client/transport/route.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "tests/support/plain.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOURCES 12
#define VERSIONS 3 /* Versions of the header. Each has a folder, where some clients work. */
#define PADDING_BYTES 12000
#define MAX_CLIENTS 1024
#define HANG_MICROSECONDS (300 * SECOND)
#define MAX_GROWTH_KIB 8192

struct usage {
    long kibibytes, descriptors;
};

static struct arena arena;
static const char *sources[SOURCES];
static struct plain_result references[VERSIONS][SOURCES];
static pid_t clients[MAX_CLIENTS];

static struct tally {
    _Atomic long requests, compiles, wrong, failed;
    _Atomic uint64_t answered[MAX_CLIENTS]; /* When each client last got an answer. */
} * tally;

static unsigned random_below(uint64_t *state, unsigned bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % bound;
}

static void need(bool condition, const char *problem)
{
    if (!condition) {
        fprintf(stderr, "soak: %s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static kcache_request request_for(unsigned source)
{
    static const char *const options[] = {"-I."};
    return (kcache_request){sizeof(kcache_request), "k.cu", sources[source], "sm_80", options, 1,
                            .flags = KCACHE_RAW};
}

static void references_make(uint64_t seed)
{
    for (unsigned i = 0; i < SOURCES; i++) {
        char *padding = arena_new(&arena, PADDING_BYTES + 1, 1);
        for (size_t j = 0; j < PADDING_BYTES; j++)
            padding[j] = (char)('0' + random_below(&seed, 64));
        sources[i] = arena_format(
            &arena,
            "/*%s*/\n#include <v.h>\nextern \"C\" __global__ void k(int *p) { *p = V + %u; }",
            padding, i);
    }
    for (unsigned version = 0; version < VERSIONS; version++) {
        const char *folder = arena_format(&arena, "%u", version);
        FILE *header = mkdir(folder, 0700) == 0 && chdir(folder) == 0 ? fopen("v.h", "we") : NULL;
        need(header && fprintf(header, "#define V %u00\n", version + 1) && !fclose(header),
             "run it in an empty folder");
        for (unsigned i = 0; i < SOURCES; i++) {
            kcache_request request = request_for(i);
            references[version][i] = plain_compile(&arena, &request, false);
            need(references[version][i].cubin.size, "NVRTC failed");
        }
        need(chdir("..") == 0, "cannot leave the folder");
    }
}

/* Compiles until killed. Most requests are for the first two sources, so that there are hits as
 * well as evictions. */
static void client_run(unsigned index, uint64_t seed)
{
    unsigned version = index % VERSIONS;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    kcache_client *client;
    kcache_client_options options = {sizeof options};
    if (index % 4 == 3) /* These clients hit through a handover. */
        options.socket = path_absolute(&arena, "cache/socket");
    need(!kcache_client_new(&options, &client, NULL), "cannot make a client");
    need(chdir(arena_format(&arena, "%u", version)) == 0, "cannot enter the folder");
    for (;;) {
        unsigned source = random_below(&seed, random_below(&seed, 16) ? 2 : SOURCES);
        const struct plain_result *reference = &references[version][source];
        kcache_request request = request_for(source);
        kcache_artifact *artifact;
        kcache_error *error;
        if (kcache_compile(client, &request, &artifact, &error) != KCACHE_OK) {
            tally->failed++;
            fprintf(stderr, "soak: %s\n", kcache_error_message(error));
        } else {
            size_t size;
            const void *cubin = kcache_artifact_cubin(artifact, &size);
            tally->wrong += !bytes_equal(bytes_of(cubin, size), reference->cubin) ||
                            !text_equal(kcache_artifact_ptx(artifact, NULL), reference->ptx);
            tally->compiles += kcache_artifact_outcome(artifact) == KCACHE_OUTCOME_COMPILED;
        }
        kcache_error_free(error);
        kcache_artifact_free(artifact);
        tally->requests++;
        tally->answered[index] = clock_microseconds();
        usleep(random_below(&seed, 20000));
    }
}

static void client_start(unsigned index, uint64_t *seed)
{
    uint64_t own = random_below(seed, UINT32_MAX);
    tally->answered[index] = clock_microseconds();
    clients[index] = fork();
    need(clients[index] >= 0, "cannot fork");
    if (clients[index] == 0)
        client_run(index, own);
}

static struct usage usage_of(pid_t pid)
{
    struct usage usage = {0};
    struct loaded_file status;
    struct error error;
    need(file_load(&arena, arena_format(&arena, "/proc/%d/status", pid), 1 << 16, NULL, &status,
                   &error),
         "a process died by itself");
    const char *line = strstr((const char *)status.content.data, "RssAnon:");
    need(line, "a process died by itself");
    usage.kibibytes = strtol(line + strlen("RssAnon:"), NULL, 10);
    DIR *listing = opendir(arena_format(&arena, "/proc/%d/fd", pid));
    while (listing && readdir(listing))
        usage.descriptors++;
    if (listing)
        closedir(listing);
    return usage;
}

static struct daemon_status daemon_status_await(struct arena *scratch)
{
    struct daemon_status state;
    struct error error;
    uint64_t deadline = clock_microseconds() + HANG_MICROSECONDS;
    while (!connection_call(client_resolve(NULL, &error), ROUTE_RUNNING, MESSAGE_STATUS, NULL,
                            scratch, MESSAGE_DAEMON_STATUS, &state, &error)) {
        need(milliseconds_until(deadline), "no daemon came back");
        usleep(10000);
    }
    return state;
}

/* Kills a random process, and returns 0 for the daemon, 1 for a worker or 2 for a client. Client 0
 * is never killed, because its memory is measured. */
static unsigned victim_kill(unsigned count, bool spare_daemon, uint64_t *seed)
{
    struct arena scratch = {0};
    struct daemon_status state = daemon_status_await(&scratch);
    unsigned kind = spare_daemon ? 1 + random_below(seed, 2) : random_below(seed, 5) / 2;
    if (kind == 1 && !state.workers.count)
        kind = 2;
    if (kind < 2) {
        kill((pid_t)(kind ? state.workers.items[random_below(seed, (unsigned)state.workers.count)]
                          : state.pid),
             SIGKILL);
    } else {
        unsigned index = 1 + random_below(seed, count - 1);
        int status;
        kill(clients[index], SIGKILL);
        need(waitpid(clients[index], &status, 0) > 0 && WIFSIGNALED(status) &&
                 WTERMSIG(status) == SIGKILL,
             "a client died by itself");
        client_start(index, seed);
    }
    arena_release(&scratch);
    return kind;
}

static void clients_await(unsigned count)
{
    uint64_t now = clock_microseconds();
    for (unsigned i = 0; i < count; i++)
        for (; tally->answered[i] < now; usleep(10000))
            need(clock_microseconds() - now < HANG_MICROSECONDS, "a client hangs");
}

static bool usage_report(const char *whose, struct usage before, struct usage after, long slack)
{
    printf("%s: %ld KiB and %ld descriptors, then %ld and %ld\n", whose, before.kibibytes,
           before.descriptors, after.kibibytes, after.descriptors);
#ifdef __SANITIZE_ADDRESS__ /* ASan holds on to freed memory. */
    after.kibibytes = 0;
#endif
    return after.kibibytes <= before.kibibytes + MAX_GROWTH_KIB &&
           after.descriptors <= before.descriptors + slack;
}

int main(int argc, char **argv)
{
    need(argc == 4, "usage: kcache-soak KILLS CLIENTS SEED");
    long kills = strtol(argv[1], NULL, 10);
    unsigned count = (unsigned)strtoul(argv[2], NULL, 10);
    uint64_t seed = strtoull(argv[3], NULL, 10);
    need(kills >= 10 && count >= 2 && count <= MAX_CLIENTS,
         "it takes 10 kills or more, and 2 to 1024 clients");
    setenv("KCACHE_DIR", path_absolute(&arena, "cache"), true);
    setenv("KCACHE_MAX_SIZE", "320K", true);
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    references_make(seed);
    for (unsigned i = 0; i < count; i++)
        client_start(i, &seed);

    long killed[3] = {0};
    struct usage before[2] = {{0}};
    for (long i = 0; i < kills; i++) {
        usleep(random_below(&seed, 400000));
        if (i == kills / 10 || i == kills * 6 / 10)
            clients_await(count);
        if (i == kills / 10)
            before[0] = usage_of(clients[0]);
        if (i == kills * 6 / 10)
            before[1] = usage_of((pid_t)daemon_status_await(&arena).pid);
        killed[victim_kill(count, i >= kills / 2, &seed)]++;
    }
    clients_await(count);

    printf("killed %ld daemons, %ld workers and %ld clients\n", killed[0], killed[1], killed[2]);
    printf("%ld requests, %ld compiles, %ld wrong, %ld failed\n", tally->requests, tally->compiles,
           tally->wrong, tally->failed);
    bool flat = usage_report("a client", before[0], usage_of(clients[0]), 3);
    flat &=
        usage_report("the daemon", before[1], usage_of((pid_t)daemon_status_await(&arena).pid), 16);
    for (unsigned i = 0; i < count; i++)
        need(kill(clients[i], SIGKILL) == 0 && waitpid(clients[i], NULL, 0) > 0,
             "a client died by itself");
    fflush(stdout);
    _Exit(!flat || tally->wrong || tally->failed); /* Skips the leak check: NVRTC leaks. */
}
