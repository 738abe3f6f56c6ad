/* Declares what the sections of the benchmark share. docs/benchmarks.md describes the method. */
#pragma once

#include "client/transport/route.h"

#define SMALL_COUNT 1000
#define VARIANT_COUNT 20

/* A sample kernel, from which any number of distinct variants are made. */
struct subject {
    const char *title, *file, *kernel;
    size_t count; /* How many variants are kept in the store. */
};

enum {
    SUBJECT_SMALL,
    SUBJECT_HALF,
    SUBJECT_CUB,
    SUBJECT_COUNT
};

extern const struct subject subjects[SUBJECT_COUNT];

extern struct bench {
    struct arena arena;
    const char *kernels; /* The folder of samples. Temporary files go in the working folder. */
    const char *arch;
    bool has_gpu;
    kcache_error *error;
} bench;

#define FORMAT(...) arena_format(&bench.arena, __VA_ARGS__)
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Timing (timing.c). */

struct samples LIST_OF(double);

double now(void); /* In milliseconds. */

#define TIME(samples, ...)                                                                         \
    do {                                                                                           \
        double start = now();                                                                      \
        __VA_ARGS__;                                                                               \
        LIST_PUSH(&bench.arena, samples, now() - start);                                           \
    } while (0)

double percentile(struct samples *samples, size_t percent);
#define median(samples) percentile(samples, 50)

/* Prints the median and the 99th percentile. With `base`, also prints the ratio of the medians. */
void row_print(const char *title, struct samples *samples, struct samples *base);

/* Kernels, daemons and other processes (setup.c). Any failure ends the benchmark. */

void need(bool succeeded, const char *what);
struct bytes file_read(struct arena *arena, const char *path);
void file_write(const char *path, struct bytes content);

const char *variant_name(const struct subject *subject, size_t index);
const char *variant_cubin(const struct subject *subject, size_t index); /* The cubin's path. */

/* Returns requests for `count` variants, numbered from `first`. Each has a different first line. */
kcache_request *variants_make(const struct subject *subject, size_t first, size_t count);

/* Compiles the subject's variants into the store, and also writes each cubin to a file. */
void variants_store(const struct subject *subject);

kcache_artifact *artifact_get(const kcache_request *request, kcache_outcome expected);

struct daemon_status daemon_reach(void);
void daemon_stop(void);

/* Starts a program. Its stdout goes to the file `output`, or is discarded if `output` is NULL.
 * Returns 0 if the program cannot be started. */
pid_t process_start(const char *const *words, const char *output);
void process_finish(pid_t pid);

/* The sections. */

void hits_run(void);
void launches_run(void);
void misses_run(void);
void prefixes_run(void);
void parallel_run(void);
void headers_run(void);
void throughput_run(void);
void scale_run(void);
void disk_run(void);

/* The parts of the sections that run in a fresh child process. */
void hits_child(const char *title, const struct subject *subject);
void parallel_child(size_t first, size_t count);
