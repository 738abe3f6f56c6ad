/* kcache why: says whether a compile would hit, and explains a miss. The daemon names the nearest
 * entry, and says how that entry's request differs. This command adds which files differ, with
 * their diffs. */
#include "cli/entry_lookup.h"
#include "cli/launcher.h"
#include "cli/output/diff.h"
#include "cli/output/print.h"
#include "cli/requests.h"
#include "client/exec.h"
#include "client/files/dependencies.h"
#include "client/files/difference.h"
#include "lib/base/wrappers.h"
#include "tools/tool_command.h"

#include <limits.h>
#include <stdlib.h>

#define MAX_FILES 10

struct reason {
    struct pair cause;
    const char *diff; /* NULL if there is no diff to show. */
};
struct reasons LIST_OF(struct reason);

/* If the entry lacks the earlier text, the reason says so in place of a diff. */
static void reason_add_diff(struct command *command, struct reason *reason, struct hash then,
                            struct bytes now)
{
    struct bytes before;
    struct error ignored;
    if (input_fetch(command, then, &before, &ignored))
        reason->diff = diff_short(&command->arena, before, now);
    else
        reason->cause.value = arena_format(&command->arena,
                                           "%s (no diff: the entry lacks the earlier text, as one "
                                           "from a remote or a stripped bundle does)",
                                           reason->cause.value);
}

static void files_explain(struct command *command, const struct plan *plan,
                          const struct manifest *manifest, struct reasons *reasons)
{
    struct arena *arena = &command->arena;
    struct dependency_checker checker = {0};
    struct comparison comparison;
    dependencies_compare(&checker, arena, &plan->paths, manifest, bytes_of("", 0), MAX_FILES,
                         &comparison);
    dependency_checker_release(&checker);

    LIST_EACH (difference, &comparison.differences) {
        const struct dependency *then = difference->then;
        const char *rest;
        bool unmapped = then->kind != PATH_VALUE && text_after(then->path, ROOT_PREFIX) &&
                        !path_map_find(&plan->paths, then->path, &rest);
        if (unmapped || text_equal(then->path, plan->request.name))
            continue; /* A reason about the options or the source already covers this file. */
        struct reason reason = {difference_explain(arena, &plan->paths, manifest, difference),
                                NULL};
        if (then->kind == PATH_FILE && difference->now.kind == PATH_FILE)
            reason_add_diff(command, &reason, then->content,
                            dependency_read(arena, &plan->paths, then->path).content);
        LIST_PUSH(arena, reasons, reason);
    }
}

static struct reasons reasons_gather(struct command *command, const struct pending_request *pending)
{
    struct arena *arena = &command->arena;
    const struct plan *plan = &pending->plan;
    struct entry nearest;
    struct error ignored;
    /* Forget -a, because the nearest entry may be for any architecture. */
    command->arguments.values[FLAG_ARCH].count = 0;
    bool known = !hash_is_zero(pending->nearest) &&
                 entry_select(command, hash_format(pending->nearest).text, &nearest, &ignored) &&
                 entry_fetch(command, &nearest, &ignored);

    struct reasons reasons = {0};
    if (!known || !plan->submission.rejections.count) {
        LIST_EACH (cause, &pending->reasons) {
            struct reason reason = {*cause, NULL};
            if (text_equal(cause->name, "option"))
                reason.cause.value = path_map_translate_log(arena, &plan->paths, "",
                                                            &(struct manifest){0}, cause->value);
            if (known && text_equal(cause->name, "source"))
                reason_add_diff(command, &reason, nearest.summary.source,
                                bytes_of_text(plan->request.source));
            LIST_PUSH(arena, &reasons, reason);
        }
    }

    /* The nearest entry's files can be compared with this request's only if both use the same
     * toolchain and name their files in the same way. */
    if (known && nearest.request.rewrite == plan->request.rewrite &&
        !*nearest.request.folder == text_is_empty(plan->request.folder) &&
        (!*plan->submission.query.build ||
         text_equal(nearest.artifact.build, plan->submission.query.build)))
        files_explain(command, plan, &nearest.manifest, &reasons);
    if (!reasons.count && pending->reasons.count)
        LIST_PUSH(arena, &reasons, {pending->reasons.items[0], NULL});
    return reasons;
}

static void verdict_print_json(const struct pending_request *pending, const struct reasons *reasons)
{
    json_t *list = json_array();
    LIST_EACH (reason, reasons)
        json_array_append_new(list, json_pack("{so so so*}", "kind", json_text(reason->cause.name),
                                              "detail", json_text(reason->cause.value), "diff",
                                              reason->diff ? json_text(reason->diff) : NULL));
    struct hash_text nearest = hash_format(pending->nearest);
    output_json(json_pack(
        "{so so sb so so so}", "file", json_text(pending->spec.request.path), "arch",
        json_text(pending->spec.request.arch), "cached", pending->artifact != NULL, "key",
        json_text(pending->artifact ? pending->artifact->key.text : NULL), "nearest",
        json_text(hash_is_zero(pending->nearest) ? NULL : nearest.text), "reasons", list));
}

static void diff_print(struct arena *arena, const char *diff)
{
    for (const char *line = diff; line && *line; line += strcspn(line, "\n") + 1) {
        const char *text =
            printable_lines(arena, arena_format(arena, "%.*s", (int)strcspn(line, "\n"), line));
        if (*line != '@')
            text = text_coloured(arena, stdout, *line == '+' ? COLOUR_GREEN : COLOUR_RED, text);
        printf("      %s\n", text);
    }
}

static void verdict_print(struct arena *arena, const struct pending_request *pending,
                          const struct reasons *reasons)
{
    printf("%s is %scached for %s", printable_line(arena, pending->spec.request.path),
           pending->artifact ? "" : "not ", pending->spec.request.arch);
    if (pending->artifact)
        printf(", as %.*s", SHORT_KEY_DIGITS, pending->artifact->key.text);
    else if (!hash_is_zero(pending->nearest))
        printf(". The nearest entry is %.*s", SHORT_KEY_DIGITS, hash_format(pending->nearest).text);
    puts(reasons->count ? ":" : ".");
    LIST_EACH (reason, reasons) {
        printf("  %s: %s\n", printable_line(arena, reason->cause.name),
               printable_line(arena, reason->cause.value));
        diff_print(arena, reason->diff);
    }
}

static int requests_explain(struct command *command, struct pending_requests items)
{
    int status = EXIT_OK;

    batch_run(command->client, items.items, items.count, &(struct batch_options){.explain = true});
    LIST_EACH (pending, &items) {
        if (!pending->artifact && pending->error.status != STATUS_NOT_CACHED) {
            status = output_error(&pending->error);
            continue;
        }
        pending->spec.request.arch =
            pending->spec.tool ? pending->plan.submission.query.arch : pending->spec.request.arch;
        struct reasons reasons =
            pending->artifact ? (struct reasons){0} : reasons_gather(command, pending);
        if (command->json)
            verdict_print_json(pending, &reasons);
        else
            verdict_print(&command->arena, pending, &reasons);
    }
    requests_release(&items);
    return status;
}

static int tool_explain(struct command *command)
{
    struct arena *arena = &command->arena;
    const struct texts *words = &command->arguments.operands;
    const char *program = tool_executable_find(arena, words->items[0]);
    char found[PATH_MAX];
    if (wrapped_program_find(words->items[0], found) && program_is_wrapper(found))
        return output_usage(
            command, "%s is a ccache that changes the call; name the compiler itself", found);
    if (!program && getenv(EXEC_WHY_VARIABLE))
        return output_usage(command, "cannot find the program %s", words->items[0]);
    if (!program) {
        setenv(EXEC_WHY_VARIABLE, path_resolve(arena, "/proc/self/exe"), true);
        if (command->json)
            setenv(EXEC_WHY_JSON_VARIABLE, "1", true);
        return hooked_program_exec(command, *words);
    }

    struct tool_command tool = tool_command_read(arena, tool_of_path(program), program, words);
    struct pending_request pending = {tool_command_spec(&tool)};
    if (!tool.call.bypass.name)
        return requests_explain(command, (struct pending_requests){&pending, 1, 0});
    pending.spec.request = (kcache_request){
        .path = tool.call.title ? tool.call.title : words->items[0], .arch = "any architecture"};
    struct reasons reasons = {&(struct reason){tool.call.bypass}, 1, 0};
    if (command->json)
        verdict_print_json(&pending, &reasons);
    else
        verdict_print(arena, &pending, &reasons);
    return EXIT_OK;
}

int why_run(struct command *command)
{
    if (tool_of_path(command->arguments.operands.items[0]))
        return tool_explain(command);
    struct pending_requests requests;
    int status = requests_make(command, &requests);
    return status == EXIT_OK ? requests_explain(command, requests) : status;
}
