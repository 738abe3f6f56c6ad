#include "lib/cuda/option_table.h"

/* Returns the part of `argument` after the row's name, or NULL if `argument` is a different
 * option. */
static const char *name_match(const struct option_row *row, const char *argument)
{
    const char *rest = text_after(argument, "--");
    bool is_long = rest;
    if (is_long)
        rest = text_after(rest, row->long_name);
    else if (argument[0] == '-')
        rest = text_after(argument + 1, row->short_name);

    if (!rest || !*rest)
        return rest;
    if (row->value == VALUE_NONE)
        return NULL;
    return *rest == '=' || (!is_long && row->value == VALUE_ATTACHED) ? rest : NULL;
}

struct option_use option_match(const struct option_row *table, const struct texts *arguments,
                               size_t index)
{
    const char *argument = arguments->items[index];
    argument += strspn(argument, " \t");
    struct option_use use = {.first = index, .count = 1};
    for (const struct option_row *row = table; row->long_name; row++) {
        const char *rest = name_match(row, argument);
        if (!rest)
            continue;
        use.row = row;
        use.role = row->role;
        if (*rest)
            use.value = rest + (*rest == '=' ? 1 : strspn(rest, " \t"));
        else if (row->value != VALUE_NONE && index + 1 < arguments->count)
            use.value = arguments->items[index + use.count++];
        break;
    }
    return use;
}

void option_copy(struct arena *arena, const struct texts *arguments, struct option_use use,
                 struct texts *list)
{
    for (size_t i = 0; i < use.count; i++)
        LIST_PUSH(arena, list, arguments->items[use.first + i]);
}
