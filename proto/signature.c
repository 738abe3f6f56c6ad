#include "proto/signature.h"

#include <fnmatch.h>

static char type_of(const char *spelling)
{
    static const struct {
        const char *spelling;
        enum parameter_type type;
    } types[] = {
        {"bool", TYPE_BOOL},        {"char", TYPE_INTEGER},         {"signed char", TYPE_SIGNED},
        {"short", TYPE_SIGNED},     {"int", TYPE_SIGNED},           {"long", TYPE_SIGNED},
        {"long long", TYPE_SIGNED}, {"__half", TYPE_FLOAT},         {"float", TYPE_FLOAT},
        {"double", TYPE_FLOAT},     {"__nv_bfloat16", TYPE_BFLOAT},
    };
    if (text_ends_with(spelling, "*") || text_ends_with(spelling, "&"))
        return TYPE_POINTER;
    if (text_after(spelling, "unsigned ") && !strchr(spelling, '_'))
        return TYPE_UNSIGNED;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(spelling, types[i].spelling))
            return (char)types[i].type;
    return TYPE_UNKNOWN;
}

/* Splits a signature such as "name<...>(a, b<c, d>)" into its parameters, in reverse order. */
static struct texts parameters_split(struct arena *arena, const char *signature)
{
    struct texts spellings = {0};
    size_t depth = 0;
    size_t end = strlen(signature);
    if (!text_ends_with(signature, ")"))
        return spellings;
    for (size_t i = end--; i-- > 0;) {
        char c = signature[i];
        depth += c == ')' || c == '>';
        depth -= c == '(' || c == '<';
        if (depth == 0 || (depth == 1 && c == ',')) {
            size_t start = i + 1 + (c == ',');
            LIST_PUSH(arena, &spellings,
                      arena_format(arena, "%.*s", (int)(end - start), signature + start));
            end = i;
        }
        if (depth == 0)
            break;
    }
    return spellings;
}

const char *signature_types(struct arena *arena, const struct symbol *kernel, const char *fallback)
{
    size_t count = kernel->parameters.count;
    struct texts spellings = parameters_split(arena, kernel->demangled);
    char *types = arena_new(arena, count + 1, 1);
    for (size_t i = 0; i < count; i++) {
        types[i] = TYPE_UNKNOWN;
        if (spellings.count == count)
            types[i] = type_of(spellings.items[count - 1 - i]);
        if (types[i] == TYPE_UNKNOWN && fallback)
            types[i] = fallback[i];
    }
    return types;
}

/* The demangler writes a pointee's qualifiers after its name, as in "float const*". */
static const char *pointee_of(struct arena *arena, const char *spelling)
{
    const char *star = strchr(spelling, '*');
    if (!star || strchr(star + 1, '*'))
        return "";
    const char *name = arena_format(arena, "%.*s", (int)(star - spelling), spelling);
    static const char *const qualifiers[] = {" volatile", " const"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (text_ends_with(name, qualifiers[i]))
            name = arena_format(arena, "%.*s", (int)(strlen(name) - strlen(qualifiers[i])), name);
    return name;
}

struct element signature_element(struct arena *arena, const struct symbol *kernel, size_t index)
{
    /* A vector of floating-point numbers counts as its numbers. One of integers, such as uint4, is
     * the usual way to load any memory in large pieces. */
    static const struct {
        const char *pattern;
        struct element element;
    } elements[] = {
        {"bool", {TYPE_BOOL, 1}},
        {"?(unsigned )short", {TYPE_INTEGER, 2}},
        {"?(unsigned )int", {TYPE_INTEGER, 4}},
        {"?(unsigned )long?( long)", {TYPE_INTEGER, 8}},
        {"__half?(2)", {TYPE_FLOAT, 2}},
        {"__nv_bfloat16?(2)", {TYPE_BFLOAT, 2}},
        {"@(float?([1-4])|*complex<float>)", {TYPE_FLOAT, 4}},
        {"@(double?([1-4])|double4_*a|*complex<double>)", {TYPE_FLOAT, 8}},
    };
    struct texts spellings = parameters_split(arena, kernel->demangled);
    if (spellings.count == kernel->parameters.count && index < spellings.count) {
        const char *pointee = pointee_of(arena, spellings.items[spellings.count - 1 - index]);
        for (size_t i = 0; i < COUNT_OF(elements); i++)
            if (fnmatch(elements[i].pattern, pointee, FNM_EXTMATCH) == 0)
                return elements[i].element;
    }
    return (struct element){TYPE_UNKNOWN};
}
