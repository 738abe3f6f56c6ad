#include "client/hook/nvrtc/compile.h"

#include "client/compile/batch.h"
#include "client/exec.h"
#include "client/transport/route.h"
#include "lib/base/quantity.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/nvrtc_options.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A precompiled header gives stale code when a header changes, and a hit is faster anyway. */
static const struct option_row pch_options[] = {
    {"pch", "pch", VALUE_NONE, 1},
    {"pch-dir", "pch-dir", VALUE_NEEDED, 1},
    {"pch-verbose", "pch-verbose", VALUE_NEEDED, 1},
    {"pch-messages", "pch-messages", VALUE_NEEDED, 1},
    {"instantiate-templates-in-pch", "instantiate-templates-in-pch", VALUE_NEEDED, 1},
    {0},
};

/* The path leads to a descriptor of `kcache exec`. A child may outlive that process, or be in
 * another pid namespace, and the same path then leads to a file of some other program. */
static void summary_add(enum summary_letter letter, uint64_t microseconds)
{
    const char *value = secure_getenv(EXEC_SUMMARY_VARIABLE);
    char *path = "";
    uint64_t inode = value ? strtoull(value, &path, 10) : 0;
    struct stat status;
    if (*path++ != ':' || stat(path, &status) != 0 || status.st_ino != inode || status.st_nlink)
        return;
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return;
    dprintf(fd, "%c %llu\n", (char)letter, (unsigned long long)microseconds);
    close(fd);
}

static kcache_client *client_get(struct real *real, struct error *error)
{
    kcache_client *client = __atomic_load_n(&real->client, __ATOMIC_ACQUIRE);
    const kcache_client *usual = client ? NULL : client_resolve(NULL, error);
    if (!usual)
        return client;
    kcache_client_options options = {.size = sizeof options, .nvrtc = real->path};
    if (kcache_client_new(&options, &client, NULL) != KCACHE_OK) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    client->settings.cached_only = usual->settings.cached_only; /* KCACHE_NVRTC=none says so too. */

    kcache_client *first = NULL;
    if (__atomic_compare_exchange_n(&real->client, &first, client, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return client;
    kcache_client_free(client);
    return first;
}

/* Bookkeeping, whose failure is no reason to disturb the program. */
static void daemon_tell(kcache_client *client, enum message_type type, const void *message)
{
    struct arena arena = {0};
    struct error ignored;
    connection_call(client, ROUTE_SHARED, type, message, &arena, MESSAGE_DONE, &(struct nothing){0},
                    &ignored);
    arena_release(&arena);
}

static int real_compile(struct shadow *shadow, struct pair reason)
{
    kcache_client *client = __atomic_load_n(&shadow->real->client, __ATOMIC_ACQUIRE);
    if (client) {
        log_outcome(&client->settings,
                    &(struct log_outcome){"bypassed",
                                          *shadow->name ? shadow->name : DEFAULT_PROGRAM_NAME,
                                          .notes = {&reason, 1, 0}});
        if (!text_equal(reason.name, "daemon"))
            daemon_tell(client, MESSAGE_BYPASS, &reason);
    }
    summary_add(SUMMARY_BYPASS, 0);
    shadow->state = SHADOW_REAL;
    return REAL_CALL(shadow->real, "nvrtcCompileProgram", shadow->program, shadow->options.count,
                     (word)shadow->options.items);
}

static bool is_cached_only(const struct shadow *shadow)
{
    const kcache_client *client = __atomic_load_n(&shadow->real->client, __ATOMIC_ACQUIRE);
    if (client)
        return client->settings.cached_only;

    /* Some setting is bad, which is no licence to ignore this one. */
    struct arena arena = {0};
    const char *text = secure_getenv("KCACHE_CACHED_ONLY");
    uint64_t set = false;
    struct error ignored;
    bool clear =
        text_is_empty(text) || quantity_parse(&arena, QUANTITY_SWITCH, "", text, &set, &ignored);
    arena_release(&arena);
    return set || !clear;
}

static void log_serve(struct shadow *shadow, const char *log, uint64_t padding)
{
    size_t size = strlen(log) + 1;
    char *copy = arena_new(&shadow->arena, size + padding, 1);
    shadow->log = copy ? bytes_of(memcpy(copy, log, size), size + padding) : bytes_of("", 1);
    shadow->state = SHADOW_SERVED;
}

static int failure_serve(struct shadow *shadow, const char *log, uint64_t padding)
{
    log_serve(shadow, log, padding);
    summary_add(SUMMARY_FAILURE, 0);
    return NVRTC_ERROR_COMPILATION;
}

static int bypass(struct shadow *shadow, const char *kind, const char *detail)
{
    if (!is_cached_only(shadow))
        return real_compile(shadow, (struct pair){kind, detail});
    return failure_serve(
        shadow, arena_format(&shadow->arena, "kcache: error: in cached-only mode, %s\n", detail),
        0);
}

/* Drops the options for precompiled headers. NULL, or why the rest cannot be served. */
static const char *options_prepare(struct shadow *shadow, struct texts *kept, const char **arch)
{
    const struct texts *options = &shadow->options;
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
            return arena_format(&shadow->arena, "the option '%s' cannot be cached",
                                options->items[i]);
        /* kcache takes more spellings than NVRTC does, and would hide its complaint. */
        if (use.role == OPTION_ARCH && (*arch || !arch_parse(use.value, &parsed, &ignored) ||
                                        !text_equal(arch_format(parsed).text, use.value)))
            return "the architecture is named twice, or not as NVRTC spells it";
        if (use.role == OPTION_ARCH)
            *arch = use.value;
        option_copy(&shadow->arena, options, use, kept);
        i += use.count;
    }
    return NULL;
}

/* NULL for a release whose default we do not know. */
static const char *default_arch(const struct real *real)
{
    int major = 0;
    int minor = 0;
    REAL_CALL(real, "nvrtcVersion", (word)&major, (word)&minor);
    return major == 12 ? "compute_52" : major == 13 ? "compute_75" : NULL;
}

static int item_serve(struct shadow *shadow, kcache_client *client, struct item *item)
{
    enum status status = item->error.status;
    if (!item->artifact && status == STATUS_COMPILE)
        return failure_serve(shadow, item->log, item->log_padding);
    if (!item->artifact) {
        bool refused =
            status == STATUS_INVALID || status == STATUS_UNTRACKED || status == STATUS_CRASHED;
        const char *kind = status == STATUS_LIMIT || status == STATUS_TIMEOUT ? "limit"
                           : status == STATUS_TOOLCHAIN                       ? "toolchain"
                           : refused                                          ? "request"
                                                                              : "daemon";
        return bypass(shadow, kind, item->error.text);
    }

    kcache_artifact *artifact = item->artifact;
    item->artifact = NULL;
    shadow->artifact = artifact;
    log_serve(shadow, item->log, item->log_padding);
    const char *tag = secure_getenv(EXEC_TAG_VARIABLE);
    if (!text_is_empty(tag))
        daemon_tell(client, MESSAGE_TAG, &(struct labelling){tag, item->key});
    summary_add(artifact->outcome == KCACHE_OUTCOME_COMPILED ? SUMMARY_COMPILE : SUMMARY_HIT,
                outcome_is_hit(artifact->outcome) ? artifact->record.compile_microseconds : 0);
    return NVRTC_SUCCESS;
}

int capture_compile(struct shadow *shadow)
{
    struct error error;
    kcache_client *client = client_get(shadow->real, &error);
    if (!client)
        return bypass(shadow, "daemon", error.text);
    if (shadow->unknown_call)
        return bypass(shadow, "function",
                      arena_format(&shadow->arena, "the program called %s", shadow->unknown_call));

    struct texts options = {0};
    const char *arch = NULL;
    const char *problem = options_prepare(shadow, &options, &arch);
    if (problem)
        return bypass(shadow, strstr(problem, "optix-ir") ? "optix" : "option", problem);
    if (!arch && !(arch = default_arch(shadow->real)))
        return bypass(shadow, "option", "no architecture is named");
    if (shadow->arena.failed)
        return bypass(shadow, "limit", "out of memory");

    struct item item = {.wish = {.captured = true}};
    item.wish.relocatable = !text_is_empty(secure_getenv(EXEC_RELOCATABLE_VARIABLE));
    item.wish.request = (kcache_request){
        .path = shadow->name,
        .source = shadow->source,
        .arch = arch,
        .options = options.items,
        .option_count = options.count,
        .names = shadow->expressions.items,
        .name_count = shadow->expressions.count,
        .headers = shadow->headers.items,
        .header_count = shadow->headers.count,
        .flags = KCACHE_RAW,
    };
    batch_run(client, &item, 1, NULL);
    int result = item_serve(shadow, client, &item);
    item_release(&item);
    return result;
}

bool capture_surrender(struct shadow *shadow, const char *function)
{
    if (shadow->state == SHADOW_FRESH)
        shadow->unknown_call = arena_text(&shadow->arena, function);
    if (shadow->state != SHADOW_SERVED)
        return true;
    if (is_cached_only(shadow))
        return false;
    real_compile(
        shadow,
        (struct pair){"function", arena_format(&shadow->arena, "the program called %s", function)});
    return true;
}
