/* kcache get. */
#include "client/cli/emit.h"
#include "client/cli/output.h"
#include "client/cli/selection.h"
#include "client/compile/disk.h"
#include "client/compile/toolchain.h"
#include "client/naming.h"
#include "client/transport/program.h"
#include "proto/bounds.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *nvdisasm_find(struct command *command)
{
    struct arena *arena = &command->arena;
    struct error ignored;
    const char *found = program_on_path(arena, "nvdisasm");
    const struct toolchain *toolchain = found ? NULL : toolchain_get(command->client, &ignored);
    if (!toolchain)
        return found;
    found = arena_format(arena, "%s/../bin/nvdisasm", path_folder(arena, toolchain->path));
    return access(found, X_OK) == 0 ? found : NULL;
}

static bool nvdisasm_run(const char *program, const char *cubin_path, int output,
                         struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    char *arguments[] = {(char *)program, "--print-code", (char *)cubin_path, NULL};
    pid_t pid;
    int status = 0;
    int result = posix_spawn(&pid, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (result != 0)
        return FAIL(error, STATUS_IO, "cannot run %s: %s", program, error_describe(result));
    return (waitpid(pid, &status, 0) == pid && status == 0) ||
           FAIL(error, STATUS_TOOLCHAIN, "%s failed: it may be older than the cubin", program);
}

static bool sass_make(struct command *command, struct bytes cubin, struct bytes *sass,
                      struct error *error)
{
    struct arena *arena = &command->arena;
    const char *program = nvdisasm_find(command);
    if (!program)
        return FAIL(error, STATUS_TOOLCHAIN,
                    "--emit sass needs nvdisasm on PATH: it comes with the CUDA toolkit, and as "
                    "conda-forge's cuda-nvdisasm");

    struct disk_file file = {0};
    int input = memfd_create("cubin", 0); /* Inherited. */
    int output = memfd_create("sass", MFD_CLOEXEC);
    bool made = (input >= 0 && output >= 0 &&
                 write(input, cubin.data, cubin.size) == (ssize_t)cubin.size) ||
                FAIL(error, STATUS_IO, "cannot hand the cubin over: %s", error_describe(errno));
    made = made &&
           nvdisasm_run(program, arena_format(arena, "/proc/self/fd/%d", input), output, error) &&
           disk_read(arena, arena_format(arena, "/proc/self/fd/%d", output),
                     4 * LIMIT_ARTIFACT_BYTES, false, &file, error);
    close(input);
    close(output);
    *sass = file.content;
    return made;
}

/* The module that has the kernel that -k names, or else the only one. */
static bool image_choose(struct command *command, const struct artifact *artifact,
                         struct image *image, struct error *error)
{
    const char *kernel = flag_value(&command->arguments, FLAG_KERNEL);
    struct named found = {0};
    if (kernel && !naming_find(artifact, NAMING_KERNEL, kernel, &found, error))
        return false;
    if (!kernel && artifact->images.count > 1)
        return FAIL(error, STATUS_INVALID,
                    "%s has %zu modules: pick one by its kernel, with -k; `kcache show` lists them",
                    artifact->name, artifact->images.count);
    *image = artifact->images.items[found.image];
    return true;
}

static bool part_get(struct command *command, const struct entry *entry, enum part part,
                     struct bytes *content, struct error *error)
{
    const struct artifact *artifact = &entry->artifact;
    struct image image;
    if (part != PART_SOURCE && part != PART_LOG && !image_choose(command, artifact, &image, error))
        return false;
    switch (part) {
    case PART_SOURCE:
        return input_fetch(command, entry->summary.source, content, error) &&
               (content->size ||
                FAIL(error, STATUS_NOT_FOUND, "%s was linked or taken in, and has no source",
                     artifact->name));
    case PART_LOG:
        *content = bytes_of_text(artifact->log);
        return true;
    case PART_SASS:
        return part_code(artifact, &image, PART_CUBIN, content, error) &&
               sass_make(command, *content, content, error);
    default:
        return part_code(artifact, &image, part, content, error);
    }
}

int get_run(struct command *command)
{
    enum part part;
    int status = part_choose(command, PART_LOG, &part);
    if (status != EXIT_OK)
        return status;
    if (command->json && text_equal(emit_path(command, "", ""), "-"))
        return output_usage(command, "the content and the JSON cannot share stdout: use -o");

    struct entry entry;
    struct bytes content;
    struct error error;
    if (!entry_select(command, command->arguments.operands.items[0], &entry, &error) ||
        !entry_fetch(command, &entry, &error) || !part_get(command, &entry, part, &content, &error))
        return output_error(&error);

    const char *path = emit_path(command, entry.summary.name, entry.summary.arch);
    if (access(path, F_OK) == 0 &&
        text_equal(path_resolve(&command->arena, path), entry.summary.origin))
        return output_usage(command, "-o would overwrite the source %s", path);
    if (!emit_write(command, path, content, &error))
        return output_error(&error);
    if (command->json)
        output_json(summary_json(&entry.summary));
    return EXIT_OK;
}
