#include "lib/base/file.h"
#include "proto/limits.h"
#include "tests/bench/bench.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

const struct subject subjects[] = {
    [SUBJECT_SMALL] = {"small", "vector.cu", "vector_add", SMALL_COUNT},
    [SUBJECT_HALF] = {"with cuda_fp16.h", "half.cu", "half_axpy", 50},
    [SUBJECT_CUB] = {"CUB block sort", "block_sort.cu", "block_sort", VARIANT_COUNT},
};

void need(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "cannot %s. %s\n", what, kcache_error_message(bench.error));
    exit(EXIT_FAILURE);
}

struct bytes file_read(struct arena *arena, const char *path)
{
    struct loaded_file file;
    struct error cause;
    need(file_load(arena, path, LIMIT_ARTIFACT_BYTES, NULL, &file, &cause), path);
    return file.content;
}

void file_write(const char *path, struct bytes content)
{
    FILE *file = fopen(path, "we");
    need(file && fwrite(content.data, content.size, 1, file) == 1 && fclose(file) == 0,
         "write a file");
}

const char *variant_name(const struct subject *subject, size_t index)
{
    return FORMAT("%s_%zu", subject->kernel, index);
}

const char *variant_cubin(const struct subject *subject, size_t index)
{
    return FORMAT("%s.cubin", variant_name(subject, index));
}

kcache_request *variants_make(const struct subject *subject, size_t first, size_t count)
{
    const uint8_t *source =
        file_read(&bench.arena, FORMAT("%s/%s", bench.kernels, subject->file)).data;
    kcache_request *requests = arena_new(&bench.arena, count, sizeof *requests);
    for (size_t i = 0; i < count; i++)
        requests[i] = (kcache_request){
            .size = sizeof *requests,
            .path = subject->file,
            .source = FORMAT("#define %s %s\n%s", subject->kernel, variant_name(subject, first + i),
                             source),
            .arch = bench.arch,
        };
    return requests;
}

void variants_store(const struct subject *subject)
{
    kcache_artifact *artifacts[SMALL_COUNT];
    need(!kcache_compile_many(NULL, variants_make(subject, 0, subject->count), subject->count,
                              artifacts, NULL),
         "compile the variants");
    for (size_t i = 0; i < subject->count; i++) {
        size_t size;
        const void *cubin = kcache_artifact_cubin(artifacts[i], &size);
        file_write(variant_cubin(subject, i), bytes_of(cubin, size));
        kcache_artifact_free(artifacts[i]);
    }
}

kcache_artifact *artifact_get(const kcache_request *request, kcache_outcome expected)
{
    kcache_artifact *artifact;
    need(!kcache_compile(NULL, request, &artifact, &bench.error), "compile");
    need(kcache_artifact_outcome(artifact) == expected, "measure this: the outcome was another");
    return artifact;
}

struct daemon_status daemon_reach(void)
{
    struct error cause;
    struct daemon_status state = {0};
    need(connection_call(client_resolve(NULL, &cause), ROUTE_SHARED, MESSAGE_STATUS, NULL,
                         &bench.arena, MESSAGE_DAEMON_STATUS, &state, &cause),
         "reach a daemon");
    return state;
}

void daemon_stop(void)
{
    process_finish(process_start(WORDS("kcache", "stop"), NULL));
}

pid_t process_start(const char *const *words, const char *output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output ? output : "/dev/null",
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t pid;
    int result = posix_spawnp(&pid, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return result ? 0 : pid;
}

void process_finish(pid_t pid)
{
    int status;
    need(pid && waitpid(pid, &status, 0) == pid && status == 0, "run a program to its end");
}
