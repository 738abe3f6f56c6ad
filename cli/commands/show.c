/* kcache show: describes an entry's kernels, options, toolchain and dependencies. */
#include "cli/entry_lookup.h"
#include "cli/output/print.h"
#include "cli/output/resources.h"
#include "lib/base/clock.h"

static const char *kind_name(uint64_t kind)
{
    static const char *const names[] = {
        [PATH_ABSENT] = "absent",           [PATH_FILE] = "file",
        [PATH_FOLDER] = "folder",           [PATH_UNREADABLE] = "unreadable",
        [PATH_SYSTEM_FILE] = "system file", [PATH_PROGRAM] = "program",
        [PATH_PRESENT] = "present",         [PATH_VALUE] = "value"};
    return kind < COUNT_OF(names) ? names[kind] : "unknown";
}

static json_t *kernel_json(const struct symbol *kernel)
{
    json_t *object =
        json_pack("{so so so}", "name", json_text(symbol_display_name(kernel)), "mangled",
                  json_text(kernel->name), "parameters",
                  kernel->has_parameters ? json_numbers(&kernel->parameters) : json_null());
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        resource_json_set(object, i, symbol_resource(kernel, resource_table[i].resource));
    return object;
}

static void entry_print_json(const struct entry *entry)
{
    const struct artifact *artifact = &entry->artifact;
    json_t *kernels = json_array();
    json_t *variables = json_array();
    json_t *dependencies = json_array();
    json_t *lowered = json_object();
    LIST_EACH (image, &artifact->images) {
        LIST_EACH (kernel, &image->kernels)
            json_array_append_new(kernels, kernel_json(kernel));
        LIST_EACH (variable, &image->variables)
            json_array_append_new(variables, json_text(symbol_display_name(variable)));
    }
    LIST_EACH (dependency, &entry->manifest.dependencies)
        json_array_append_new(dependencies,
                              json_pack("{so ss}", "path", json_text(dependency->path), "kind",
                                        kind_name(dependency->kind)));
    LIST_EACH (pair, &artifact->lowered)
        json_object_set_new(lowered, pair->name, json_text(pair->value));

    json_t *object = summary_json(&entry->summary);
    json_t *more =
        json_pack("{so so so so sb so so sf so}", "kernels", kernels, "variables", variables,
                  "lowered_names", lowered, "options", json_texts(&entry->request.options), "raw",
                  !entry->request.rewrite, "toolchain", json_text(artifact->toolchain), "build",
                  json_text(artifact->build), "compile_seconds",
                  (double)artifact->compile_microseconds / SECOND, "dependencies", dependencies);
    json_t *outputs = json_object();
    LIST_EACH (output, &artifact->outputs)
        json_object_set_new(outputs, output->name, json_count(output->content.size));
    json_object_set_new(more, "outputs", outputs);
    json_object_set_new(more, "trusted", json_boolean(entry->is_trusted));
    json_object_update(object, more);
    json_decref(more);
    output_json(object);
}

static void row_print(struct arena *arena, const char *label, const char *value)
{
    printf("%-13s%s\n", label, printable_line(arena, value));
}

static const char *parameters_describe(struct arena *arena, const struct symbol *kernel)
{
    if (!kernel->has_parameters || !kernel->parameters.count)
        return kernel->has_parameters ? "none" : "unknown";
    struct buffer text = {0};
    LIST_EACH (size, &kernel->parameters)
        buffer_append_text(&text,
                           arena_format(arena, "%s%zu", text.size ? ", " : "", (size_t)*size));
    buffer_append_text(&text, " bytes");
    return buffer_finish_text(&text, arena);
}

static void kernel_print(struct arena *arena, const struct symbol *kernel)
{
    row_print(arena, "kernel", symbol_display_name(kernel));
    if (*kernel->demangled)
        row_print(arena, "  mangled", kernel->name);
    row_print(arena, "  parameters", parameters_describe(arena, kernel));
    for (const struct resource_info *info = resource_table; info < resource_table + RESOURCE_COUNT;
         info++) {
        long long amount = symbol_resource(kernel, info->resource);
        row_print(arena, arena_format(arena, "  %s", info->name),
                  amount < 0 ? "unknown" : arena_format(arena, "%lld%s", amount, info->unit));
    }
}

static void variables_print(struct arena *arena, const struct image *image, bool all)
{
    size_t folded = 0;
    LIST_EACH (variable, &image->variables) {
        if (!all && symbol_is_in_library(variable))
            folded++;
        else
            row_print(arena, "variable", symbol_display_name(variable));
    }
    if (folded)
        row_print(arena, "variable",
                  arena_format(arena, "%zu inside libraries; --all lists them", folded));
}

static void dependencies_print(struct arena *arena, const struct entry *entry, bool all)
{
    size_t toolkit = 0;
    size_t absent = 0;
    LIST_EACH (header, &entry->request.headers)
        row_print(arena, "dependency", arena_format(arena, "%s (in memory)", header->name));
    LIST_EACH (dependency, &entry->manifest.dependencies) {
        bool is_file = dependency->kind == PATH_FILE;
        if (!all && (dependency->kind == PATH_SYSTEM_FILE ||
                     (is_file && text_after(dependency->path, ROOT_TOOLKIT))))
            toolkit++;
        else if (!all && !is_file)
            absent += dependency->kind == PATH_ABSENT;
        else
            row_print(arena, "dependency",
                      is_file ? dependency->path
                              : arena_format(arena, "%s (%s)", dependency->path,
                                             kind_name(dependency->kind)));
    }
    if (toolkit || absent)
        row_print(arena, "dependency",
                  arena_format(arena, "%zu toolkit headers and %zu absent paths; --all lists them",
                               toolkit, absent));
}

static void provenance_print(struct arena *arena, const struct entry *entry)
{
    static const char *const texts[] = {
        [ARRIVAL_UNKNOWN] = "not known, because an earlier kcache stored it",
        [ARRIVAL_OWN] = "this machine",
        [ARRIVAL_DERIVED] = "this machine, which also had unverified entries from outside",
        [ARRIVAL_REMOTE] = "a remote",
        [ARRIVAL_BUNDLE] = "an imported bundle"};
    const struct summary *summary = &entry->summary;
    bool is_seeded = *summary->place == '/';
    row_print(arena, "from",
              is_seeded ? arena_format(arena, "the seed %s", summary->place)
                        : texts[summary->arrival < COUNT_OF(texts) ? summary->arrival : 0]);
    if (*summary->signer)
        row_print(arena, "signed by",
                  arena_format(arena, "%s (%s)", summary->signer,
                               entry->is_trusted ? "trusted, and verified" : "not verified"));
    else if (summary->arrival >= ARRIVAL_REMOTE)
        row_print(arena, "signed by", "nobody");
}

static void entry_print(struct arena *arena, const struct entry *entry, bool all)
{
    const struct summary *summary = &entry->summary;
    const struct artifact *artifact = &entry->artifact;
    row_print(arena, "key", hash_format(summary->key).text);
    row_print(arena, "name", summary->name);
    if (*summary->origin)
        row_print(arena, "file", summary->origin);
    LIST_EACH (label, &summary->labels)
        row_print(arena, "label", *label);
    LIST_EACH (tag, &summary->tags)
        row_print(arena, "tag", *tag);
    row_print(arena, "arch", summary->arch);
    row_print(arena, "size", text_of_bytes(arena, summary->bytes));
    row_print(arena, "compiled",
              arena_format(arena, "%s, in %s", printable_date(summary->created).text,
                           text_of_duration(arena, artifact->compile_microseconds)));
    provenance_print(arena, entry);
    row_print(arena, "hits", arena_format(arena, "%zu", (size_t)summary->hits));
    LIST_EACH (output, &artifact->outputs)
        row_print(arena, "output",
                  arena_format(arena, "%s, %s", output->name,
                               text_of_bytes(arena, output->content.size)));

    LIST_EACH (image, &artifact->images) {
        LIST_EACH (kernel, &image->kernels) {
            putchar('\n');
            kernel_print(arena, kernel);
        }
        variables_print(arena, image, all);
    }

    putchar('\n');
    struct buffer options = {0};
    LIST_EACH (option, &entry->request.options)
        buffer_append_text(&options, arena_format(arena, "%s ", *option));
    buffer_append_text(&options, entry->request.rewrite            ? "(as rewritten)"
                                 : entry->request.kind >= JOB_NVCC ? ""
                                                                   : "(raw)");
    row_print(arena, "options", buffer_finish_text(&options, arena));
    row_print(arena, "toolchain",
              arena_format(arena, "%s%s%s", artifact->toolchain, *artifact->build ? ", build " : "",
                           artifact->build));
    dependencies_print(arena, entry, all);
}

int show_run(struct command *command)
{
    struct texts names = {0};
    struct error error;
    if (!operands_expand(command, &names, &error))
        return output_error(&error);
    int status = EXIT_OK;
    for (size_t i = 0; i < names.count && status != EXIT_USAGE; i++) {
        struct entry entry;
        if (!entry_select(command, names.items[i], &entry, &error) ||
            !entry_fetch(command, &entry, &error)) {
            status = exit_combine(status, output_error(&error));
        } else if (command->json) {
            entry_print_json(&entry);
        } else {
            fputs(i ? "\n\n" : "", stdout);
            entry_print(&command->arena, &entry, flag_is_set(&command->arguments, FLAG_ALL));
        }
    }
    return status;
}
