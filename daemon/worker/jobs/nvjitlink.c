#include "daemon/worker/jobs/nvjitlink.h"

#include "binary/container.h"
#include "binary/cubin.h"
#include "binary/fatbin.h"
#include "binary/ptx.h"
#include "binary/symbols.h"
#include "daemon/worker/jobs/nvjitlink_log.h"
#include "daemon/worker/library.h"
#include "lib/cuda/nvjitlink_options.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRST_ARCH_OF_CUDA_13 75
#define LTO_IR_MAGIC "\xed\x43\x4e\x7f"

/* These declarations repeat the part of nvJitLink.h that is used here. */
typedef struct nvjitlink *handle_t;

enum {
    LINK_SUCCESS = 0,
    LINK_UNRECOGNIZED_OPTION = 1,
};

enum link_input_kind {
    LINK_INPUT_CUBIN = 1,
    LINK_INPUT_PTX = 2,
    LINK_INPUT_LTO_IR = 3,
    LINK_INPUT_LTO_FATBIN = 4,
};

static struct linker {
    int (*create)(handle_t *, uint32_t, const char **);
    int (*destroy)(handle_t *);
    int (*add)(handle_t, int, const void *, size_t, const char *);
    int (*complete)(handle_t);
    struct output cubin, errors, info;
    bool loaded;
} linker;

/* clang-format off */
#define IMPORT(name, member) \
    {"nvJitLink" #name, offsetof(struct linker, member), "__nvJitLink" #name "_12_0"}
/* clang-format on */

static const struct library_symbol imports[] = {
    IMPORT(Create, create),
    IMPORT(Destroy, destroy),
    IMPORT(AddData, add),
    IMPORT(Complete, complete),
    IMPORT(GetLinkedCubinSize, cubin.size),
    IMPORT(GetLinkedCubin, cubin.get),
    IMPORT(GetErrorLogSize, errors.size),
    IMPORT(GetErrorLog, errors.get),
    IMPORT(GetInfoLogSize, info.size),
    IMPORT(GetInfoLog, info.get),
    {0},
};

struct link_input {
    enum link_input_kind kind;
    struct bytes code;
    const char *name;
    char suffix; /* The suffix of the input's architecture, such as 'a'. */
};
struct link_inputs LIST_OF(struct link_input);

static bool linker_load(struct job *job)
{
    job->artifact.toolchain = "nvJitLink";
    job->artifact.log = "";
    if (job->arch.ptx_only)
        return FAIL(&job->error, STATUS_INVALID,
                    "the result is a cubin, so name an sm_ architecture");
    linker.loaded = linker.loaded || library_open(&job->submission, imports, &linker, &job->error);
    return linker.loaded;
}

static bool link_inputs_have_lto(const struct link_inputs *inputs)
{
    LIST_EACH (input, inputs)
        if (input->kind == LINK_INPUT_LTO_IR || input->kind == LINK_INPUT_LTO_FATBIN)
            return true;
    return false;
}

/* Architecture-specific code, such as sm_90a, can be linked only for that exact target. The result
 * runs on no other GPU. */
static struct arch target_choose(const struct job *job, const struct link_inputs *inputs)
{
    struct arch target = job->arch;
    LIST_EACH (input, inputs)
        if (input->suffix == 'a')
            target.suffix = 'a';
    return target;
}

static struct texts options_make(struct job *job, const struct link_inputs *inputs)
{
    struct arena *arena = &job->arena;
    bool has_lto = link_inputs_have_lto(inputs);
    struct texts options = {0};
    LIST_PUSH(arena, &options,
              arena_format(arena, "-arch=%s", arch_format(target_choose(job, inputs)).text));
    if (has_lto)
        LIST_PUSH(arena, &options, "-lto");
    LIST_EACH (option, &job->request.options)
        nvjitlink_option_translate(arena, *option, has_lto, &options);

    return options;
}

/* From 12.9, nvJitLink starts the driver and uses a cache of its own unless it is given -no-cache.
 * Earlier releases refuse that option. */
static int handle_create(struct arena *arena, struct texts options, handle_t *handle)
{
    LIST_PUSH(arena, &options, "-no-cache");
    int result = linker.create(handle, (uint32_t)options.count, options.items);
    if (result != LINK_UNRECOGNIZED_OPTION)
        return result;
    if (*handle)
        linker.destroy(handle);
    return linker.create(handle, (uint32_t)options.count - 1, options.items);
}

/* Adds the inputs and completes the link. nvJitLink prints some errors only to stderr, so stderr is
 * redirected to a file in memory while the linker runs. */
static bool linker_run(struct job *job, handle_t handle, const struct link_inputs *inputs,
                       const char **stderr_text)
{
    int saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    int capture = memfd_create("stderr", MFD_CLOEXEC);
    bool linked = saved_stderr >= 0 && capture >= 0 && dup2(capture, STDERR_FILENO) >= 0;
    LIST_EACH (input, inputs)
        linked = linked && linker.add(handle, (int)input->kind, input->code.data, input->code.size,
                                      input->name) == LINK_SUCCESS;
    linked = linked && linker.complete(handle) == LINK_SUCCESS;
    fflush(stderr);
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);

    off_t size = lseek(capture, 0, SEEK_END);
    char *text = arena_new(&job->arena, size > 0 ? (size_t)size + 1 : 1, 1);
    linked &= size == 0 || (size > 0 && pread(capture, text, (size_t)size, 0) == size);
    close(capture);
    *stderr_text = text;
    return linked;
}

/* The first option names the architecture, so a start with that option alone shows what is at
 * fault. */
static bool refusal_raise(struct job *job, struct texts options)
{
    handle_t handle = NULL;
    const char *library = job->submission.library;
    bool knows_arch = linker.create(&handle, 1, options.items) == LINK_SUCCESS;
    if (handle)
        linker.destroy(&handle);
    if (knows_arch)
        return FAIL(&job->error, STATUS_INVALID,
                    "%s refuses an option: correct it, or leave it out", library);
    return FAIL(&job->error, STATUS_INVALID,
                "%s does not know the architecture %s: set KCACHE_NVRTC to %s toolkit that has it",
                library, job->submission.query.arch,
                job->arch.number < FIRST_ARCH_OF_CUDA_13 ? "an older" : "a newer");
}

/* Sets `refused` if nvJitLink rejects the options or the architecture before the link starts. */
static bool link_inputs_link(struct job *job, const struct link_inputs *inputs,
                             struct texts options, struct image *image, bool *refused)
{
    struct arena *arena = &job->arena;
    handle_t handle = NULL;
    const char *stderr_text = "";
    *refused = handle_create(arena, options, &handle) != LINK_SUCCESS;
    bool linked = !*refused && linker_run(job, handle, inputs, &stderr_text);
    job->artifact.log =
        arena_format(arena, "%s%s%s", stderr_text, output_take(arena, handle, linker.errors).data,
                     output_take(arena, handle, linker.info).data);
    linked = linked && !nvjitlink_log_has_error(job->artifact.log);
    if (linked) {
        image->cubin = output_take(arena, handle, linker.cubin);
        image->cubin_arch = arena_text(arena, arch_format(target_choose(job, inputs)).text);
    }
    if (handle)
        linker.destroy(&handle);

    if (*refused)
        return refusal_raise(job, options);
    /* A failed link or an LTO link can crash the next link in this process. */
    job->must_exit = !linked || link_inputs_have_lto(inputs);
    return linked || nvjitlink_log_raise(job);
}

static bool image_add(struct job *job, struct image image)
{
    symbols_read(&job->arena, &image);
    LIST_PUSH(&job->arena, &job->artifact.images, image);
    return true;
}

bool nvjitlink_assemble(struct job *job)
{
    struct arena *arena = &job->arena;
    if (!linker_load(job))
        return false;
    struct image image = {.ptx = ptx_plain(arena, job->request.source)};
    struct arch target;
    if (!ptx_read_target(image.ptx, &target))
        return FAIL(&job->error, STATUS_COMPILE,
                    "it is cut short, or is not PTX: generate it again");
    image.ptx_arch = arena_text(arena, arch_format(target).text);
    if (!arch_runs(target, job->arch.number))
        return FAIL(&job->error, STATUS_COMPILE, "its .target is sm_%s%s",
                    strchr(image.ptx_arch, '_') + 1,
                    target.number > job->arch.number ? ": generate it for this GPU, or an older one"
                    : target.suffix == 'a'
                        ? ", and 'a' code runs only on its own GPU: generate it for this GPU"
                        : ", and 'f' code runs only in its own family: generate it for this GPU");

    struct link_input input = {LINK_INPUT_PTX, bytes_of_text(image.ptx),
                               arena_format(arena, ROOT_INPUT_FORMAT, (size_t)1), target.suffix};
    struct link_inputs inputs = {&input, 1, 0};
    struct texts options = options_make(job, &inputs);
    bool relocatable = false;
    LIST_EACH (option, &job->request.options)
        relocatable |= text_equal(*option, RELOCATABLE_OPTION);
    if (relocatable)
        LIST_PUSH(arena, &options, "-r");

    /* If nvJitLink refuses to start, the PTX alone is enough in two cases. A later link can take
     * the PTX in place of a relocatable cubin. The driver can compile the PTX for a GPU that
     * nvJitLink does not know. */
    bool refused;
    if (link_inputs_link(job, &inputs, options, &image, &refused))
        return image_add(job, image);
    job->artifact.log = refused ? "" : job->artifact.log;
    return refused && (relocatable || job->submission.query.native) && image_add(job, image);
}

/* Adds the unit's best code to the link's inputs. A cubin that is not relocatable is an error,
 * because nvJitLink would silently ignore it. */
static bool link_inputs_add_unit(struct job *job, const struct fatbin_module *unit,
                                 const char *name, struct link_inputs *inputs)
{
    struct arena *arena = &job->arena;
    const struct variant *cubin = unit_choose(unit, job->arch.number, false);
    const struct variant *ptx = unit_choose(unit, job->arch.number, true);
    struct cubin parsed = {0};
    struct bytes code;
    if (cubin && variant_unpack(arena, cubin, &code) && cubin_read(arena, code, &parsed) &&
        parsed.relocatable)
        LIST_PUSH(arena, inputs,
                  {LINK_INPUT_CUBIN, code, name,
                   (parsed.arch.suffix ? parsed.arch : cubin->arch).suffix});
    else if (!cubin && ptx && variant_unpack(arena, ptx, &code))
        LIST_PUSH(arena, inputs,
                  {LINK_INPUT_PTX, bytes_of_text(ptx_plain(arena, (const char *)code.data)), name,
                   ptx->arch.suffix});
    else if (parsed.arch.number)
        return FAIL(&job->error, STATUS_INVALID,
                    "%s is not relocatable, so it cannot be linked: build it with -rdc=true", name);
    else if (!cubin && !ptx && unit->with_lto.size)
        LIST_PUSH(arena, inputs, {LINK_INPUT_LTO_FATBIN, arena_copy(arena, unit->with_lto), name});
    else if (cubin || ptx || !unit->count)
        return FAIL(&job->error, STATUS_INVALID, "%s is damaged: copy or build it again", name);
    else
        return FAIL(&job->error, STATUS_INVALID, "%s has code only for %s: build it for this GPU",
                    name,
                    units_describe(arena, &(struct units){(struct fatbin_module *)unit, 1, 0}));
    return true;
}

static bool link_inputs_add_file(struct job *job, size_t index, struct link_inputs *inputs)
{
    struct bytes input = job->submission.inputs.items[index];
    const char *name = arena_format(&job->arena, ROOT_INPUT_FORMAT, index + 1);
    struct units units = {0};
    if (bytes_start_with(input, LTO_IR_MAGIC))
        LIST_PUSH(&job->arena, inputs, {LINK_INPUT_LTO_IR, arena_copy(&job->arena, input), name});
    else if (!container_read(&job->arena, input, &units, &job->error))
        return FAIL(&job->error, job->error.status, "%s %s", name, job->error.text);
    LIST_EACH (unit, &units)
        if (!unit->is_link_input && !link_inputs_add_unit(job, unit, name, inputs))
            return false;
    return true;
}

bool nvjitlink_link(struct job *job)
{
    struct link_inputs inputs = {0};
    if (!linker_load(job))
        return false;
    for (size_t i = 0; i < job->submission.inputs.count; i++)
        if (!link_inputs_add_file(job, i, &inputs))
            return false;

    struct image image = {0};
    bool refused;
    job->artifact.lowered = job->request.lowered;
    return link_inputs_link(job, &inputs, options_make(job, &inputs), &image, &refused) &&
           image_add(job, image);
}
