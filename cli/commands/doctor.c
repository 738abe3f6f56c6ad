/* kcache doctor: checks the set-up. Each check prints what it found, and how to fix any problem. */
#include "cli/output/print.h"
#include "client/exec.h"
#include "client/gpu/driver.h"
#include "client/request/batch.h"
#include "client/transport/other_release.h"
#include "lib/base/capture.h"
#include "lib/base/version.h"
#include "lib/cuda/arch.h"
#include "proto/counters.h"
#include "proto/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <yaml.h>

#define LOW_SPACE_BYTES (256 * MIB)

/* Every NVRTC that kcache supports knows this architecture. */
#define TEST_ARCH "sm_80"

enum health {
    HEALTH_OK,
    HEALTH_WARNING, /* kcache compiles and caches, but something is worth fixing. */
    HEALTH_ERROR,
};

struct doctor {
    struct command *command;
    struct arena *arena;
    const struct toolchain *toolchain;
    const struct driver *driver;
    bool has_gpu;
    bool failed;
};

static void check_report(struct doctor *doctor, const char *check, enum health health,
                         const char *detail)
{
    static const char *const names[] = {"ok", "warning", "error"};
    static const enum colour colours[] = {COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED};
    struct arena *arena = doctor->arena;
    doctor->failed |= health == HEALTH_ERROR;
    if (doctor->command->json)
        output_json(json_pack("{ss ss so}", "check", check, "status", names[health], "detail",
                              json_text(detail)));
    else
        printf("%s %-12s%s\n",
               text_coloured(arena, stdout, colours[health],
                             arena_format(arena, "%-8s", names[health])),
               check, printable_lines(arena, detail));
}

/* The daemon and its helpers check their own libraries, and the other checks show their errors. */
static void libraries_check(struct doctor *doctor)
{
    struct error error;
    if (!version_check("LibYAML", yaml_get_version_string(), MINIMUM_YAML, STATUS_IO, &error) ||
        !version_check("Jansson", jansson_version_str(), MINIMUM_JANSSON, STATUS_IO, &error))
        check_report(doctor, "libraries", HEALTH_ERROR, error.text);
}

static void toolchain_check(struct doctor *doctor)
{
    kcache_client *client = doctor->command->client;
    struct error error;
    const struct toolchain *toolchain = client_toolchain(client, &error);
    doctor->toolchain = toolchain;
    if (!toolchain) {
        check_report(doctor, "nvrtc", client->settings.cached_only ? HEALTH_WARNING : HEALTH_ERROR,
                     error.text);
        return;
    }
    check_report(doctor, "nvrtc", HEALTH_OK,
                 arena_format(doctor->arena, "%s at %s, from %s", toolchain->version,
                              toolchain->library, toolchain->found_by));
    if (toolchain->includes.count)
        check_report(doctor, "headers", HEALTH_OK, toolchain->includes.items[0]);
    else
        check_report(
            doctor, "headers", HEALTH_WARNING,
            "there are none beside NVRTC, so cuda_fp16.h, CUB and the like need -I: install "
            "conda-forge's cuda-cudart-dev and cuda-cccl, or the nvidia-cuda-runtime wheel");
}

/* Asks the Python on PATH, because that is the one that a program most likely runs in. */
static void frameworks_check(struct doctor *doctor)
{
    struct arena *arena = doctor->arena;
    const char *const words[] = {path_search(arena, "python3"),
                                 arena_format(arena,
                                              "%s/" EXEC_PYTHON_FOLDER "/adapters/frameworks.py",
                                              library_folder_find(arena)),
                                 NULL};
    struct bytes output;
    struct error error;
    struct texts lines = {0};
    if (!words[0])
        check_report(doctor, "frameworks", HEALTH_OK, "none, because there is no python3 on PATH");
    else if (!program_capture(arena, words, MIB, &output, &error))
        check_report(doctor, "frameworks", HEALTH_WARNING, error.text);
    else
        lines = text_split(arena, (const char *)output.data, "\n");
    LIST_EACH (line, &lines) {
        struct texts fields = text_split(arena, *line, "\t");
        if (fields.count == 3)
            check_report(doctor, fields.items[0],
                         text_equal(fields.items[1], "ok") ? HEALTH_OK : HEALTH_WARNING,
                         fields.items[2]);
    }
}

static void driver_examine(struct doctor *doctor)
{
    struct error error;
    doctor->driver = driver_start(&error);
    if (!doctor->driver) {
        check_report(doctor, "driver", HEALTH_WARNING, error.text);
        check_report(doctor, "gpu", HEALTH_WARNING,
                     "none can be used, so name an architecture for each compile, as in -a sm_90");
        return;
    }
    int version = 0;
    doctor->driver->version(&version);
    const char *detail =
        arena_format(doctor->arena, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    bool behind =
        doctor->toolchain && strtol(doctor->toolchain->version, NULL, 10) > version / 1000;
    if (behind)
        detail = arena_format(doctor->arena,
                              "%s is a major version behind NVRTC %s, and may refuse its code: "
                              "upgrade the driver, or set KCACHE_NVRTC to an older toolkit",
                              detail, doctor->toolchain->version);
    check_report(doctor, "driver", behind ? HEALTH_WARNING : HEALTH_OK, detail);
}

static void gpus_check(struct doctor *doctor)
{
    int count = 0;
    if (doctor->driver)
        doctor->driver->device_count(&count);
    for (int device = 0; device < count; device++) {
        char name[256] = "";
        unsigned capability;
        struct error error;
        doctor->driver->device_name(name, sizeof name, device);
        bool known = driver_capability(doctor->driver, device, &capability, &error);
        doctor->has_gpu |= known;
        check_report(doctor, "gpu", known ? HEALTH_OK : HEALTH_WARNING,
                     known ? arena_format(doctor->arena, "%d: %s, sm_%u", device, name, capability)
                           : error.text);
    }
}

static void file_system_check(struct doctor *doctor, const char *folder)
{
    struct arena *arena = doctor->arena;
    struct statfs status;
    if (statfs(folder, &status) != 0) {
        check_report(
            doctor, "filesystem", HEALTH_WARNING,
            arena_format(arena, "cannot look at %s from here: %s", folder, error_describe(errno)));
        return;
    }
    uint64_t free_bytes = (uint64_t)status.f_bavail * (uint64_t)status.f_bsize;
    const char *problem =
        free_bytes < LOW_SPACE_BYTES ? "free some, or set KCACHE_DIR to another disk" : NULL;
    check_report(doctor, "filesystem", problem ? HEALTH_WARNING : HEALTH_OK,
                 arena_format(arena, "%s free%s%s", text_of_bytes(arena, free_bytes),
                              problem ? ": " : "", problem ? problem : ""));
}

/* Checks the seeds and the remote with a real lookup, for a kernel that is in no cache. */
static void tiers_check(struct doctor *doctor, const struct daemon_status *state)
{
    kcache_client *client = doctor->command->client;
    struct pending_request pending = {
        .spec.request = {.source = "/* kcache doctor */", .arch = TEST_ARCH}};
    batch_run(client, &pending, 1, &(struct batch_options){.explain = true});
    bool seeds = client->settings.seeds.count;
    bool remote = *state->remote;
    LIST_EACH (reason, &pending.reasons) {
        if (reason_is_tier_error(reason))
            check_report(doctor, reason->name, HEALTH_ERROR, reason->value);
        seeds &= !text_equal(reason->name, "seed");
        remote &= !text_equal(reason->name, "remote");
    }
    if (seeds)
        check_report(doctor, "seed", HEALTH_OK, client->settings.values[SETTING_SEEDS].text);
    if (remote)
        check_report(doctor, "remote", *state->remote_error ? HEALTH_WARNING : HEALTH_OK,
                     *state->remote_error
                         ? state->remote_error
                         : arena_format(doctor->arena, "%s answers", state->remote));
    request_release(&pending);
}

static void inheritance_check(struct doctor *doctor, const struct connection *connection)
{
    const struct inheritance *inheritance = &connection->welcome.inheritance;
    struct arena *arena = doctor->arena;
    const char *limits = inheritance_describe(arena, inheritance);
    const char *mounts =
        connection->client->has_own_mounts ? "other mounts than here, so " OWN_MOUNTS_TEXT
        : inheritance->mounts != inheritance_mounts()
            ? "other mounts than here, so a private daemon compiles if it cannot see this NVRTC"
            : "the same mounts as here";
    check_report(doctor, "inherited", connection->restricted ? HEALTH_WARNING : HEALTH_OK,
                 arena_format(arena, "the daemon has %s, and %s%s", *limits ? limits : "no limits",
                              mounts,
                              connection->restricted
                                  ? "; a compile that fails under those limits is tried again "
                                    "in a private daemon, and `kcache stop` ends this one"
                                  : ""));
}

/* Says why a system daemon that is running does not serve this client, if its release is why. */
static void system_daemon_check(struct doctor *doctor)
{
    struct error error;
    struct connection *system = connection_to_system(doctor->command->client, 0, &error);
    if (system && !release_is_ours(system)) {
        other_release_handle(system, false, 0, &error);
        check_report(doctor, "system", HEALTH_WARNING,
                     arena_format(doctor->arena, "%s. Until then, a daemon of your own serves you",
                                  error.text));
    }
    connections_free(system);
}

static void daemon_check(struct doctor *doctor)
{
    struct command *command = doctor->command;
    struct arena *arena = doctor->arena;
    struct daemon_status state;
    struct counters counters;
    struct error error;
    if (!command_call(command, MESSAGE_STATUS, NULL, MESSAGE_DAEMON_STATUS, &state, &error)) {
        check_report(
            doctor, "socket", HEALTH_ERROR,
            arena_format(arena,
                         "%s. Until that is fixed, the private fallback is in use: kernels "
                         "compile privately, uncached",
                         error.text));
        return;
    }
    check_report(doctor, "socket", HEALTH_OK,
                 arena_format(arena, "%s, served by kcached %s (pid %zu)",
                              command->client->idle->socket, state.release, (size_t)state.pid));

    inheritance_check(doctor, command->client->idle);

    if (*state.store_error)
        check_report(doctor, "store", HEALTH_ERROR, state.store_error);
    else if (command_call(command, MESSAGE_STATS, NULL, MESSAGE_COUNTERS, &counters, &error))
        check_report(
            doctor, "store", HEALTH_OK,
            arena_format(arena, "%s, %s of %s used", state.folder,
                         text_of_bytes(arena, counter_value(&counters, COUNTER_DISK_BYTES)),
                         text_of_bytes(arena, counter_value(&counters, COUNTER_MAX_BYTES))));
    else
        check_report(doctor, "store", HEALTH_ERROR,
                     arena_format(arena, "%s: run `kcache stop`, and move %s aside", error.text,
                                  state.folder));
    if (*state.damaged_path)
        check_report(
            doctor, "store", HEALTH_WARNING,
            arena_format(arena,
                         "a damaged one was set aside as %s: `kcache verify --repair` salvages it",
                         state.damaged_path));
    if (state.overfull)
        check_report(doctor, "store", HEALTH_WARNING, OVERFULL_TEXT);
    if (text_equal(state.folder, command->client->settings.folder)) {
        if (*command->client->settings.moved)
            check_report(
                doctor, "store", HEALTH_OK,
                arena_format(arena, "it is there because %s", command->client->settings.moved));
        file_system_check(doctor, state.folder);
    }
    tiers_check(doctor, &state);
}

static void load_check(struct doctor *doctor, const kcache_artifact *artifact)
{
    kcache_module *module;
    kcache_error *error;
    if (kcache_module_load(artifact, &module, &error) == KCACHE_OK)
        check_report(doctor, "load", HEALTH_OK, "the test kernel loads on GPU 0");
    else
        check_report(doctor, "load", HEALTH_ERROR, kcache_error_message(error));
    kcache_module_free(module);
    kcache_error_free(error);
}

static void sandbox_check(struct doctor *doctor, const char *words)
{
    bool whole = strstr(words, "seccomp") && strstr(words, "landlock");
    check_report(
        doctor, "confinement", whole ? HEALTH_OK : HEALTH_WARNING,
        arena_format(
            doctor->arena, "workers run under: %s%s", words,
            whole ? "" : "; the kernel or the container does not allow both seccomp and Landlock"));
}

/* Compiles in a private daemon, so that the compile really runs each time and leaves no entry. */
static void compile_check(struct doctor *doctor)
{
    struct pending_request pending = {.privately = true};
    pending.spec.request.source = "extern \"C\" __global__ void test(int *out) { *out = 1; }";
    pending.spec.request.arch = doctor->has_gpu ? "native" : TEST_ARCH;
    doctor->command->client->remote = (struct remote_config){.address = ""};
    doctor->command->client->settings.cached_only = false;
    batch_run(doctor->command->client, &pending, 1, NULL);

    const kcache_artifact *artifact = pending.artifact;
    check_report(
        doctor, "compile", artifact ? HEALTH_OK : HEALTH_ERROR,
        artifact
            ? arena_format(doctor->arena, "a test kernel for %s took %s", artifact->record.arch,
                           text_of_duration(doctor->arena, artifact->record.compile_microseconds))
            : pending.error.text);
    if (artifact)
        sandbox_check(doctor, pending.sandbox);
    if (artifact && doctor->has_gpu)
        load_check(doctor, artifact);
    request_release(&pending);
}

int doctor_run(struct command *command)
{
    struct doctor doctor = {.command = command, .arena = &command->arena};
    if (!command->client) {
        check_report(&doctor, "settings", HEALTH_ERROR, command->settings_error.text);
        return EXIT_FAILED;
    }
    libraries_check(&doctor);
    toolchain_check(&doctor);
    frameworks_check(&doctor);
    driver_examine(&doctor);
    gpus_check(&doctor);
    system_daemon_check(&doctor);
    daemon_check(&doctor);
    if (doctor.toolchain)
        compile_check(&doctor);
    return doctor.failed ? EXIT_FAILED : EXIT_OK;
}
