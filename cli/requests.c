#include "cli/requests.h"

#include "cli/output/print.h"
#include "cli/output/write.h"
#include "client/gpu/driver.h"
#include "lib/base/file.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/nvcc_options.h"
#include "proto/limits.h"

#include <strings.h>

static void target_add(struct arena *arena, struct targets *targets, struct arch arch, bool native)
{
    const char *name = arena_text(arena, arch_format(arch).text);
    LIST_EACH (target, targets)
        if (text_equal(target->arch, name))
            return;
    LIST_PUSH(arena, targets, {name, native});
}

static bool gpus_add(struct arena *arena, struct targets *targets, struct error *error)
{
    const struct driver *driver = driver_start(error);
    int count = 0;
    bool known = driver && driver_check(driver, driver->device_count(&count), error, "count GPUs");
    for (int device = 0; known && device < count; device++) {
        struct arch arch = {0};
        known = driver_capability(driver, device, &arch.number, error);
        target_add(arena, targets, arch, true);
    }
    return known || FAIL(error, STATUS_INVALID,
                         "name an architecture with -a, such as -a sm_90: there is no GPU to go "
                         "by, since %s",
                         error->text);
}

bool targets_resolve(struct arena *arena, const struct texts *names, struct targets *targets,
                     struct error *error)
{
    *targets = (struct targets){0};
    LIST_EACH (name, names) {
        struct arch arch;
        bool native = strcasecmp(*name, "native") == 0;
        if (native ? !gpus_add(arena, targets, error) : !arch_parse(*name, &arch, error))
            return false;
        if (!native)
            target_add(arena, targets, arch, false);
    }
    return true;
}

bool filter_targets_resolve(struct arena *arena, const struct texts *names, struct targets *targets,
                            struct error *error)
{
    struct texts of_gpus = {0};
    LIST_EACH (name, names)
        if (!arch_is_neutral(*name))
            LIST_PUSH(arena, &of_gpus, *name);
    bool resolved = targets_resolve(arena, &of_gpus, targets, error);
    LIST_EACH (name, names)
        if (arch_is_neutral(*name))
            LIST_PUSH(arena, targets, {*name});
    return resolved;
}

/* Reads stdin into the request's source. Stdin can be read only once, so the requests for all
 * architectures share this copy. */
static bool stdin_read(struct arena *arena, kcache_request *request, struct error *error)
{
    struct loaded_file file;
    if (!file_load(arena, "/dev/stdin", LIMIT_FILE_BYTES, WAIT_FOREVER, &file, error))
        return false;
    request->path = "stdin.cu";
    request->source = (const char *)file.content.data;
    request->source_size = file.content.size;
    return true;
}

/* A list in -code or -gencode gives all of its architectures only to a fatbin, because any other
 * output holds one. */
static struct texts archs_of_flags(struct command *command)
{
    struct named_archs archs = nvcc_archs(&command->arena, &command->arguments.compiler);
    enum part part = PART_ANY_CODE;
    part_choose(command, PART_OUTPUT, &part);
    LIST_EACH (arch, &archs.more) {
        if (part == PART_FATBIN)
            LIST_PUSH(&command->arena, &archs.first, *arch);
        else if (!texts_contain(&archs.first, *arch))
            output_warning("%s is left out, because a list gives only its first architecture: "
                           "name each one with -a",
                           *arch);
    }
    return archs.first;
}

int requests_make(struct command *command, struct pending_requests *requests)
{
    struct arena *arena = &command->arena;
    const struct arguments *arguments = &command->arguments;
    struct texts archs = arguments->values[FLAG_ARCH];
    if (!archs.count)
        archs = archs_of_flags(command);
    if (!archs.count)
        LIST_PUSH(arena, &archs, "native");

    const char *compiler = flag_value(arguments, FLAG_COMPILER);
    bool uses_nvcc = compiler && strcasecmp(compiler, "nvcc") == 0;
    if (compiler && !uses_nvcc && strcasecmp(compiler, "nvrtc") != 0)
        return output_usage(command, "--compiler takes nvrtc or nvcc, not '%s'", compiler);

    struct targets targets;
    struct error error;
    if (!targets_resolve(arena, &archs, &targets, &error))
        return output_usage(command, "%s", error.text);

    *requests = (struct pending_requests){0};
    LIST_EACH (file, &arguments->operands) {
        kcache_request request = {
            .path = *file,
            .label = flag_value(arguments, FLAG_LABEL),
            .options = arguments->compiler.items,
            .option_count = arguments->compiler.count,
            .names = arguments->values[FLAG_KERNEL].items,
            .name_count = arguments->values[FLAG_KERNEL].count,
            .flags = (flag_is_set(arguments, FLAG_RAW) ? KCACHE_RAW : 0) |
                     (uses_nvcc ? KCACHE_USE_NVCC : 0) |
                     (flag_is_set(arguments, FLAG_CACHED_ONLY) ? KCACHE_CACHED_ONLY : 0),
        };
        if (text_equal(*file, "-") && !stdin_read(arena, &request, &error))
            return output_error(&error);
        LIST_EACH (target, &targets) {
            request.arch = target->arch;
            LIST_PUSH(arena, requests, {.spec = {.request = request, .native = target->native}});
        }
    }
    return EXIT_OK;
}

void requests_release(struct pending_requests *requests)
{
    LIST_EACH (pending, requests)
        request_release(pending);
}

json_t *request_json(const struct pending_request *pending)
{
    const kcache_artifact *artifact = pending->artifact;
    json_t *object = json_pack(
        "{so so so so ss so}", "key", json_text(artifact ? artifact->key.text : NULL), "name",
        json_text(artifact ? artifact->record.name : text_base_name(pending->spec.request.path)),
        "file", json_text(pending->spec.request.path), "arch",
        json_text(artifact ? artifact->record.arch : pending->spec.request.arch), "outcome",
        request_outcome_name(pending), "log", json_text(pending->log));
    json_t *kernels = json_array();
    for (size_t i = 0; artifact && i < artifact->record.images.count; i++)
        LIST_EACH (kernel, &artifact->record.images.items[i].kernels)
            json_array_append_new(kernels, json_text(symbol_display_name(kernel)));
    json_object_set_new(object, "kernels", kernels);
    if (!artifact)
        json_object_set_new(object, "error", json_text(pending->error.text));
    return object;
}
