#include "cli/results.h"

#include "cli/depfile.h"
#include "cli/output/fatbin.h"
#include "cli/output/print.h"
#include "cli/store_warnings.h"
#include "lib/cuda/nvrtc_options.h"

#define LISTED_KERNELS 10

bool output_is_wanted(const struct command *command)
{
    return flag_is_set(&command->arguments, FLAG_EMIT) ||
           flag_is_set(&command->arguments, FLAG_OUTPUT);
}

static const char *request_output_path(struct command *command,
                                       const struct pending_request *pending)
{
    const struct job_spec *spec = &pending->spec;
    return output_path_expand(command,
                              spec->titles.count ? spec->titles.items[0] : spec->request.path,
                              spec->request.arch, spec->request.label);
}

/* Returns true if the request's code goes into the same fatbin as the code of the request before
 * it. */
static bool shares_fatbin(struct command *command, const struct pending_request *pending)
{
    return pending->spec.request.path == pending[-1].spec.request.path &&
           text_equal(request_output_path(command, pending),
                      request_output_path(command, pending - 1));
}

/* This runs before anything is compiled, so that a bad -o wastes no work. */
int outputs_check(struct command *command, const struct pending_requests *requests, enum part part)
{
    struct arena *arena = &command->arena;
    struct texts paths = {0};
    LIST_EACH (pending, requests) {
        const char *path = request_output_path(command, pending);
        if (text_equal(path, "-") && command->json)
            return output_usage(command, "the code and the JSON cannot share stdout: use -o");
        if (part != PART_FATBIN || pending == requests->items || !shares_fatbin(command, pending))
            LIST_PUSH(arena, &paths, text_equal(path, "-") ? "stdout" : path_resolve(arena, path));
    }
    const char *repeated = texts_sort_unique(&paths);
    if (repeated)
        return output_usage(
            command, "several results would go to %s: use -o with {name} and {arch}", repeated);
    LIST_EACH (file, &command->arguments.operands)
        if (texts_contain(&paths, path_resolve(arena, *file)))
            return output_usage(command, "-o would overwrite the source %s", *file);
    output_name_warn(command);
    return EXIT_OK;
}

static bool request_emit(struct command *command, const struct pending_request *pending,
                         enum part part, struct error *error)
{
    const struct artifact *artifact = &pending->artifact->record;
    struct bytes code;
    return part_code(artifact, artifact_image(artifact), part, &code, error) &&
           output_write(command, request_output_path(command, pending), code, error);
}

static void request_print(struct arena *arena, const struct pending_request *pending)
{
    const kcache_artifact *artifact = pending->artifact;
    bool hit = outcome_is_hit(artifact->outcome);
    const char *outcome = arena_format(arena, "%-8s", request_outcome_name(pending));
    printf("%s  %.*s  %-7s %s  (%s %s)\n",
           text_coloured(arena, stdout, hit ? COLOUR_GREEN : COLOUR_YELLOW, outcome),
           SHORT_KEY_DIGITS, artifact->key.text, artifact->record.arch,
           printable_line(arena, pending->spec.request.path), hit ? "saved" : "took",
           text_of_duration(arena, artifact->record.compile_microseconds));

    /* A user who adds compiled code may not know which kernels it holds, so they are listed. */
    size_t count = 0;
    if (job_kinds[pending->plan.request.kind].traits & JOB_TAKES_COMPILED_CODE)
        LIST_EACH (image, &artifact->record.images)
            LIST_EACH (kernel, &image->kernels)
                if (count++ < LISTED_KERNELS)
                    printf("  %s\n", printable_line(arena, symbol_display_name(kernel)));
    if (count > LISTED_KERNELS)
        printf("  and %zu more, which `kcache show` lists\n", count - LISTED_KERNELS);
}

/* Code that is meant to be linked often has no kernels, so this is false for such code. */
static bool has_no_kernels(const struct pending_request *pending)
{
    const struct image *image = artifact_image(&pending->artifact->record);
    return pending->plan.request.kind == JOB_COMPILE && !image->kernels.count &&
           !image->ltoir.size && !strstr(image->ptx, ".visible .func");
}

static void hidden_label_warn(struct command *command, const struct pending_request *pending)
{
    struct query query = {.arch = pending->plan.submission.query.arch,
                          .label = pending->spec.request.label,
                          .purpose = LABEL_INSPECT,
                          .seeds_only = true};
    struct answer answer;
    struct error ignored;
    if (command_call(command, MESSAGE_LOOKUP, &query, MESSAGE_ANSWER, &answer, &ignored) &&
        answer.outcome && !hash_equal(answer.key, pending->key))
        output_warning("the seed %s also has the label %s, and a fetch takes that one first",
                       answer.place, query.label);
}

int result_report(struct command *command, const struct pending_request *pending, enum part part)
{
    struct error error;
    bool code_on_stdout =
        output_is_wanted(command) && text_equal(request_output_path(command, pending), "-");
    output_log(pending->log);
    bool must_keep = request_sets_label(pending) || pending->spec.kind == JOB_IMPORT;
    if (pending->artifact && pending->fallback && must_keep && !pending->label_only) {
        error_set(&error, STATUS_IO, "%s was not kept: %s", pending->spec.request.path,
                  pending->fallback);
        return output_error(&error);
    }
    if (pending->artifact && pending->fallback)
        output_warning("%s was not cached: %s", pending->spec.request.path, pending->fallback);
    LIST_EACH (reason, &pending->reasons)
        if (pending->artifact && reason_is_tier_error(reason))
            output_warning("%s", reason->value);
    if (pending->artifact && pending->plan.uncacheable)
        output_warning("%s was not cached: %s", pending->spec.request.path,
                       pending->plan.uncacheable);

    if (pending->artifact && has_no_kernels(pending))
        output_warning("%s has no kernels; a template needs -k, as in -k 'name<float>'",
                       pending->spec.request.path);

    if (pending->artifact && request_sets_label(pending) && command->client->settings.seeds.count)
        hidden_label_warn(command, pending);
    if (command->json)
        output_json(request_json(pending));
    else if (pending->artifact && !code_on_stdout)
        request_print(&command->arena, pending);
    if (!pending->artifact)
        return output_error(&pending->error);
    return !output_is_wanted(command) || part == PART_FATBIN ||
                   request_emit(command, pending, part, &error)
               ? EXIT_OK
               : output_error(&error);
}

/* A fatbin is written only if every one of its architectures compiled. */
static int fatbins_write(struct command *command, const struct pending_requests *requests)
{
    int status = EXIT_OK;
    struct fatbin_parts parts = {0};
    bool whole = true;
    LIST_EACH (pending, requests) {
        const struct artifact *artifact = pending->artifact ? &pending->artifact->record : NULL;
        whole &= artifact != NULL;
        if (artifact)
            LIST_PUSH(&command->arena, &parts, {artifact, artifact_image(artifact)});
        if (pending + 1 < requests->items + requests->count && shares_fatbin(command, pending + 1))
            continue;
        struct bytes fatbin;
        struct error error;
        if (whole &&
            !(fatbin_make(command, &parts, &fatbin, &error) &&
              output_write(command, request_output_path(command, pending), fatbin, &error)))
            status = exit_combine(status, output_error(&error));
        parts.count = 0;
        whole = true;
    }
    return status;
}

static int depfile_make(struct command *command, const struct pending_requests *requests)
{
    struct depfile depfile = {0};
    struct error error;
    LIST_EACH (pending, requests)
        depfile_add_inputs(&depfile, pending);
    bool written = depfile_write(&depfile, command, flag_value(&command->arguments, FLAG_DEPFILE),
                                 request_output_path(command, requests->items), &error);
    depfile_release(&depfile);
    return written ? EXIT_OK : output_error(&error);
}

int file_jobs_run(struct command *command, enum job_kind kind)
{
    struct texts *options = &command->arguments.compiler;
    enum part part;
    int status = part_choose(command, PART_FATBIN, &part);
    if (part == PART_LTOIR && !options_find(options, OPTION_LTO))
        LIST_PUSH(&command->arena, options, "-dlto");

    if (flag_is_set(&command->arguments, FLAG_LABEL) && command->arguments.operands.count > 1)
        return output_usage(command,
                            "a label names one entry for each architecture: give one file");

    bool has_depfile = flag_is_set(&command->arguments, FLAG_DEPFILE);
    if (has_depfile && !flag_is_set(&command->arguments, FLAG_OUTPUT))
        return output_usage(command, "--depfile needs -o");

    struct pending_requests requests = {0};
    if (status == EXIT_OK)
        status = requests_make(command, &requests);
    if (status == EXIT_OK && output_is_wanted(command))
        status = outputs_check(command, &requests, part);
    if (status != EXIT_OK)
        return status;

    LIST_EACH (pending, &requests) {
        pending->spec.kind = kind;
        pending->spec.keeps_manifest = has_depfile;
    }
    batch_run(command->client, requests.items, requests.count, NULL);
    LIST_EACH (pending, &requests)
        status = exit_combine(status, result_report(command, pending, part));
    if (part == PART_FATBIN)
        status = exit_combine(status, fatbins_write(command, &requests));
    if (status == EXIT_OK && has_depfile)
        status = depfile_make(command, &requests);
    requests_release(&requests);
    if (status == EXIT_OK && (kind == JOB_IMPORT || flag_is_set(&command->arguments, FLAG_LABEL)))
        store_warnings_print(command, UINT64_MAX);
    return status;
}
