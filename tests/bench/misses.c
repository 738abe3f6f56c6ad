/* Compares the time of kcache's compiles and links with direct calls to NVRTC. No kernel is
 * loaded. */
#include "client/artifact.h"
#include "tests/bench/bench.h"
#include "tests/support/plain.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define COLD_COUNT 256
#define COLD_ROUNDS 3

/* The number of the next variant that no section has compiled yet. */
static size_t next_variant = SMALL_COUNT;

static kcache_request *variants_new(const struct subject *subject, size_t count)
{
    next_variant += count;
    return variants_make(subject, next_variant - count, count);
}

static void pair_time(const kcache_request *request, struct samples *ours, struct samples *theirs)
{
    struct plain_result plain;
    kcache_artifact *artifact;
    size_t size;
    TIME(theirs, plain = plain_compile(&bench.arena, request, !(request->flags & KCACHE_RAW)));
    TIME(ours, artifact = artifact_get(request, KCACHE_OUTCOME_COMPILED));
    const void *cubin = kcache_artifact_cubin(artifact, &size);
    need(!(request->flags & KCACHE_RAW) ||
             (bytes_equal(bytes_of(cubin, size), plain.cubin) &&
              text_equal(kcache_artifact_ptx(artifact, NULL), plain.ptx) &&
              text_equal(kcache_artifact_log(artifact), plain.log)),
         "trust this: the code or the log is not NVRTC's");
    kcache_artifact_free(artifact);
}

/* Compares linking a new pair of cached parts with compiling the pair as one source. */
static void link_run(void)
{
    enum {
        EACH = 6
    };
    const char *kernels[EACH];
    const char *plugins[EACH];
    for (int i = 0; i < EACH; i++) {
        kernels[i] = FORMAT(
            "__device__ float f(float);\n__global__ void k(float *p) { *p = f(*p) + %d; }\n", i);
        plugins[i] = FORMAT("__device__ float f(float x) { return x * %d; }\n", i);
    }
    struct samples linked = {0};
    struct samples whole = {0};
    for (int turn = 0; turn < EACH * EACH; turn++) {
        kcache_request inputs[] = {
            {.size = sizeof *inputs, .source = kernels[turn % EACH]},
            {.size = sizeof *inputs, .source = plugins[(turn + turn / EACH) % EACH]},
        };
        kcache_link_options options = {.size = sizeof options, .arch = bench.arch};
        kcache_request both = {.source = FORMAT("%s%s", inputs[0].source, inputs[1].source),
                               .arch = bench.arch};
        kcache_artifact *artifact;
        if (turn == EACH) /* By now each part has been compiled once. */
            linked.count = 0;
        TIME(&linked,
             need(!kcache_link(NULL, inputs, 2, &options, &artifact, &bench.error), "link"));
        TIME(&whole, plain_compile(&bench.arena, &both, false));
        kcache_artifact_free(artifact);
    }
    puts("\nA new pairing of two plugins");
    row_print("plain NVRTC, as one source", &whole, NULL);
    row_print("kcache, linking cached parts", &linked, &whole);
}

void misses_run(void)
{
    for (const struct subject *subject = subjects; subject < subjects + SUBJECT_COUNT; subject++) {
        size_t count = subject == &subjects[SUBJECT_CUB] ? 8 : 60;
        const kcache_request *requests = variants_new(subject, count);
        struct samples ours = {0};
        struct samples theirs = {0};
        for (size_t i = 0; i < count; i++) {
            if (i == 1) /* Drops the first samples, which include loading NVRTC. */
                ours.count = theirs.count = 0;
            pair_time(&requests[i], &ours, &theirs);
        }
        printf("\n%s: a miss whose first line is new\n", subject->title);
        row_print("plain NVRTC", &theirs, NULL);
        row_print("kcache", &ours, &theirs);
    }
    link_run();
}

static const struct family {
    const char *title, *source;
    bool by_define; /* Whether variants differ by a -D option or by an edit to the source. */
} families[] = {
    {"CUB block reduce, tuned with -D",
     "#include <cub/block/block_reduce.cuh>\n"
     "extern \"C\" __global__ void total(const int *in, int *out) {\n"
     "    using Reduce = cub::BlockReduce<int, 32 * VARIANT>;\n"
     "    __shared__ Reduce::TempStorage storage;\n"
     "    out[threadIdx.x] = Reduce(storage).Sum(in[threadIdx.x]);\n"
     "}\n",
     true},
    {"CUB block sort, edited"},
};

void prefixes_run(void)
{
    const uint8_t *sort = file_read(&bench.arena, FORMAT("%s/block_sort.cu", bench.kernels)).data;
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        struct samples ours = {0};
        struct samples theirs = {0};
        printf("\n%s: %d misses with the same includes\n", family->title, VARIANT_COUNT);
        for (int i = 1; i <= VARIANT_COUNT; i++) {
            struct texts options = plain_toolkit_options(&bench.arena);
            if (family->by_define)
                LIST_PUSH(&bench.arena, &options, FORMAT("-DVARIANT=%d", i));
            kcache_request request = {
                .size = sizeof request,
                .path = "variant.cu",
                .source = family->source ? family->source
                                         : FORMAT("%s__device__ int edit = %d;\n", sort, i),
                .arch = bench.arch,
                .options = options.items,
                .option_count = options.count,
                .flags = KCACHE_RAW,
            };
            pair_time(&request, &ours, &theirs);
            if (i <= 2) {
                row_print(i == 1 ? "kcache, the first" : "kcache, the second", &ours, &theirs);
                ours.count = theirs.count = 0;
            }
        }
        row_print("kcache, from the third on", &ours, NULL);
        row_print("plain NVRTC", &theirs, &ours);
    }
}

void parallel_child(size_t first, size_t count)
{
    const kcache_request *requests = variants_make(&subjects[SUBJECT_SMALL], first, count);
    for (size_t i = 0; i < count; i++)
        need(!plain_compile(&bench.arena, &requests[i], true).status, "compile");
}

static void processes_run(size_t cores)
{
    pid_t pids[CPU_SETSIZE];
    for (size_t i = 0; i < cores; i++) {
        size_t first = COLD_COUNT * i / cores;
        pids[i] =
            process_start(WORDS("/proc/self/exe", bench.kernels, "--parallel", FORMAT("%zu", first),
                                FORMAT("%zu", COLD_COUNT * (i + 1) / cores - first)),
                          NULL);
    }
    for (size_t i = 0; i < cores; i++)
        process_finish(pids[i]);
}

void parallel_run(void)
{
    size_t cores = daemon_reach().max_workers;
    struct samples ours = {0};
    struct samples theirs = {0};
    for (int round = 0; round < COLD_ROUNDS; round++) {
        const kcache_request *requests = variants_new(&subjects[SUBJECT_SMALL], COLD_COUNT);
        kcache_artifact *artifacts[COLD_COUNT];
        daemon_stop();
        TIME(&theirs, processes_run(cores));
        TIME(&ours, need(!kcache_compile_many(NULL, requests, COLD_COUNT, artifacts, NULL),
                         "compile a batch"));
        for (size_t i = 0; i < COLD_COUNT; i++)
            kcache_artifact_free(artifacts[i]);
    }
    printf("\n%d cold kernels on %zu cores, with every process still to start\n", COLD_COUNT,
           cores);
    row_print("kcache", &ours, NULL);
    row_print("separate NVRTC processes", &theirs, &ours);
}

/* Measures what a header adds to a compile, by the worker's own clock. Compiles with and without
 * the header alternate, so that noise affects both alike. */
static void header_run(const char *header)
{
    struct samples ratios = {0};
    for (int i = 0; i < 101; i++) {
        double times[2];
        for (int with = 0; with < 2; with++) {
            const char *include = FORMAT(with ? "#include <%s>" : "// %s", header);
            kcache_request request = {
                .size = sizeof request,
                .source = FORMAT("%s\n__global__ void k(int *p) { *p = %d; }", include, i),
                .arch = bench.arch,
            };
            kcache_artifact *artifact;
            need(!kcache_compile(NULL, &request, &artifact, &bench.error), "compile");
            times[with] = (double)artifact->record.compile_microseconds;
            kcache_artifact_free(artifact);
        }
        LIST_PUSH(&bench.arena, &ratios, times[1] / times[0]);
    }
    printf("  <%s> %+.0f%%", header, 100 * (median(&ratios) - 1));
}

void headers_run(void)
{
    static const char *const headers[] = {"stdio.h", "cstdint",     "cmath",
                                          "limits",  "type_traits", "utility"};
    puts("\nWhat a standard header adds to a trivial compile");
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        header_run(headers[i]);
    putchar('\n');
}
