#include "daemon/worker/jobs/nvrtc_attempt.h"

#include "binary/symbols.h"
#include "daemon/worker/files/intercept.h"
#include "daemon/worker/library.h"
#include "lib/cuda/source_text.h"

#include <limits.h>

/* These declarations repeat the part of nvrtc.h that is used here, so that building kcache needs no
 * toolkit. */
typedef struct nvrtc_program *program_t;

static struct nvrtc {
    int (*version)(int *, int *);
    int (*arch_count)(int *);
    int (*arch_list)(int *);
    const char *(*describe)(int);
    int (*create)(program_t *, const char *, const char *, int, const char **, const char **);
    int (*destroy)(program_t *);
    int (*add_expression)(program_t, const char *);
    int (*compile)(program_t, int, const char **);
    int (*lowered_name)(program_t, const char *, const char **);
    int (*pch_status)(program_t); /* NULL before NVRTC 12.8. */
    int (*pch_heap_set)(size_t);
    struct output log, ptx, cubin, ltoir;
    int major, minor; /* Zero until the library is loaded. */
} nvrtc;

#define AT(member) offsetof(struct nvrtc, member)

static const struct library_symbol imports[] = {
    {"nvrtcVersion", AT(version)},
    {"nvrtcGetNumSupportedArchs", AT(arch_count)},
    {"nvrtcGetSupportedArchs", AT(arch_list)},
    {"nvrtcGetErrorString", AT(describe)},
    {"nvrtcCreateProgram", AT(create)},
    {"nvrtcDestroyProgram", AT(destroy)},
    {"nvrtcAddNameExpression", AT(add_expression)},
    {"nvrtcCompileProgram", AT(compile)},
    {"nvrtcGetLoweredName", AT(lowered_name)},
    {"nvrtcGetProgramLogSize", AT(log.size)},
    {"nvrtcGetProgramLog", AT(log.get)},
    {"nvrtcGetPTXSize", AT(ptx.size)},
    {"nvrtcGetPTX", AT(ptx.get)},
    {"nvrtcGetCUBINSize", AT(cubin.size)},
    {"nvrtcGetCUBIN", AT(cubin.get)},
    {"nvrtcGetLTOIRSize", AT(ltoir.size)},
    {"nvrtcGetLTOIR", AT(ltoir.get)},
    {"nvrtcGetPCHCreateStatus", AT(pch_status), .optional = true},
    {"nvrtcSetPCHHeapSize", AT(pch_heap_set), .optional = true},
    {0},
};

bool nvrtc_load(struct job *job)
{
    const struct submission *submission = &job->submission;
    if (!nvrtc.major) {
        if (!library_open(submission, imports, &nvrtc, &job->error))
            return false;
        nvrtc.version(&nvrtc.major, &nvrtc.minor);
    }
    job->artifact.toolchain = arena_format(&job->arena, "NVRTC %d.%d", nvrtc.major, nvrtc.minor);

    /* If the wrong builtins library is loaded, NVRTC searches for another, which no key would
     * cover. */
    const char *suffix = arena_format(&job->arena, ".so.%d.%d", nvrtc.major, nvrtc.minor);
    return text_ends_with(submission->builtins, suffix) ||
           FAIL(&job->error, STATUS_TOOLCHAIN,
                "%s is %s, but the builtins library beside it is %s: reinstall the two together",
                submission->library, job->artifact.toolchain, submission->builtins);
}

bool nvrtc_arch_choose(struct job *job)
{
    int count = 0;
    nvrtc.arch_count(&count);
    int *known = arena_new(&job->arena, (size_t)count, sizeof *known);
    nvrtc.arch_list(known); /* The list is in ascending order. */

    unsigned wanted = job->arch.number;
    unsigned closest = 0;
    const char *names = "";
    job->artifact.next_arch = INT_MAX;
    for (int i = count; i-- > 0;) {
        if ((unsigned)known[i] > wanted)
            job->artifact.next_arch = (unsigned)known[i];
        else if (!closest)
            closest = (unsigned)known[i];
        names = arena_format(&job->arena, " sm_%d%s", known[i], names);
    }
    if (closest == wanted)
        return true;
    if (!closest || !job->submission.query.native)
        return FAIL(&job->error, STATUS_INVALID,
                    "%s does not know the architecture %s; choose one of%s, or set KCACHE_NVRTC "
                    "to another toolkit",
                    job->artifact.toolchain, job->submission.query.arch, names);
    job->arch = (struct arch){.number = closest, .ptx_only = true};
    return true;
}

static struct texts options_make(struct job *job, const struct texts *given)
{
    struct arena *arena = &job->arena;
    struct texts options = {0};
    if (!job->request.default_arch)
        LIST_PUSH(arena, &options, arena_format(arena, "-arch=%s", arch_format(job->arch).text));

    /* From 12.9, NVRTC starts the driver and uses a cache of its own unless told not to. */
    if (nvrtc.major * 100 + nvrtc.minor >= 1209)
        LIST_PUSH(arena, &options, "-no-cache");
    if (texts_contain(given, PREDEFINED_OPTION)) /* Those macros announce __int128. */
        LIST_PUSH(arena, &options, "-device-int128");
    LIST_EACH (option, given)
        LIST_PUSH(arena, &options, *option);
    return options;
}

static int results_take(struct job *job, const struct texts *expressions, program_t program)
{
    struct arena *arena = &job->arena;
    struct image image = {
        .cubin = output_take(arena, program, nvrtc.cubin),
        .ptx = (const char *)output_take(arena, program, nvrtc.ptx).data,
        .ltoir = output_take(arena, program, nvrtc.ltoir),
    };
    symbols_read(arena, &image);
    job->artifact.images = (struct images){0};
    job->artifact.lowered = (struct pairs){0};
    LIST_PUSH(arena, &job->artifact.images, image);
    LIST_EACH (expression, expressions) {
        const char *name;
        int result = nvrtc.lowered_name(program, *expression, &name);
        if (result != NVRTC_SUCCESS)
            return result;
        LIST_PUSH(arena, &job->artifact.lowered, {*expression, arena_text(arena, name)});
    }
    return NVRTC_SUCCESS;
}

bool nvrtc_has_pch(void)
{
    return nvrtc.pch_status && nvrtc.pch_heap_set;
}

void nvrtc_pch_heap_reserve(size_t bytes)
{
    static bool reserved;
    if (!reserved)
        nvrtc.pch_heap_set(bytes);
    reserved = true;
}

static const char *text_show(const struct attempt *attempt, const char *text)
{
    struct vfs *vfs = attempt->vfs;
    return vfs->hides_clock ? (const char *)source_hide_clock(vfs->arena, bytes_of_text(text)).data
                            : text;
}

int nvrtc_attempt(struct job *job, const struct attempt *attempt)
{
    struct arena *arena = &job->arena;
    const struct request *request = &job->request;
    struct texts options = options_make(job, &attempt->options);
    struct texts names = {0};
    struct texts texts = {0};
    LIST_EACH (header, &request->headers) {
        LIST_PUSH(arena, &names, header->name);
        LIST_PUSH(arena, &texts, text_show(attempt, header->value));
    }
    LIST_EACH (option, &options)
        *option = text_show(attempt, *option);

    program_t program = NULL;
    job->artifact.log = "";
    int result =
        nvrtc.create(&program, text_show(attempt, attempt->source), vfs_program(attempt->vfs),
                     (int)names.count, texts.items, names.items);
    if (result != NVRTC_SUCCESS)
        return result;
    for (size_t i = 0; result == NVRTC_SUCCESS && i < attempt->expressions.count; i++)
        result = nvrtc.add_expression(program, text_show(attempt, attempt->expressions.items[i]));
    if (result == NVRTC_SUCCESS) {
        intercept_start(attempt->vfs);
        result = nvrtc.compile(program, (int)options.count, options.items);
        intercept_stop();
    }
    struct bytes log = output_take(arena, program, nvrtc.log);
    job->artifact.log = padding_remove(arena, (const char *)log.data);
    job->artifact.log_padding = log.size ? log.size - strlen((const char *)log.data) - 1 : 0;
    if (result == NVRTC_SUCCESS)
        result = results_take(job, &attempt->expressions, program);
    job->made_pch = nvrtc.pch_status && nvrtc.pch_status(program) == NVRTC_SUCCESS;
    nvrtc.destroy(&program);
    return result;
}

const char *nvrtc_describe(int result)
{
    return nvrtc.describe(result);
}
