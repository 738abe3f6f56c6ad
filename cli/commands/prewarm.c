/* kcache prewarm: compiles ahead of time the kernels in a prewarm manifest, or rebuilds stored
 * entries for other architectures. All progress is kept in the store, so a second run resumes where
 * the first stopped. */
#include "cli/bundle.h"
#include "cli/depfile.h"
#include "cli/output/print.h"
#include "cli/prewarm/from_cache.h"
#include "cli/prewarm/prewarm_file.h"
#include "cli/prewarm/progress.h"
#include "cli/store_warnings.h"
#include "client/request/batch.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* These set how many requests are in progress at once. There are enough to keep a compile queued
 * for every worker, and to keep the remote's connections busy. */
#define WINDOW_PER_WORKER 2
#define MIN_WINDOW 32

#define MAX_WARNINGS 32

struct prewarm {
    struct command *command;
    bool dry_run;
    struct shard shard;
    size_t jobs;
    const char *manifest, *output, *depfile_path;

    /* A run uses `combinations` if it has a prewarm manifest, and otherwise `rebuilds`. `requests`
     * has one request for each combination or rebuild in this shard. */
    struct combinations combinations;
    struct texts options; /* From the command line, for every combination. */
    struct rebuilds rebuilds;
    struct pending_request *requests;
    size_t count;

    struct bundle bundle;
    struct depfile depfile;
    struct progress_bar bar;
    size_t compiled, skipped, upload_error;
    struct pairs failures; /* For each failure, its message and the compiler's log. */
    struct texts warnings; /* The warnings printed so far, so that none is repeated. */
};

static const struct combination *combination_of(const struct prewarm *run,
                                                const struct pending_request *pending)
{
    return &run->combinations
                .items[(size_t)(pending - run->requests) * run->shard.count + run->shard.index];
}

static struct rebuild *rebuild_of(const struct prewarm *run, const struct pending_request *pending)
{
    return run->manifest ? NULL : &run->rebuilds.list.items[pending - run->requests];
}

static bool on_begin(void *context, struct pending_request *pending)
{
    struct prewarm *run = context;
    struct rebuild *rebuild = rebuild_of(run, pending);
    pending->spec.prewarm = true;
    pending->spec.for_bundle = run->output;
    pending->spec.keeps_manifest = run->depfile_path;
    if (rebuild) {
        pending->spec.request =
            (kcache_request){.path = rebuild->summary->name, .arch = rebuild->arch};
        progress_erase(&run->bar);
        return rebuild_load(run->command, &run->rebuilds, rebuild, pending);
    }
    const struct combination *wanted = combination_of(run, pending);
    struct texts options = {run->options.items, run->options.count, 0};
    LIST_EACH (option, &wanted->options)
        LIST_PUSH(&pending->arena, &options, *option);
    pending->spec.request = (kcache_request){
        .path = wanted->source,
        .arch = wanted->arch,
        .label = wanted->label,
        .options = options.items,
        .option_count = options.count,
        .names = wanted->names.items,
        .name_count = wanted->names.count,
        .flags = wanted->uses_nvcc ? KCACHE_USE_NVCC : 0,
    };
    return true;
}

static bool request_keep(struct prewarm *run, struct pending_request *pending, struct error *error)
{
    struct rebuild *rebuild = rebuild_of(run, pending);
    const char **label = &pending->spec.request.label;
    if (pending->fallback && !pending->label_only)
        return FAIL(error, STATUS_IO, "it compiled, but was not kept: %s", pending->fallback);
    if (rebuild && !rebuild_copy_labels_and_tags(run->command, rebuild, pending, error))
        return false;
    if (!run->bundle.connection || run->failures.count)
        return true;

    struct arena arena = {0};
    struct packed_entry packed;
    run->bundle.has_new_labels = true;
    bool added = bundle_add(&run->bundle, &arena, pending->key,
                            rebuild ? &rebuild->labels : &(struct texts){label, *label != NULL, 0},
                            &packed, error);
    arena_release(&arena);
    return added;
}

static const char *request_describe(struct prewarm *run, struct arena *arena,
                                    const struct pending_request *pending)
{
    const kcache_request *request = &pending->spec.request;
    const char *choices = run->manifest ? combination_of(run, pending)->choices : "";
    return arena_format(arena, "%s %s%s%s%s", request->arch, request->path, choices,
                        request->label ? " @" : "", request->label ? request->label : "");
}

static void warning_print(struct prewarm *run, const char *text)
{
    if (texts_contain(&run->warnings, text) || run->warnings.count == MAX_WARNINGS)
        return;
    LIST_PUSH(&run->command->arena, &run->warnings, arena_text(&run->command->arena, text));
    progress_erase(&run->bar);
    output_warning("%s", text);
}

static void request_print(struct prewarm *run, struct arena *arena,
                          const struct pending_request *pending, bool failed)
{
    const kcache_request *request = &pending->spec.request;
    if (run->bar.enabled && isatty(STDOUT_FILENO) && !run->command->json)
        return;
    if (isatty(STDOUT_FILENO))
        progress_erase(&run->bar);
    const char *outcome = failed || !run->dry_run ? request_outcome_name(pending)
                          : pending->artifact     ? "cached"
                                                  : "missing";
    if (!run->command->json) {
        printf("[%zu/%zu] %-8s  %-*.*s  %s\n", run->bar.done, run->count, outcome, SHORT_KEY_DIGITS,
               SHORT_KEY_DIGITS, pending->artifact ? pending->artifact->key.text : "-",
               printable_line(arena, request_describe(run, arena, pending)));
    } else {
        json_t *object = request_json(pending);
        json_object_set_new(object, "label", json_text(request->label));
        json_object_set_new(
            object, "options",
            json_texts(&(struct texts){(const char **)request->options, request->option_count, 0}));
        json_object_set_new(object, "upload_error", json_text(pending->upload_error));
        if (run->dry_run && !failed) {
            json_object_set_new(object, "cached", json_boolean(pending->artifact));
            json_object_set_new(object, "outcome", json_null());
            json_object_del(object, "error");
        }
        output_json(object);
    }
    fflush(stdout);
}

static void failure_record(struct prewarm *run, const struct pending_request *pending)
{
    struct arena *arena = &run->command->arena;
    const char *place = run->manifest ? arena_format(arena, "%s:%zu: ", run->manifest,
                                                     combination_of(run, pending)->line)
                                      : "";
    LIST_PUSH(arena, &run->failures,
              {arena_format(arena, "%s%s: %s", place, request_describe(run, arena, pending),
                            pending->error.text),
               arena_text(arena, pending->log ? pending->log : "")});
}

static bool is_optional_failure(const struct prewarm *run, const struct pending_request *pending)
{
    return run->manifest && combination_of(run, pending)->optional && !pending->artifact &&
           pending->error.status == STATUS_COMPILE;
}

static bool is_skipped(const struct prewarm *run, const struct pending_request *pending)
{
    return is_optional_failure(run, pending) || (!run->manifest && !pending->spec.recording &&
                                                 pending->error.status == STATUS_NOT_FOUND);
}

/* A variant that no longer compiles must not be fetched with the code of an earlier run. */
static bool stale_label_remove(struct prewarm *run, struct pending_request *pending)
{
    struct removal removal = {.label = pending->spec.request.label,
                              .arch = pending->plan.submission.query.arch};
    struct filter filter = {.label = removal.label, .arch = removal.arch, .own = true};
    struct listing listing;
    return !removal.label || run->dry_run || run->output ||
           (command_call(run->command, MESSAGE_LIST, &filter, MESSAGE_LISTING, &listing,
                         &pending->error) &&
            (!listing.entries.count ||
             command_call(run->command, MESSAGE_REMOVE, &removal, MESSAGE_DONE,
                          &(struct nothing){0}, &pending->error)));
}

static void outcome_print(struct prewarm *run, struct arena *arena,
                          const struct pending_request *pending, bool skipped, bool failed)
{
    bool has_log =
        pending->artifact && !outcome_is_hit(pending->artifact->outcome) && *pending->log;
    if (skipped || has_log)
        progress_erase(&run->bar);
    if (skipped)
        output_warning("skipped %s: %s", request_describe(run, arena, pending),
                       pending->error.text);
    if (!skipped || run->manifest)
        request_print(run, arena, pending, failed);
    if (has_log)
        output_log(pending->log);
    if (pending->upload_error)
        warning_print(run, pending->upload_error);
    LIST_EACH (reason, &pending->reasons)
        if (reason_is_tier_error(reason))
            warning_print(run, reason->value);
}

static void on_done(void *context, struct pending_request *pending)
{
    struct prewarm *run = context;
    struct rebuild *rebuild = rebuild_of(run, pending);
    struct arena arena = {0};
    if (pending->artifact && !run->dry_run && !request_keep(run, pending, &pending->error)) {
        kcache_artifact_free(pending->artifact);
        pending->artifact = NULL;
    }
    bool hit = pending->artifact && outcome_is_hit(pending->artifact->outcome);
    bool skipped = is_skipped(run, pending) && (rebuild || stale_label_remove(run, pending));
    bool failed = !pending->artifact && !skipped &&
                  !(run->dry_run && pending->error.status == STATUS_NOT_CACHED);
    run->bar.done++;
    run->bar.non_hits += !hit;
    run->compiled += pending->artifact ? pending->artifact->outcome == KCACHE_OUTCOME_COMPILED
                                       : !failed && !skipped;
    run->skipped += skipped;
    run->upload_error += pending->upload_error != NULL;

    if (failed)
        failure_record(run, pending);
    if (run->manifest && run->shard.count == 1 && run->skipped == run->count) {
        run->skipped--;
        failure_record(run, pending); /* Variants may be optional, but not all of them. */
    }
    if (run->depfile_path) /* An edit may make a skipped variant compile. */
        depfile_add_inputs(&run->depfile, pending);
    outcome_print(run, &arena, pending, skipped, failed);

    arena_release(&arena);
    request_release(pending);
    if (rebuild)
        rebuild_unload(rebuild);
    progress_draw(&run->bar);
}

static void on_quiet(void *context)
{
    progress_draw(&((struct prewarm *)context)->bar);
}

/* Parses a number that must be followed by the character `end`, and advances `text` past both. */
static bool count_read(const char **text, char end, size_t *count)
{
    size_t digits = strspn(*text, "0123456789");
    *count = strtoul(*text, NULL, 10);
    *text += digits;
    return digits && digits < 10 && *(*text)++ == end;
}

static int flags_read(struct prewarm *run)
{
    struct command *command = run->command;
    const struct arguments *arguments = &command->arguments;
    const char *shard = flag_value(arguments, FLAG_SHARD);
    const char *jobs = flag_value(arguments, FLAG_JOBS);
    bool from_cache = flag_is_set(arguments, FLAG_FROM_CACHE);
    run->dry_run = flag_is_set(arguments, FLAG_DRY_RUN);
    run->manifest = arguments->operands.count ? arguments->operands.items[0] : NULL;
    run->output = flag_value(arguments, FLAG_OUTPUT);
    run->depfile_path = flag_value(arguments, FLAG_DEPFILE);

    if (from_cache == (run->manifest != NULL))
        return output_usage(command, "prewarm needs either MANIFEST or --from-cache");
    if (from_cache ? !flag_is_set(arguments, FLAG_ARCH) : flag_is_set(arguments, FLAG_TAG))
        return output_usage(command, from_cache ? "--from-cache needs -a ARCH"
                                                : "--tag is for --from-cache");
    if ((!run->output && (run->depfile_path || flag_is_set(arguments, FLAG_STRIP))) ||
        (from_cache && run->depfile_path))
        return output_usage(command, "--strip needs -o, and --depfile needs -o and a manifest");
    if (from_cache && arguments->compiler.count)
        return output_usage(command, "-I and -D need a manifest");
    /* The run takes place in the manifest's folder. */
    LIST_EACH (option, &arguments->compiler)
        LIST_PUSH(&command->arena, &run->options,
                  text_after(*option, "-I")
                      ? arena_format(&command->arena, "-I%s",
                                     path_absolute(&command->arena, *option + strlen("-I")))
                      : *option);
    if (shard &&
        !(count_read(&shard, '/', &run->shard.index) &&
          count_read(&shard, '\0', &run->shard.count) && run->shard.index < run->shard.count))
        return output_usage(command, "--shard takes I/N with I from 0 to N-1, not '%s'",
                            flag_value(arguments, FLAG_SHARD));
    if (jobs && !(count_read(&jobs, '\0', &run->jobs) && run->jobs))
        return output_usage(command, "-j takes a number from 1 up, not '%s'",
                            flag_value(arguments, FLAG_JOBS));
    return EXIT_OK;
}

static int work_read(struct prewarm *run)
{
    struct command *command = run->command;
    struct arena *arena = &command->arena;
    struct targets targets;
    struct texts archs = {0};
    struct loaded_file file;
    struct error error;
    if (!targets_resolve(arena, &command->arguments.values[FLAG_ARCH], &targets, &error))
        return output_usage(command, "%s", error.text);
    LIST_EACH (target, &targets)
        LIST_PUSH(arena, &archs, target->arch);
    if (run->manifest ? !file_load(arena, run->manifest, LIMIT_PREWARM_FILE_BYTES, WAIT_FOREVER,
                                   &file, &error) ||
                            !prewarm_file_read(arena, run->manifest, file.content, &archs,
                                               &run->combinations, &error)
                      : !rebuilds_list(command, &targets, run->shard, &run->rebuilds, &error))
        return output_error(&error);

    run->count =
        run->rebuilds.list.count +
        (run->combinations.count + run->shard.count - 1 - run->shard.index) / run->shard.count;
    run->requests = arena_new(arena, run->count, sizeof *run->requests);
    return EXIT_OK;
}

/* Changes to the prewarm manifest's folder, because its paths are relative to that folder. That
 * includes the paths inside compiler options. */
static bool folder_enter(struct prewarm *run, struct error *error)
{
    struct arena *arena = &run->command->arena;
    if (!run->manifest || text_after(run->manifest, "/dev/"))
        return true;
    if (run->depfile_path) {
        run->depfile_path = path_absolute(arena, run->depfile_path);
        depfile_add(&run->depfile, run->manifest);
    }
    return chdir(path_folder(arena, run->manifest)) == 0 ||
           FAIL(error, STATUS_IO, "cannot enter the folder of %s: %s", run->manifest,
                error_describe(errno));
}

static int run_finish(struct prewarm *run)
{
    struct command *command = run->command;
    struct arena *arena = &command->arena;
    struct error error = {STATUS_COMPILE};
    for (size_t i = 0; i < run->failures.count; i++)
        if (!i || !text_equal(run->failures.items[i].value, run->failures.items[i - 1].value))
            output_log(run->failures.items[i].value);
    LIST_EACH (failure, &run->failures) {
        error_set(&error, STATUS_COMPILE, "%s", failure->name);
        output_error(&error);
    }
    bool writes = run->bundle.connection && !run->failures.count;
    if (writes && (!bundle_check(&run->bundle, &error) ||
                   (run->depfile_path && !depfile_write(&run->depfile, command, run->depfile_path,
                                                        run->output, &error)) ||
                   !bundle_finish(&run->bundle, &error)))
        return output_error(&error);

    if (!command->json)
        printf("%zu %s, %zu cached already, %zu failed%s in %s\n", run->compiled,
               run->dry_run ? "to compile" : "compiled",
               run->count - run->compiled - run->skipped - run->failures.count, run->failures.count,
               run->skipped ? arena_format(arena, ", %zu skipped", run->skipped) : "",
               text_of_duration(arena, clock_microseconds() - run->bar.start));
    if (!command->json && writes)
        printf("wrote %s to %s\n", text_of_entries(arena, run->bundle.entries),
               printable_line(arena, run->output));
    if (run->bundle.connection && !writes)
        output_warning("%s was not written", run->output);
    if (run->upload_error) {
        error_set(&error, STATUS_IO, "%s could not be uploaded; a second run tries again",
                  text_of_entries(arena, run->upload_error));
        output_error(&error);
    }
    return run->failures.count || run->upload_error ? EXIT_FAILED : EXIT_OK;
}

static int requests_run(struct prewarm *run)
{
    struct command *command = run->command;
    struct daemon_status state;
    struct error error;
    if (!command_call(command, MESSAGE_STATUS, NULL, MESSAGE_DAEMON_STATUS, &state, &error) ||
        !folder_enter(run, &error))
        return output_error(&error);
    uint64_t evictions = evictions_count(command);
    size_t window = WINDOW_PER_WORKER * state.max_workers + MIN_WINDOW;

    progress_start(&run->bar, run->dry_run ? 0 : run->count);
    batch_run(command->client, run->requests, run->count,
              &(struct batch_options){run->dry_run, run->jobs ? run->jobs : window, on_begin,
                                      on_done, on_quiet, run});
    progress_erase(&run->bar);
    store_warnings_print(command, evictions);
    return run_finish(run);
}

/* A manifest is known by a part of its path that another checkout has too. */
static struct recipe recipe_of(const struct prewarm *run)
{
    struct arena *arena = &run->command->arena;
    const char *tag = flag_value(&run->command->arguments, FLAG_TAG);
    const char *path = run->manifest ? path_resolve(arena, run->manifest) : "";
    const char *beside = text_after(
        path, arena_format(arena, "%s/", path_folder(arena, path_resolve(arena, run->output))));
    const char *name = !run->manifest ? ""
                       : beside
                           ? beside
                           : arena_format(arena, "%s/%s", text_base_name(path_folder(arena, path)),
                                          text_base_name(path));
    return (struct recipe){arena_format(arena, "prewarm %s %zu/%zu %s", name, run->shard.index,
                                        run->shard.count, tag ? tag : ""),
                           run->manifest};
}

int prewarm_run(struct command *command)
{
    struct prewarm run = {.command = command, .shard.count = 1};
    int status = flags_read(&run);
    if (status == EXIT_OK)
        status = work_read(&run);
    if (status == EXIT_OK && run.output && !run.dry_run)
        status = bundle_begin(&run.bundle, command, run.output, recipe_of(&run));
    if (status == EXIT_OK)
        status = requests_run(&run);
    bundle_release(&run.bundle);
    depfile_release(&run.depfile);
    rebuilds_release(&run.rebuilds);
    return status;
}
