/* kcache verify: checks every entry of the store, or of a bundle, for damage. */
#include "cli/bundle.h"

#include "cli/output/print.h"
#include "cli/requests.h"
#include "client/artifact.h"

static void report_print(struct command *command, const struct report *report, const char *verdict)
{
    struct arena *arena = &command->arena;
    json_t *faults = json_array();
    LIST_EACH (fault, &report->faults) {
        bool of_store = text_equal(fault->name, "store");
        json_array_append_new(faults,
                              json_pack("{so so}", "key", json_text(of_store ? NULL : fault->name),
                                        "detail", json_text(fault->value)));
        if (!command->json)
            printf("%-*.*s  %s\n", SHORT_KEY_DIGITS, SHORT_KEY_DIGITS,
                   printable_line(arena, fault->name), printable_line(arena, fault->value));
    }
    json_t *signers = json_object();
    LIST_EACH (signer, &report->signers) {
        if (*signer->name)
            json_object_set_new(signers, signer->name, json_count(signer->value));
        if (!command->json && (*signer->name || report->signers.count > 1))
            printf("%s signed by %s\n", text_of_entries(arena, signer->value),
                   *signer->name ? printable_line(arena, signer->name) : "nobody");
    }
    if (command->json) {
        output_json(json_pack("{so so so}", "entries", json_count(report->entries), "faults",
                              faults, "signers", signers));
        return;
    }
    json_decref(faults);
    json_decref(signers);
    printf("checked %s: %s\n", text_of_entries(arena, report->entries),
           report->faults.count ? verdict : "all is sound");
}

static int store_verify(struct command *command)
{
    struct verify_request verify = {flag_is_set(&command->arguments, FLAG_REPAIR)};
    struct report report;
    struct daemon_status state;
    struct error error;
    if (!command_call(command, MESSAGE_VERIFY_REQUEST, &verify, MESSAGE_REPORT, &report, &error) ||
        !command_call(command, MESSAGE_STATUS, NULL, MESSAGE_DAEMON_STATUS, &state, &error))
        return output_error(&error);
    if (*state.damaged_path && !verify.repair)
        LIST_PUSH(&command->arena, &report.faults,
                  {"store", arena_format(&command->arena, "a damaged one was set aside as %s",
                                         state.damaged_path)});
    report_print(command, &report,
                 verify.repair ? "repaired" : "`kcache verify --repair` mends the damage");
    return report.faults.count && !verify.repair ? EXIT_FAILED : EXIT_OK;
}

/* Returns the worst case over all of the artifact's modules: "cubin", "ptx" or "nothing". */
static const char *code_kind(struct artifact *artifact, const char *arch)
{
    const char *kind = artifact->images.count ? "cubin" : "nothing";
    artifact_restrict(artifact, arch);
    LIST_EACH (image, &artifact->images) {
        if (!image->cubin.size && !*image->ptx)
            return "nothing";
        if (!image->cubin.size)
            kind = "ptx";
    }
    return kind;
}

/* Prints which kind of code a label gives to `arch`. This uses the same lookup that an application
 * would make. */
static int label_verify(struct command *command, struct connection *bundle, const char *label,
                        const char *arch)
{
    struct arena arena = {0};
    struct answer answer;
    struct artifact artifact = {0};
    struct error error;
    bool known =
        connection_request(bundle, MESSAGE_LOOKUP, &(struct query){.arch = arch, .label = label},
                           &arena, MESSAGE_ANSWER, &answer, &error) &&
        (!answer.outcome ||
         record_decode(&arena, &artifact_schema, answer.artifact, &artifact, &error));
    const char *gets = known && answer.outcome ? code_kind(&artifact, arch) : "nothing";
    bool served = !text_equal(gets, "nothing");
    if (known && command->json)
        output_json(json_pack("{so ss ss so}", "label", json_text(label), "arch", arch, "gets",
                              gets, "from", json_text(served ? artifact.arch : NULL)));
    else if (known)
        printf("%-8s  %-7s @%s%s\n", text_equal(gets, "ptx") ? "PTX only" : gets, arch,
               printable_line(&arena, label),
               served && !text_equal(artifact.arch, arch)
                   ? arena_format(&arena, "  (made for %s)", printable_line(&arena, artifact.arch))
                   : "");
    arena_release(&arena);
    return !known ? output_error(&error) : served ? EXIT_OK : EXIT_NOT_CACHED;
}

static int labels_verify(struct command *command, struct connection *bundle,
                         const struct targets *targets)
{
    struct listing listing;
    struct error error;
    if (!connection_request(bundle, MESSAGE_LIST, &(struct filter){0}, &command->arena,
                            MESSAGE_LISTING, &listing, &error))
        return output_error(&error);
    struct texts labels = {0};
    LIST_EACH (summary, &listing.entries)
        LIST_EACH (label, &summary->labels)
            LIST_PUSH(&command->arena, &labels, *label);
    texts_sort_unique(&labels);
    if (!labels.count)
        output_warning("the bundle has no labels, so -a has nothing to check");

    int status = EXIT_OK;
    LIST_EACH (label, &labels)
        LIST_EACH (target, targets)
            status = exit_combine(status, label_verify(command, bundle, *label, target->arch));
    return status;
}

int verify_run(struct command *command)
{
    const struct arguments *arguments = &command->arguments;
    struct targets targets;
    struct report report;
    struct error error;
    if (!arguments->operands.count)
        return flag_is_set(arguments, FLAG_ARCH) ? output_usage(command, "-a is for a bundle")
                                                 : store_verify(command);
    if (flag_is_set(arguments, FLAG_REPAIR))
        return output_usage(command, "--repair is for the store: copy or build a bundle again");
    if (!targets_resolve(&command->arena, &arguments->values[FLAG_ARCH], &targets, &error))
        return output_usage(command, "%s", error.text);

    struct connection *bundle =
        bundle_verify(command, arguments->operands.items[0], true, &report, &error);
    if (!bundle)
        return output_error(&error);
    int status = report.faults.count ? EXIT_FAILED
                 : targets.count     ? labels_verify(command, bundle, &targets)
                                     : EXIT_OK;
    if (!command->json || !targets.count || report.faults.count)
        report_print(command, &report,
                     report.is_untrusted ? "the bundle is untrusted"
                                         : "the bundle is damaged, so copy or build it again");
    connections_free(bundle);
    return status;
}
