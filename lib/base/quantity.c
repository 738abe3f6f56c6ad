#include "lib/base/quantity.h"

#include <ctype.h>

struct fatbin_module {
    const char *names; /* The unit's spellings, each between two '|' characters. */
    uint64_t scale;
};

struct quantity {
    const char *example;
    uint64_t min, max;
    struct fatbin_module units[7];
};

#define MAX_AMOUNT ((uint64_t)1 << 60)

static const struct quantity quantities[] = {
    [QUANTITY_COUNT] = {"a whole number up to 4096", 0, 4096, {{"||", 1}}},
    [QUANTITY_SIZE] = {"a size such as 500M or 10 GiB",
                       0,
                       MAX_AMOUNT,
                       {{"||b|", 1},
                        {"|k|kb|ki|kib|", 1ULL << 10},
                        {"|m|mb|mi|mib|", 1ULL << 20},
                        {"|g|gb|gi|gib|", 1ULL << 30},
                        {"|t|tb|ti|tib|", 1ULL << 40}}},
    [QUANTITY_DURATION] = {"a time such as 90s, 10m or 1h",
                           1,
                           MAX_AMOUNT,
                           {{"|ms|", 1},
                            {"||s|sec|second|seconds|", 1000},
                            {"|m|min|minute|minutes|", 60000},
                            {"|h|hour|hours|", 3600000},
                            {"|d|day|days|", 86400000},
                            {"|w|week|weeks|", 604800000}}},
    [QUANTITY_SWITCH] = {"1 or 0"},
};

const char *text_trim(struct arena *arena, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return arena_format(arena, "%.*s", (int)length, text);
}

/* Parses a decimal number, and returns the text after it, or NULL. strtod is avoided because the
 * application's locale may use a decimal comma. */
static const char *decimal_parse(const char *text, double *number)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    for (*number = 0; isdigit((unsigned char)*text); text++)
        *number = *number * 10 + (*text - '0');
    if (*text == '.') {
        double divisor = 1;
        for (text++; isdigit((unsigned char)*text); text++) {
            divisor *= 10;
            *number += (*text - '0') / divisor;
        }
    }
    return text;
}

static bool amount_read(struct arena *arena, enum quantity_kind type, const char *text,
                        uint64_t *amount)
{
    const struct quantity *quantity = &quantities[type];
    double number;
    const char *suffix = decimal_parse(text_trim(arena, text), &number);
    if (!suffix || strchr(text, '|') || (type == QUANTITY_COUNT && strchr(text, '.')))
        return false;

    const char *name = arena_format(arena, "|%s|", text_trim(arena, suffix));
    for (const struct fatbin_module *unit = quantity->units; unit->names; unit++) {
        double scaled = number * (double)unit->scale + 0.5;
        if (strcasestr(unit->names, name) && scaled < (double)quantity->max + 1) {
            *amount = (uint64_t)scaled;
            return *amount >= quantity->min;
        }
    }
    return false;
}

static bool switch_read(struct arena *arena, const char *text, uint64_t *value)
{
    const char *word = arena_format(arena, "|%s|", text_trim(arena, text));
    *value = strcasestr("|1|true|yes|on|", word) != NULL;
    return !strchr(text, '|') && (*value || strcasestr("|0|false|no|off|", word));
}

bool quantity_parse(struct arena *arena, enum quantity_kind kind, const char *source,
                    const char *text, uint64_t *amount, struct error *error)
{
    bool read = kind == QUANTITY_SWITCH ? switch_read(arena, text, amount)
                                        : amount_read(arena, kind, text, amount);
    if (arena->failed)
        return FAIL_MEMORY(error);
    return read || FAIL(error, STATUS_INVALID, "%s is '%s', but must be %s", source, text,
                        quantities[kind].example);
}
