/* kcache ls: lists the entries of the store, or of a bundle. */
#include "cli/bundle.h"
#include "cli/entry_lookup.h"
#include "cli/output/print.h"
#include "cli/output/resources.h"
#include "lib/base/clock.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

struct row {
    const struct summary *summary;
    int64_t amounts[RESOURCE_COUNT]; /* The most that any of the entry's kernels uses, or -1. */
    int64_t rank;                    /* Rows are sorted by this, and then keep their order. */
};

struct list {
    struct command *command;
    struct connection *bundle; /* NULL to list the store. */
    struct filter filter;
    bool shows_resources;
    /* The resource to sort by, or NULL. The daemon knows no resources, so the command sorts. */
    const struct resource_info *order;
};

static bool order_parse(const char *text, uint64_t *order)
{
    static const struct {
        const char *name;
        enum sort_order order;
    } orders[] = {{"used", SORT_USED}, {"created", SORT_CREATED}, {"name", SORT_NAME},
                  {"arch", SORT_ARCH}, {"bytes", SORT_BYTES},     {"size", SORT_BYTES},
                  {"hits", SORT_HITS}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        *order = orders[i].order;
        if (strcasecmp(text, orders[i].name) == 0)
            return true;
    }
    return false;
}

static int filter_make(struct list *list, bool names_bundle)
{
    struct command *command = list->command;
    struct filter *filter = &list->filter;
    const struct arguments *arguments = &command->arguments;
    const char *order = flag_value(arguments, FLAG_SORT);
    const char *limit = flag_value(arguments, FLAG_LIMIT);
    const char *name = arguments->operands.count && !names_bundle
                           ? arguments->operands.items[0]
                           : flag_value(arguments, FLAG_NAME);
    struct error error;
    *filter = (struct filter){.reverse = flag_is_set(arguments, FLAG_REVERSE),
                              .label = flag_value(arguments, FLAG_LABEL),
                              .tag = flag_value(arguments, FLAG_TAG)};
    if (filter->label && strpbrk(filter->label, "*?")) {
        filter->label_pattern = filter->label;
        filter->label = NULL;
    }
    if (name)
        filter->name_pattern =
            strpbrk(name, "*?[") ? name : arena_format(&command->arena, "*%s*", name);
    if (!arch_flag_parse(command, &filter->arch, &error))
        return output_usage(command, "%s", error.text);
    for (size_t i = 0; order && i < RESOURCE_COUNT; i++)
        if (strcasecmp(order, resource_table[i].name) == 0)
            list->order = &resource_table[i];
    list->shows_resources = list->order || flag_is_set(arguments, FLAG_RESOURCES);
    if (order && !list->order && !order_parse(order, &filter->order))
        return output_usage(
            command,
            "--sort takes used, created, name, arch, bytes, hits, registers, stack, "
            "spills or shared, not '%s'",
            order);
    if (limit)
        filter->limit = limit[strspn(limit, "0123456789")] ? 0 : (uint64_t)strtoll(limit, NULL, 10);
    if (limit && !filter->limit)
        return output_usage(command, "--limit takes a number from 1 up, not '%s'", limit);
    return EXIT_OK;
}

static bool list_call(const struct list *list, struct arena *arena, enum message_type type,
                      const void *request, enum message_type expected, void *reply,
                      struct error *error)
{
    return list->bundle
               ? connection_request(list->bundle, type, request, arena, expected, reply, error)
               : connection_call(list->command->client, ROUTE_SHARED, type, request, arena,
                                 expected, reply, error);
}

/* An entry that has gone since it was listed has unknown resources. */
static bool resources_read(const struct list *list, struct row *row, struct error *error)
{
    struct arena arena = {0};
    struct packed_entry packed;
    struct artifact artifact = {0};
    bool read = list_call(list, &arena, MESSAGE_PACK, &(struct pack){row->summary->key, true, true},
                          MESSAGE_PACKED_ENTRY, &packed, error) &&
                record_decode(&arena, &artifact_schema, packed.artifact, &artifact, error);
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        row->amounts[i] = -1;
        LIST_EACH (image, &artifact.images)
            LIST_EACH (kernel, &image->kernels)
                row->amounts[i] =
                    MAX(row->amounts[i], symbol_resource(kernel, resource_table[i].resource));
    }
    arena_release(&arena);
    if (list->order)
        row->rank = row->amounts[list->order - resource_table] * (list->filter.reverse ? 1 : -1);
    return read || error->status == STATUS_NOT_CACHED;
}

static int row_compare(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->summary > b->summary) - (a->summary < b->summary);
}

static void headings_print(const struct list *list)
{
    printf("%-*s  %-11s ", SHORT_KEY_DIGITS, "KEY", "ARCH");
    for (size_t i = 0; list->shows_resources && i < RESOURCE_COUNT; i++)
        printf("%9s ", resource_table[i].heading);
    if (!list->shows_resources)
        printf("%10s %7s  %-13s", "SIZE", "HITS", "USED");
    puts(" NAME");
}

static void row_print(const struct list *list, const struct row *row, uint64_t now)
{
    const struct summary *summary = row->summary;
    struct arena arena = {0};
    const char *used = text_of_age(&arena, summary->used, now);
    printf("%.*s  %-11s ", SHORT_KEY_DIGITS, hash_format(summary->key).text,
           printable_line(&arena, summary->arch));
    for (size_t i = 0; list->shows_resources && i < RESOURCE_COUNT; i++)
        printf("%9s ", row->amounts[i] < 0
                           ? "-"
                           : arena_format(&arena, "%lld", (long long)row->amounts[i]));
    if (!list->shows_resources)
        printf("%10s %7llu  %-13s", text_of_bytes(&arena, summary->bytes),
               (unsigned long long)summary->hits, list->bundle ? "-" : used);
    printf(" %s", printable_line(&arena, summary->name));
    LIST_EACH (label, &summary->labels)
        printf(" @%s", printable_line(&arena, *label));
    if (summary->added)
        fputs(" (added)", stdout);
    if (*summary->place)
        printf(" (%s)", printable_line(&arena, text_base_name(summary->place)));
    else if (summary->arrival >= ARRIVAL_REMOTE && !list->bundle)
        printf(" (%s)", arrival_name(summary->arrival));
    if (*summary->signer)
        printf(" (signed by %s)",
               printable_line(&arena, signer_abbreviate(&arena, summary->signer)));
    putchar('\n');
    arena_release(&arena);
}

static void row_print_json(const struct list *list, const struct row *row)
{
    json_t *object = summary_json(row->summary);
    for (size_t i = 0; list->shows_resources && i < RESOURCE_COUNT; i++)
        resource_json_set(object, i, row->amounts[i]);
    output_json(object);
}

static bool list_print(const struct list *list, struct error *error)
{
    struct command *command = list->command;
    struct filter filter = list->filter;
    struct listing listing;
    filter.limit = list->order ? 0 : filter.limit;
    filter.own = list->bundle;
    if (!list_call(list, &command->arena, MESSAGE_LIST, &filter, MESSAGE_LISTING, &listing, error))
        return false;
    size_t count = listing.entries.count;
    struct row *rows = arena_new(&command->arena, count + 1, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        rows[i].summary = &listing.entries.items[i];
        if (list->shows_resources && !resources_read(list, &rows[i], error))
            return false;
    }
    qsort(rows, count, sizeof *rows, row_compare);

    if (!command->json && count)
        headings_print(list);
    uint64_t now = clock_date();
    for (size_t i = 0; i < count && (!list->filter.limit || i < list->filter.limit); i++) {
        if (command->json)
            row_print_json(list, &rows[i]);
        else
            row_print(list, &rows[i], now);
    }
    return true;
}

int ls_run(struct command *command)
{
    const struct texts *operands = &command->arguments.operands;
    const char *path =
        operands->count && path_names_bundle(operands->items[0]) ? operands->items[0] : NULL;
    struct list list = {command};
    struct error error;
    int status = filter_make(&list, path);
    if (status != EXIT_OK)
        return status;
    bool listed =
        (!path || (list.bundle = connection_to_bundle(command->client, path, false, &error))) &&
        list_print(&list, &error);
    connections_free(list.bundle);
    return listed ? EXIT_OK : output_error(&error);
}
