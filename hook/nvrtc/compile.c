#include "hook/nvrtc/compile.h"

#include "client/exec.h"
#include "client/request/batch.h"
#include "lib/base/quantity.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/nvrtc_options.h"

#include <stdlib.h>

/* These options are dropped. NVRTC's precompiled header gives stale code when a header changes, and
 * a hit is faster anyway. */
static const struct option_row pch_options[] = {
    {"pch", "pch", VALUE_NONE, 1},
    {"pch-dir", "pch-dir", VALUE_NEEDED, 1},
    {"pch-verbose", "pch-verbose", VALUE_NEEDED, 1},
    {"pch-messages", "pch-messages", VALUE_NEEDED, 1},
    {"instantiate-templates-in-pch", "instantiate-templates-in-pch", VALUE_NEEDED, 1},
    {0},
};

static kcache_client *client_get(struct nvrtc_library *library, struct error *error)
{
    kcache_client *client = __atomic_load_n(&library->client, __ATOMIC_ACQUIRE);
    const kcache_client *default_client = client ? NULL : client_resolve(NULL, error);
    if (!default_client)
        return client;
    kcache_client_options options = {.size = sizeof options, .nvrtc = library->path};
    if (kcache_client_new(&options, &client, NULL) != KCACHE_OK) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    /* KCACHE_NVRTC=none also turns on cached-only mode. */
    client->settings.cached_only = default_client->settings.cached_only;

    kcache_client *first = NULL;
    if (__atomic_compare_exchange_n(&library->client, &first, client, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return client;
    kcache_client_free(client);
    return first;
}

static int program_pass_on(struct hooked_program *program, struct pair reason)
{
    kcache_client *client = __atomic_load_n(&program->library->client, __ATOMIC_ACQUIRE);
    exec_note_bypass(client, SUMMARY_NVRTC, *program->name ? program->name : DEFAULT_PROGRAM_NAME,
                     reason);
    program->state = PROGRAM_BYPASSED;
    return LIBRARY_CALL(program->library, "nvrtcCompileProgram", program->handle,
                        program->options.count, (word)program->options.items);
}

static bool is_cached_only(const struct hooked_program *program)
{
    const kcache_client *client = __atomic_load_n(&program->library->client, __ATOMIC_ACQUIRE);
    struct error cause;
    if (!client)
        client = client_resolve(NULL, &cause);
    return client ? client->settings.cached_only : exec_must_refuse(SUMMARY_NVRTC, &cause);
}

static void log_serve(struct hooked_program *program, const char *log, uint64_t padding)
{
    size_t size = strlen(log) + 1;
    char *copy = arena_new(&program->arena, size + padding, 1);
    program->log = copy ? bytes_of(memcpy(copy, log, size), size + padding) : bytes_of("", 1);
    program->state = PROGRAM_SERVED;
}

static int failure_serve(struct hooked_program *program, const char *log, uint64_t padding)
{
    log_serve(program, log, padding);
    summary_add(SUMMARY_NVRTC, SUMMARY_FAILURE);
    return NVRTC_ERROR_COMPILATION;
}

static int bypass(struct hooked_program *program, const char *kind, const char *detail)
{
    if (!is_cached_only(program))
        return program_pass_on(program, (struct pair){kind, detail});
    return failure_serve(
        program, arena_format(&program->arena, "kcache: error: in cached-only mode, %s\n", detail),
        0);
}

/* Drops the options for precompiled headers. Returns NULL, or the reason why the other options
 * cannot be cached. */
static const char *options_prepare(struct hooked_program *program, struct texts *kept,
                                   const char **arch)
{
    const struct texts *options = &program->options;
    for (size_t i = 0; i < options->count;) {
        struct option_use use = option_match(pch_options, options, i);
        if (use.row) {
            i += use.count;
            continue;
        }
        use = option_read(options, i);
        struct arch parsed;
        struct error ignored;
        if (use.role == OPTION_UNKNOWN)
            return arena_format(&program->arena, "the option '%s' cannot be cached",
                                options->items[i]);
        /* kcache accepts more spellings than NVRTC does, and would hide NVRTC's error. */
        if (use.role == OPTION_ARCH && (*arch || !arch_parse(use.value, &parsed, &ignored) ||
                                        !text_equal(arch_format(parsed).text, use.value)))
            return "the architecture is named twice, or not as NVRTC spells it";
        if (use.role == OPTION_ARCH)
            *arch = use.value;
        option_copy(&program->arena, options, use, kept);
        i += use.count;
    }
    return NULL;
}

/* Returns NULL for a release of NVRTC whose default architecture is unknown. */
static const char *default_arch(const struct nvrtc_library *library)
{
    int major = 0;
    int minor = 0;
    LIBRARY_CALL(library, "nvrtcVersion", (word)&major, (word)&minor);
    return major == 12 ? "compute_52" : major == 13 ? "compute_75" : NULL;
}

static int request_serve(struct hooked_program *program, kcache_client *client,
                         struct pending_request *pending)
{
    enum status status = pending->error.status;
    if (!pending->artifact && status == STATUS_COMPILE)
        return failure_serve(program, pending->log, pending->log_padding);
    if (!pending->artifact) {
        bool refused =
            status == STATUS_INVALID || status == STATUS_UNTRACKED || status == STATUS_CRASHED;
        const char *kind = status == STATUS_LIMIT || status == STATUS_TIMEOUT ? "limit"
                           : status == STATUS_TOOLCHAIN                       ? "toolchain"
                           : refused                                          ? "request"
                                                                              : "daemon";
        return bypass(program, kind, pending->error.text);
    }

    kcache_artifact *artifact = pending->artifact;
    pending->artifact = NULL;
    program->artifact = artifact;
    log_serve(program, pending->log, pending->log_padding);
    exec_note_served(client, SUMMARY_NVRTC, artifact, pending->key, &pending->reasons);
    return NVRTC_SUCCESS;
}

int program_compile(struct hooked_program *program)
{
    struct error error;
    kcache_client *client = client_get(program->library, &error);
    if (!client)
        return bypass(program, "daemon", error.text);
    if (program->unknown_call)
        return bypass(
            program, "function",
            arena_format(&program->arena, "the program called %s", program->unknown_call));

    struct texts options = {0};
    const char *arch = NULL;
    const char *problem = options_prepare(program, &options, &arch);
    if (problem)
        return bypass(program, strstr(problem, "optix-ir") ? "optix" : "option", problem);
    if (!arch && !(arch = default_arch(program->library)))
        return bypass(program, "option", "no architecture is named");
    if (program->arena.failed)
        return bypass(program, "limit", "out of memory");

    struct pending_request pending = {.spec = {.intercepted = true}};
    pending.spec.relocatable = !text_is_empty(secure_getenv(EXEC_RELOCATABLE_VARIABLE));
    pending.spec.request = (kcache_request){
        .path = program->name,
        .source = program->source,
        .arch = arch,
        .options = options.items,
        .option_count = options.count,
        .names = program->expressions.items,
        .name_count = program->expressions.count,
        .headers = program->headers.items,
        .header_count = program->headers.count,
        .flags = KCACHE_RAW,
    };
    batch_run(client, &pending, 1, NULL);
    int result = request_serve(program, client, &pending);
    request_release(&pending);
    return result;
}

bool program_fall_back(struct hooked_program *program, const char *function)
{
    if (program->state == PROGRAM_FRESH)
        program->unknown_call = arena_text(&program->arena, function);
    if (program->state != PROGRAM_SERVED)
        return true;
    if (is_cached_only(program))
        return false;
    program_pass_on(
        program, (struct pair){"function",
                               arena_format(&program->arena, "the program called %s", function)});
    return true;
}
