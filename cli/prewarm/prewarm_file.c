#include "cli/prewarm/prewarm_file.h"

#include "cli/prewarm/yaml.h"
#include "lib/base/path.h"
#include "lib/base/quantity.h"
#include "lib/base/spelling.h"
#include "lib/cuda/arch.h"
#include "proto/entry.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <strings.h>

#define ARCH_KEY "arch"

/* Limits the work of expanding a prewarm manifest. The work is the number and the bytes of the
 * options, names and exclusions that are processed, summed over all combinations. */
#define MAX_WORK (256 * MIB)

enum key {
    ARCHS,
    OPTIONS,
    INCLUDE,
    DEFINES,
    COMPILER,
    OPTIONAL,
    KERNELS,
    SOURCE,
    NAMES,
    LABEL,
    EXCLUDE,
    KEY_COUNT
};

static const char *const key_names[KEY_COUNT] = {"archs",    "options",  "include", "defines",
                                                 "compiler", "optional", "kernels", "source",
                                                 "names",    "label",    "exclude"};

/* An axis is one thing that varies between combinations: a define, or the architecture. A NULL
 * value stands for a define that has no value. */
struct axis {
    const char *name;
    struct texts values;
    size_t index; /* Which value the current combination uses. */
};
struct axes LIST_OF(struct axis);

struct condition {
    const struct axis *axis;
    struct texts values;
};
struct rule LIST_OF(struct condition);

/* One item of `kernels`, merged with the top-level keys. The first axis is the architecture. */
struct kernel {
    struct node members[KEY_COUNT];
    struct axes axes;
    struct texts options, names;
    bool uses_nvcc, optional;
    struct rules LIST_OF(struct rule) rules;
};

struct expansion {
    struct arena *arena;
    const char *path;
    struct node top[KEY_COUNT];
    const struct texts *archs;
    struct combinations *combinations;
    size_t count, work;
    struct error *error;
};

#define REFUSE(expansion, line, ...)                                                               \
    FAIL((expansion)->error, STATUS_INVALID, "%s:%zu: %s", (expansion)->path, line,                \
         arena_format((expansion)->arena, __VA_ARGS__))

static bool work_add(struct expansion *expansion, size_t line, size_t amount)
{
    expansion->work += amount + sizeof(char *);
    return expansion->work <= MAX_WORK ||
           REFUSE(expansion, line,
                  "multiplied out, the manifest is past the limit of %zu MiB; split it",
                  MAX_WORK / MIB);
}

static bool members_read(struct expansion *expansion, const struct node *map, bool is_top,
                         struct node *members)
{
    struct texts known = {0};
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (is_top ? key <= KERNELS : key != KERNELS)
            LIST_PUSH(expansion->arena, &known, key_names[key]);
    LIST_EACH (member, &map->items) {
        enum key key = 0;
        while (key < KEY_COUNT && strcasecmp(member->key, key_names[key]) != 0)
            key++;
        if (is_top && key > KERNELS && key < KEY_COUNT)
            return REFUSE(expansion, member->line,
                          "'%s' belongs to one kernel; indent it under an item of 'kernels'",
                          member->key);
        if (key == KEY_COUNT || (!is_top && key == KERNELS))
            return REFUSE(expansion, member->line, "unknown key '%s'; %s", member->key,
                          spelling_suggest(expansion->arena, member->key, &known));
        if (members[key].line)
            return REFUSE(expansion, member->line, "'%s' is given again after line %zu; keep one",
                          member->key, members[key].line);
        members[key] = *member;
    }
    return true;
}

/* Appends the items of a list to `texts`, each with `prefix`. A single string is accepted in place
 * of a list, and is split at any of `separators`. */
static bool texts_read(struct expansion *expansion, const struct node *node, const char *prefix,
                       const char *separators, struct texts *texts)
{
    struct arena *arena = expansion->arena;
    struct texts found = text_split(arena, node->text, separators);
    if (found.count > 1 && strpbrk(node->text, "\"'"))
        return REFUSE(expansion, node->line,
                      "'%s' holds quotes, so write it as a list, with one item each", node->key);
    LIST_EACH (item, &node->items) {
        if (node->kind == NODE_MAP || item->kind != NODE_TEXT)
            return REFUSE(expansion, item->line,
                          "'%s' takes text, or a list of it; quote text that starts with { or [, "
                          "or holds ': '",
                          node->key);
        LIST_PUSH(arena, &found, item->text);
    }
    LIST_EACH (text, &found) {
        if (!work_add(expansion, node->line, strlen(*text)))
            return false;
        LIST_PUSH(arena, texts, arena_format(arena, "%s%s", prefix, text_trim(arena, *text)));
    }
    return true;
}

static bool archs_read(struct expansion *expansion, const struct node *node, struct texts *archs)
{
    struct texts names = {0};
    if (!texts_read(expansion, node, "", ", ", &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        struct arch arch;
        if (!arch_parse(names.items[i], &arch, expansion->error))
            return REFUSE(
                expansion, node->items.count ? node->items.items[i].line : node->line,
                "unknown architecture '%s'; write it as sm_90, 90, 9.0, sm_90a or compute_90",
                names.items[i]);
        const char *name = arena_text(expansion->arena, arch_format(arch).text);
        if (!texts_contain(archs, name))
            LIST_PUSH(expansion->arena, archs, name);
    }
    return true;
}

static struct axis *axis_find(const struct axes *axes, const char *name)
{
    for (size_t i = axes->count; i-- > 0;)
        if (text_equal(axes->items[i].name, name))
            return &axes->items[i];
    return NULL;
}

static bool unknown_axis_refuse(struct expansion *expansion, const struct axes *axes, size_t line,
                                const char *name)
{
    struct texts names = {0};
    LIST_EACH (axis, axes)
        LIST_PUSH(expansion->arena, &names, axis->name);
    return REFUSE(expansion, line, "'%s' is not one of this kernel's defines; %s", name,
                  spelling_suggest(expansion->arena, name, &names));
}

static bool defines_read(struct expansion *expansion, const struct node *defines, struct axes *axes)
{
    if (defines->kind == NODE_TEXT || defines->kind == NODE_LIST)
        return REFUSE(expansion, defines->line,
                      "'defines' takes a map, such as {TILE: [16, 32], FAST: 1}");
    LIST_EACH (define, &defines->items) {
        struct axis axis = {define->key};
        if (!*axis.name || axis.name[strspn(axis.name, WORD_CHARACTERS)])
            return REFUSE(expansion, define->line,
                          "'%s' is not a macro's name; write NAME: VALUE, with a space", axis.name);
        if (!texts_read(expansion, define, "", "", &axis.values) ||
            !work_add(expansion, define->line, axes->count))
            return false;
        if (!axis.values.count && define->kind >= NODE_LIST)
            return REFUSE(expansion, define->line, "'%s' has an empty list; give it a value",
                          axis.name);
        if (!axis.values.count)
            LIST_PUSH(expansion->arena, &axis.values, define->kind == NODE_NULL ? NULL : "");

        struct axis *earlier = axis_find(axes, axis.name);
        if (earlier && earlier != axes->items)
            *earlier = axis;
        else
            LIST_PUSH(expansion->arena, axes, axis);
    }
    return true;
}

static bool condition_read(struct expansion *expansion, const struct kernel *kernel,
                           const struct node *node, struct condition *condition)
{
    const struct axis *axis = axis_find(&kernel->axes, node->key);
    if (!axis &&
        (strcasecmp(node->key, ARCH_KEY) == 0 || strcasecmp(node->key, key_names[ARCHS]) == 0))
        axis = kernel->axes.items;
    *condition = (struct condition){axis};
    if (!axis)
        return unknown_axis_refuse(expansion, &kernel->axes, node->line, node->key);
    /* An excluded architecture need not be on the axis, because -a may have left it out. */
    if (axis == kernel->axes.items)
        return archs_read(expansion, node, &condition->values);
    if (!texts_read(expansion, node, "", "", &condition->values))
        return false;
    LIST_EACH (value, &condition->values) {
        if (!work_add(expansion, node->line, axis->values.count))
            return false;
        if (!axis->values.items[0] || !texts_contain(&axis->values, *value))
            return REFUSE(expansion, node->line,
                          "%s is never '%s'; exclude only values that it has", axis->name, *value);
    }
    return true;
}

static bool rules_read(struct expansion *expansion, struct kernel *kernel)
{
    struct node *exclude = &kernel->members[EXCLUDE];
    struct nodes maps = exclude->kind == NODE_LIST
                            ? exclude->items
                            : (struct nodes){exclude, exclude->kind != NODE_NULL, 0};
    LIST_EACH (map, &maps) {
        struct rule rule = {0};
        if (map->kind != NODE_MAP || !map->items.count)
            return REFUSE(expansion, map->line,
                          "'exclude' takes a list of maps, such as [{TILE: 64, arch: sm_80}]");
        LIST_EACH (member, &map->items) {
            struct condition condition;
            if (!work_add(expansion, member->line, kernel->axes.count) ||
                !condition_read(expansion, kernel, member, &condition))
                return false;
            LIST_PUSH(expansion->arena, &rule, condition);
        }
        LIST_PUSH(expansion->arena, &kernel->rules, rule);
    }
    return true;
}

static bool names_check(struct expansion *expansion, const struct kernel *kernel)
{
    LIST_EACH (name, &kernel->names)
        if (strchr(*name, '<') && !strchr(*name, '>'))
            return REFUSE(expansion, kernel->members[NAMES].line,
                          "the name '%s' is cut short; quote one that holds a comma", *name);
    return true;
}

static bool compiler_read(struct expansion *expansion, const struct node *node,
                          struct kernel *kernel)
{
    if (!node->line)
        return true;
    kernel->uses_nvcc = node->kind == NODE_TEXT && strcasecmp(node->text, "nvcc") == 0;
    return kernel->uses_nvcc || (node->kind == NODE_TEXT && strcasecmp(node->text, "nvrtc") == 0) ||
           REFUSE(expansion, node->line, "'compiler' takes nvrtc or nvcc");
}

static bool optional_read(struct expansion *expansion, const struct node *node,
                          struct kernel *kernel)
{
    if (!node->line)
        return true;
    const char *text = node->kind == NODE_TEXT ? node->text : "";
    kernel->optional = strcasecmp(text, "true") == 0 || strcasecmp(text, "yes") == 0;
    return kernel->optional || strcasecmp(text, "false") == 0 || strcasecmp(text, "no") == 0 ||
           REFUSE(expansion, node->line, "'optional' takes true or false");
}

static bool kernel_read(struct expansion *expansion, const struct node *node, struct kernel *kernel)
{
    const struct node *top = expansion->top;
    struct node *own = kernel->members;
    if (node->kind != NODE_MAP)
        own[SOURCE] = *node;
    else if (!members_read(expansion, node, false, own))
        return false;
    if (own[SOURCE].kind != NODE_TEXT || !*own[SOURCE].text)
        return REFUSE(expansion, node->line, "a kernel needs one source, as in 'source: gemm.cu'");
    if (own[LABEL].kind >= NODE_LIST)
        return REFUSE(expansion, own[LABEL].line,
                      "'label' takes one text; quote one that starts with {");

    struct axis archs = {ARCH_KEY};
    if (!archs_read(expansion, own[ARCHS].line ? &own[ARCHS] : &top[ARCHS], &archs.values))
        return false;
    if (!own[ARCHS].line && expansion->archs->count)
        archs.values = *expansion->archs;
    if (!archs.values.count)
        return REFUSE(expansion, node->line,
                      "%s has no architecture; add 'archs: [sm_90]', or pass -a", own[SOURCE].text);
    LIST_PUSH(expansion->arena, &kernel->axes, archs);

    return compiler_read(expansion, &top[COMPILER], kernel) &&
           compiler_read(expansion, &own[COMPILER], kernel) &&
           optional_read(expansion, &top[OPTIONAL], kernel) &&
           optional_read(expansion, &own[OPTIONAL], kernel) &&
           texts_read(expansion, &top[OPTIONS], "", " \t\n", &kernel->options) &&
           texts_read(expansion, &own[OPTIONS], "", " \t\n", &kernel->options) &&
           texts_read(expansion, &top[INCLUDE], "-I", "", &kernel->options) &&
           texts_read(expansion, &own[INCLUDE], "-I", "", &kernel->options) &&
           texts_read(expansion, &own[NAMES], "", "", &kernel->names) &&
           names_check(expansion, kernel) &&
           defines_read(expansion, &top[DEFINES], &kernel->axes) &&
           defines_read(expansion, &own[DEFINES], &kernel->axes) && rules_read(expansion, kernel);
}

static const char *axis_value(const struct axis *axis)
{
    const char *value = axis->values.items[axis->index];
    return value ? value : "1";
}

static bool is_excluded(struct expansion *expansion, const struct kernel *kernel)
{
    LIST_EACH (rule, &kernel->rules) {
        bool met = true;
        LIST_EACH (condition, rule) {
            met &= texts_contain(&condition->values, axis_value(condition->axis));
            expansion->work += condition->values.count + 1;
        }
        if (met)
            return true;
    }
    return false;
}

/* Replaces each {NAME} with the current value of that axis. Other braces are C++ syntax, and
 * stay. */
static bool placeholders_fill(struct expansion *expansion, const struct kernel *kernel, size_t line,
                              const char **text)
{
    struct buffer filled = {0};
    bool ok = true;
    for (const char *next = *text; ok && *next; next++) {
        size_t length =
            *next == '{' && !strchr("0123456789", next[1]) ? strspn(next + 1, WORD_CHARACTERS) : 0;
        if (!length || next[length + 1] != '}') {
            buffer_append(&filled, next, 1);
            continue;
        }
        const char *name = arena_format(expansion->arena, "%.*s", (int)length, next + 1);
        const struct axis *axis = axis_find(&kernel->axes, name);
        ok = axis ? work_add(expansion, line, strlen(axis_value(axis)) + kernel->axes.count)
                  : unknown_axis_refuse(expansion, &kernel->axes, line, name);
        buffer_append_text(&filled, axis ? axis_value(axis) : "");
        next += length + 1;
    }
    *text = buffer_finish_text(&filled, expansion->arena);
    return ok && work_add(expansion, line, strlen(*text));
}

static bool combination_add(struct expansion *expansion, const struct kernel *kernel, size_t line)
{
    struct arena *arena = expansion->arena;
    const struct node *label = &kernel->members[LABEL];
    struct combination made = {line, kernel->members[SOURCE].text, axis_value(kernel->axes.items),
                               *label->text ? label->text : NULL};
    struct buffer choices = {0};
    made.uses_nvcc = kernel->uses_nvcc;
    made.optional = kernel->optional;
    LIST_EACH (option, &kernel->options)
        LIST_PUSH(arena, &made.options, *option);
    for (const struct axis *axis = kernel->axes.items + 1;
         axis < kernel->axes.items + kernel->axes.count; axis++) {
        const char *value = axis->values.items[axis->index];
        const char *option =
            arena_format(arena, "-D%s%s%s", axis->name, value ? "=" : "", value ? value : "");
        LIST_PUSH(arena, &made.options, option);
        expansion->work += strlen(option);
        if (axis->values.count > 1)
            buffer_append_text(&choices, arena_format(arena, " %s", option + strlen("-D")));
    }
    made.choices = buffer_finish_text(&choices, arena);
    LIST_EACH (name, &kernel->names) {
        LIST_PUSH(arena, &made.names, *name);
        if (!placeholders_fill(expansion, kernel, kernel->members[NAMES].line,
                               &made.names.items[made.names.count - 1]))
            return false;
    }
    if (made.label && !placeholders_fill(expansion, kernel, label->line, &made.label))
        return false;
    if (made.label && !label_check(made.label, expansion->error))
        return REFUSE(expansion, label->line, "%s", expansion->error->text);
    LIST_PUSH(arena, expansion->combinations, made);
    return work_add(expansion, line, made.options.count * sizeof(char *));
}

static bool kernel_expand(struct expansion *expansion, const struct node *node)
{
    struct kernel kernel = {0};
    for (enum key key = 0; key < KEY_COUNT; key++)
        kernel.members[key].text = "";
    if (!kernel_read(expansion, node, &kernel))
        return false;
    size_t count = 1;
    LIST_EACH (axis, &kernel.axes)
        count = count <= LIMIT_VARIANTS ? count * axis->values.count : count;
    if ((expansion->count += count) > LIMIT_VARIANTS)
        return REFUSE(expansion, node->line,
                      "the manifest is past the limit of %zu variants; split it", LIMIT_VARIANTS);

    for (size_t i = 0; i < count; i++) {
        for (size_t j = kernel.axes.count, rest = i; j-- > 0;
             rest /= kernel.axes.items[j].values.count)
            kernel.axes.items[j].index = rest % kernel.axes.items[j].values.count;
        if (!work_add(expansion, node->line, kernel.axes.count) ||
            (!is_excluded(expansion, &kernel) && !combination_add(expansion, &kernel, node->line)))
            return false;
    }
    return true;
}

static int labels_compare(const void *left, const void *right)
{
    const struct combination *a = *(const struct combination *const *)left;
    const struct combination *b = *(const struct combination *const *)right;
    int order = strcmp(a->label, b->label);
    order = order ? order : strcmp(a->arch, b->arch);
    return order ? order : (a > b) - (a < b);
}

static bool labels_check(struct expansion *expansion)
{
    struct LIST_OF(const struct combination *) labelled = {0};
    LIST_EACH (combination, expansion->combinations)
        if (combination->label)
            LIST_PUSH(expansion->arena, &labelled, combination);
    if (labelled.count)
        qsort(labelled.items, labelled.count, sizeof *labelled.items, labels_compare);
    for (size_t i = 1; i < labelled.count; i++) {
        const struct combination *a = labelled.items[i - 1];
        const struct combination *b = labelled.items[i];
        if (text_equal(a->label, b->label) && text_equal(a->arch, b->arch))
            return REFUSE(
                expansion, b->line,
                "the label '%s' for %s would name both %s%s and %s%s (line %zu); make them differ, "
                "as by putting a define in it: name-{TILE}",
                b->label, b->arch, b->source, b->choices, a->source, a->choices, a->line);
    }
    return true;
}

bool prewarm_file_read(struct arena *arena, const char *path, struct bytes content,
                       const struct texts *archs, struct combinations *combinations,
                       struct error *error)
{
    struct expansion expansion = {
        .arena = arena, .path = path, .archs = archs, .combinations = combinations, .error = error};
    struct node root;
    *combinations = (struct combinations){0};
    if (!yaml_read(arena, path, content, &root, error) ||
        (root.kind == NODE_MAP && !members_read(&expansion, &root, true, expansion.top)))
        return false;
    const struct node *kernels = &expansion.top[KERNELS];
    if (kernels->kind != NODE_LIST || !kernels->items.count)
        return REFUSE(&expansion, kernels->line ? kernels->line : root.line,
                      "a manifest needs 'kernels:', with a list under it of items such as '- "
                      "source: gemm.cu'");
    LIST_EACH (kernel, &kernels->items)
        if (!kernel_expand(&expansion, kernel))
            return false;
    return labels_check(&expansion);
}
