/* kcache get: writes an entry's code, source or log to a file or to stdout. */
#include "cli/entry_lookup.h"
#include "cli/output/fatbin.h"
#include "cli/output/print.h"
#include "cli/output/write.h"
#include "cli/requests.h"
#include "client/kernel_lookup.h"
#include "client/transport/spawn.h"
#include "lib/base/capture.h"
#include "lib/base/file.h"
#include "lib/cuda/toolchain.h"
#include "proto/limits.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *nvdisasm_find(struct command *command)
{
    struct arena *arena = &command->arena;
    struct error ignored;
    const char *found = path_search(arena, "nvdisasm");
    const struct toolchain *toolchain = found ? NULL : client_toolchain(command->client, &ignored);
    if (!toolchain)
        return found;
    found = arena_format(arena, "%s/../bin/nvdisasm", path_folder(arena, toolchain->path));
    return access(found, X_OK) == 0 ? found : NULL;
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

    int input = memfd_create("cubin", 0); /* nvdisasm inherits this descriptor. */
    const char *const words[] = {program, "--print-code",
                                 arena_format(arena, "/proc/self/fd/%d", input), NULL};
    bool made = ((input >= 0 && file_write_all(input, cubin)) ||
                 FAIL(error, STATUS_IO, "cannot hand the cubin over: %s", error_describe(errno))) &&
                program_capture(arena, words, 4 * LIMIT_ARTIFACT_BYTES, sass, error);
    close(input);
    if (!made && error->status == STATUS_TOOLCHAIN)
        error_set(error, STATUS_TOOLCHAIN, "%s failed: it may be older than the cubin", program);
    return made;
}

/* Chooses the module that holds the kernel that -k names. Without -k, the artifact must have only
 * one module. */
static bool image_choose(struct command *command, const struct artifact *artifact,
                         struct image *image, struct error *error)
{
    const char *kernel = flag_value(&command->arguments, FLAG_KERNEL);
    struct found_symbol found = {0};
    if (kernel && !kernel_lookup(artifact, SYMBOL_KERNEL, kernel, &found, error))
        return false;
    if (!kernel && artifact->images.count > 1)
        return FAIL(error, STATUS_INVALID,
                    "%s has %zu modules: pick one by its kernel, with -k; `kcache show` lists them",
                    artifact->name, artifact->images.count);
    *image = artifact_image(artifact)[found.image];
    struct texts modules = ptx_modules_split(&command->arena, kernel ? image->ptx : "");
    LIST_EACH (ptx, &modules)
        if (kernel && strstr(*ptx, arena_format(&command->arena, ".entry %s(", found.symbol->name)))
            image->ptx = *ptx;
    return true;
}

static bool part_get(struct command *command, const struct entry *entry, enum part part,
                     struct bytes *content, struct error *error)
{
    const struct artifact *artifact = &entry->artifact;
    const struct tool_output *output = output_choose(command, artifact);
    if (output) {
        *content = output->content;
        return true;
    }
    struct image image;
    if (part != PART_SOURCE && part != PART_LOG && !image_choose(command, artifact, &image, error))
        return false;
    switch (part) {
    case PART_SOURCE:
        if (entry->lacks & STRIPPED_SOURCE)
            return FAIL(error, STATUS_NOT_FOUND, "%s has no source here: " NO_SOURCE_TEXT,
                        artifact->name);
        *content = entry->source;
        return content->size ||
               FAIL(error, STATUS_NOT_FOUND, "%s has no source: %s", artifact->name,
                    entry->request.kind == JOB_MEMOIZE ? "its input is empty, or is not text"
                    : entry->request.inputs.count      ? "it was linked or taken in"
                                                       : "its source is empty");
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

static int content_write(struct command *command, const char *name, const struct entry *entry,
                         struct bytes content, json_t *written)
{
    struct error error;
    const char *path = output_path_expand(command, entry->artifact.name, entry->artifact.arch,
                                          *name == '@' ? name + 1 : NULL);
    if (json_object_get(written, path))
        return output_usage(
            command, "several results would go to %s: use -o with {label}, or {name} and {arch}",
            text_equal(path, "-") ? "stdout" : path);
    json_object_set_new_nocheck(written, path, json_true());
    if (access(path, F_OK) == 0 && entry->summary.origin &&
        text_equal(path_resolve(&command->arena, path), entry->summary.origin))
        return output_usage(command, "-o would overwrite the source %s", path);
    if (!output_write(command, path, content, &error))
        return output_error(&error);
    if (command->json)
        output_json(summary_json(&entry->summary));
    return EXIT_OK;
}

static int entry_write(struct command *command, const char *name, const struct entry *entry,
                       enum part part, json_t *written)
{
    struct bytes content;
    struct error error;
    if (part == PART_OUTPUT && !entry->artifact.outputs.count)
        return output_usage(command,
                            "--emit takes cubin, ptx, ltoir, fatbin, sass, source or log, not '%s'",
                            flag_value(&command->arguments, FLAG_EMIT));
    if (!entry->artifact.outputs.count)
        output_name_warn(command);
    return part_get(command, entry, part, &content, &error)
               ? content_write(command, name, entry, content, written)
               : output_error(&error);
}

/* Lists the architectures of a fatbin: those of -a, or else all those of a label. */
static bool fatbin_targets_list(struct command *command, const char *name, struct targets *targets,
                                struct error *error)
{
    struct listing listing = {0};
    struct texts archs = command->arguments.values[FLAG_ARCH];
    if (!archs.count && name[0] == '@' && name[1] &&
        !command_call(command, MESSAGE_LIST,
                      &(struct filter){.label = name + 1, .order = SORT_ARCH}, MESSAGE_LISTING,
                      &listing, error))
        return false;
    LIST_EACH (summary, &listing.entries)
        LIST_PUSH(&command->arena, &archs, summary->arch);
    if (!targets_resolve(&command->arena, &archs, targets, error))
        return false;
    if (!targets->count)
        LIST_PUSH(&command->arena, targets, {""});
    return true;
}

static int fatbin_get(struct command *command, const char *name, json_t *written)
{
    struct targets targets;
    struct fatbin_parts parts = {0};
    struct bytes content;
    struct error error;
    if (!fatbin_targets_list(command, name, &targets, &error))
        return output_error(&error);
    struct entry *entries = arena_new(&command->arena, targets.count, sizeof *entries);
    struct image *images = arena_new(&command->arena, targets.count, sizeof *images);
    for (size_t i = 0; i < targets.count; i++) {
        if (!entry_load(command, name, targets.items[i].arch, &entries[i], &error) ||
            !image_choose(command, &entries[i].artifact, &images[i], &error))
            return output_error(&error);
        LIST_PUSH(&command->arena, &parts, {&entries[i].artifact, &images[i]});
    }
    const struct tool_output *output = output_choose(command, &entries->artifact);
    if (output)
        content = output->content;
    else if (!fatbin_make(command, &parts, &content, &error))
        return output_error(&error);
    return content_write(command, name, entries, content, written);
}

/* Fetches all the labels in one round trip, as kcache_fetch_many does. */
static int labels_get(struct command *command, const struct texts *names, enum part part,
                      json_t *written)
{
    struct pending_requests requests = {0};
    struct error error;
    const char *arch;
    if (!arch_flag_parse(command, &arch, &error))
        return output_error(&error);
    LIST_EACH (name, names)
        LIST_PUSH(&command->arena, &requests,
                  {.spec = {.request = {.arch = arch, .label = *name + 1}, .by_label = true}});
    batch_run(command->client, requests.items, requests.count, NULL);

    int status = EXIT_OK;
    for (size_t i = 0; i < requests.count && status != EXIT_USAGE; i++) {
        const struct pending_request *pending = &requests.items[i];
        status = exit_combine(
            status,
            pending->artifact
                ? entry_write(command, names->items[i],
                              &(struct entry){.artifact = pending->artifact->record}, part, written)
                : output_error(&pending->error));
    }
    requests_release(&requests);
    return status;
}

static int entries_get(struct command *command, const struct texts *names, enum part part,
                       json_t *written)
{
    int status = EXIT_OK;
    for (size_t i = 0; i < names->count && status != EXIT_USAGE; i++) {
        if (part == PART_FATBIN) {
            status = exit_combine(status, fatbin_get(command, names->items[i], written));
            continue;
        }
        struct entry entry;
        struct error error;
        bool found = entry_select(command, names->items[i], &entry, &error) &&
                     entry_fetch(command, &entry, &error);
        status = exit_combine(status,
                              found ? entry_write(command, names->items[i], &entry, part, written)
                                    : output_error(&error));
    }
    return status;
}

int get_run(struct command *command)
{
    enum part part;
    struct texts names = {0};
    struct error error;
    int status = part_choose(command, PART_OUTPUT, &part);
    if (status != EXIT_OK)
        return status;
    bool to_stdout = text_equal(output_path_expand(command, "", "", NULL), "-");
    if (command->json && to_stdout)
        return output_usage(command, "the content and the JSON cannot share stdout: use -o");
    if (!operands_expand(command, &names, &error))
        return output_error(&error);
    if (names.count > 1 && to_stdout)
        return output_usage(
            command,
            "several results would go to stdout: use -o with {label}, or {name} and {arch}");

    bool as_batch = (names.count > 1 || flag_is_set(&command->arguments, FLAG_ARCH)) &&
                    !command->json && part != PART_SOURCE && part != PART_FATBIN;
    LIST_EACH (name, &names)
        as_batch &= **name == '@';
    json_t *written = json_object();
    status = (as_batch ? labels_get : entries_get)(command, &names, part, written);
    json_decref(written);
    return status;
}
