/* kcache ls: lists entries. */
#include "client/cli/entry_lookup.h"
#include "client/cli/output/print.h"
#include "lib/base/clock.h"

#include <stdlib.h>
#include <strings.h>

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

static int filter_make(struct command *command, struct filter *filter)
{
    const struct arguments *arguments = &command->arguments;
    const char *order = flag_value(arguments, FLAG_SORT);
    const char *limit = flag_value(arguments, FLAG_LIMIT);
    const char *name =
        arguments->operands.count ? arguments->operands.items[0] : flag_value(arguments, FLAG_NAME);
    struct error error;
    *filter = (struct filter){.reverse = flag_is_set(arguments, FLAG_REVERSE),
                              .label = flag_value(arguments, FLAG_LABEL),
                              .tag = flag_value(arguments, FLAG_TAG)};
    if (name)
        filter->name_pattern =
            strpbrk(name, "*?[") ? name : arena_format(&command->arena, "*%s*", name);
    if (!arch_flag_parse(command, &filter->arch, &error))
        return output_usage(command, "%s", error.text);
    if (order && !order_parse(order, &filter->order))
        return output_usage(
            command, "--sort takes used, created, name, arch, bytes or hits, not '%s'", order);
    if (limit)
        filter->limit = limit[strspn(limit, "0123456789")] ? 0 : (uint64_t)strtoll(limit, NULL, 10);
    if (limit && !filter->limit)
        return output_usage(command, "--limit takes a number from 1 up, not '%s'", limit);
    return EXIT_OK;
}

static void summary_print(const struct summary *summary, uint64_t now)
{
    struct arena arena = {0};
    uint64_t age = now > summary->used ? now - summary->used : 0;
    const char *used =
        age < SECOND ? "now" : arena_format(&arena, "%s ago", text_of_duration(&arena, age));
    printf("%.*s  %-11s %10s %7llu  %-13s %s", SHORT_KEY_DIGITS, hash_format(summary->key).text,
           printable_line(&arena, summary->arch), text_of_bytes(&arena, summary->bytes),
           (unsigned long long)summary->hits, used, printable_line(&arena, summary->name));
    LIST_EACH (label, &summary->labels)
        printf(" @%s", printable_line(&arena, *label));
    if (*summary->place)
        printf(" (%s)", printable_line(&arena, text_base_name(summary->place)));
    putchar('\n');
    arena_release(&arena);
}

int ls_run(struct command *command)
{
    struct filter filter;
    struct listing listing;
    struct error error;
    int status = filter_make(command, &filter);
    if (status != EXIT_OK)
        return status;
    if (!command_call(command, MESSAGE_LIST, &filter, MESSAGE_LISTING, &listing, &error))
        return output_error(&error);

    if (!command->json && listing.entries.count)
        printf("%-*s  %-11s %10s %7s  %-13s %s\n", SHORT_KEY_DIGITS, "KEY", "ARCH", "SIZE", "HITS",
               "USED", "NAME");
    uint64_t now = clock_date();
    LIST_EACH (summary, &listing.entries) {
        if (command->json)
            output_json(summary_json(summary));
        else
            summary_print(summary, now);
    }
    return EXIT_OK;
}
