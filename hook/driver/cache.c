#include "hook/driver/cache.h"

#include "client/exec.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/reader.h"
#include "lib/cuda/build_id.h"
#include "proto/limits.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A name is a 64-bit hash in hexadecimal. Its first two digits are folders. */
#define MAX_FILE_DIGITS 14
#define FOLDERS_LENGTH strlen("6/c/")

/* The time from a miss to the next file that the thread writes is that of the compile. */
static _Thread_local uint64_t last_miss;

static bool is_digit(char letter)
{
    return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'f');
}

bool driver_path_matches(const char *path)
{
    const char *end = path + strlen(path);
    const char *name = end;
    while (name > path && is_digit(name[-1]))
        name--;
    return name < end && end - name <= MAX_FILE_DIGITS && (size_t)(name - path) > FOLDERS_LENGTH &&
           name[-1] == '/' && is_digit(name[-2]) && name[-3] == '/' && is_digit(name[-4]) &&
           name[-5] == '/';
}

/* Reads the kernel's list, because the driver must not be called from inside its own call. */
static struct texts gpu_models_read(struct arena *arena)
{
    struct texts models = {0};
    glob_t paths = {0};
    glob("/proc/driver/nvidia/gpus/*/information", 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct loaded_file file;
        struct error ignored;
        const char *model = file_load(arena, paths.gl_pathv[i], MIB, NULL, &file, &ignored)
                                ? text_after((const char *)file.content.data, "Model:")
                                : NULL;
        if (!model)
            continue;
        model += strspn(model, " \t");
        model = arena_format(arena, "gpu=%.*s", (int)strcspn(model, "\n"), model);
        if (!texts_contain(&models, model))
            LIST_PUSH(arena, &models, model);
    }
    globfree(&paths);
    return models;
}

/* The driver's version and the GPUs' models. Reading them asks the hardware, so it is done once. */
struct machine {
    struct arena arena;
    const char *version;
    struct texts gpus;
};

static const struct machine *machine_describe(const char *driver)
{
    static struct machine *known;
    struct machine *machine = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
    if (machine || !(machine = calloc(1, sizeof *machine)))
        return machine;
    struct arena *arena = &machine->arena;
    struct build_id build = {""};
    struct error ignored;
    build_id_read(driver, "", &build, &ignored);
    machine->version = arena_format(arena, "%s (build %s)",
                                    text_base_name(path_resolve(arena, driver)), build.text);
    machine->gpus = gpu_models_read(arena);

    struct machine *other = NULL;
    if (!arena->failed && __atomic_compare_exchange_n(&known, &other, machine, false,
                                                      __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return machine;
    arena_release(arena);
    free(machine);
    return other;
}

/* Returns the client for the job, or NULL if the driver's folder is to be left alone. */
static kcache_client *job_make(const char *driver, const char *path, kcache_job *job)
{
    struct error ignored;
    kcache_client *client = client_resolve(NULL, &ignored);
    const struct machine *machine =
        client && !settings_skip(&client->settings, TOOL_DRIVER) ? machine_describe(driver) : NULL;
    if (!machine)
        return NULL;
    *job = (kcache_job){sizeof *job,
                        .tool = TOOL_DRIVER,
                        .version = machine->version,
                        .name = text_base_name(path) - FOLDERS_LENGTH,
                        .options = machine->gpus.items,
                        .option_count = machine->gpus.count};
    return client;
}

/* The stream has a descriptor, as the driver may expect of a file. */
static FILE *stream_make(struct bytes content)
{
    int fd = memfd_create("driver", MFD_CLOEXEC);
    FILE *stream = fd >= 0 && file_write_all(fd, content) && lseek(fd, 0, SEEK_SET) == 0
                       ? fdopen(fd, "rb")
                       : NULL;
    if (!stream && fd >= 0)
        close(fd);
    return stream;
}

FILE *driver_file_serve(const char *driver, const char *path)
{
    kcache_job job;
    kcache_artifact *artifact;
    kcache_client *client = job_make(driver, path, &job);
    if (!client)
        return NULL;
    if (kcache_get(client, &job, &artifact, NULL) != KCACHE_OK) {
        /* The folder may have the file from a run without kcache. A tagged run must not lack it. */
        last_miss = 0;
        if (access(path, R_OK) == 0)
            driver_file_store(driver, path);
        last_miss = clock_microseconds();
        return NULL;
    }
    const struct tool_output *value = artifact_output(&artifact->record, KCACHE_VALUE);
    FILE *stream = value ? stream_make(value->content) : NULL;
    kcache_artifact_free(artifact);
    return stream;
}

/* A file has a header, all that the compiler was given, and the output. Returns why the file cannot
 * be stored, or no reason. */
static struct pair file_examine(struct arena *arena, struct bytes content)
{
    struct reader reader = reader_of(content);
    reader_take(&reader, sizeof(uint32_t)); /* The format's version. */
    uint64_t input_size = reader_number(&reader, sizeof(uint64_t));
    uint64_t output_size = reader_number(&reader, sizeof(uint64_t));
    reader_take(&reader, sizeof(uint64_t)); /* The checksum. */
    struct bytes input = reader_take(&reader, input_size);
    struct bytes output = reader_take(&reader, output_size);
    if (reader.failed || reader.rest.size || !input.size || !output.size)
        return (struct pair){"toolchain",
                             "the driver's file is incomplete, or of an unknown format"};

    /* NVRTC's intermediate code names the working folder, which must not leave the machine. */
    const char *folders[] = {path_resolve(arena, "."), secure_getenv("PWD")};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (folders[i] && strlen(folders[i]) > 1 && bytes_hold(input, folders[i]) &&
            !bytes_hold(output, folders[i]))
            return (struct pair){"request", "the driver's file names the working folder"};
    return (struct pair){0};
}

void driver_file_store(const char *driver, const char *path)
{
    kcache_job job;
    kcache_client *client = job_make(driver, path, &job);
    if (!client)
        return;
    job.made_in_ms = last_miss ? (clock_microseconds() - last_miss) / MILLISECOND : 0;
    last_miss = 0;

    struct arena arena = {0};
    struct loaded_file file;
    struct error error;
    struct pair refusal = file_load(&arena, path, LIMIT_ARTIFACT_BYTES, NULL, &file, &error)
                              ? file_examine(&arena, file.content)
                              : (struct pair){"input", error.text};
    if (refusal.name)
        exec_note_bypass(client, TOOL_DRIVER, job.name, refusal);
    else
        kcache_put(client, &job, file.content.data, file.content.size, NULL);
    arena_release(&arena);
}
