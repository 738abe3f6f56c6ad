#include "cli/arguments.h"

#include "lib/config/adapters.h"
#include "lib/cuda/option_table.h"
#include "lib/cuda/tool_call.h"

static const struct {
    const char *long_name, *short_name;
    const char *value; /* The value's name in the help, or NULL for a switch. */
    const char *help;
} flags[FLAG_COUNT] = {
    [FLAG_ARCH] = {"arch", "a", "ARCH", "sm_90, 90, 9.0, sm_90a, compute_90 or native"},
    [FLAG_INCLUDE] = {"include-path", "I", "DIR", "look for headers in DIR"},
    [FLAG_DEFINE] = {"define", "D", "NAME[=V]", "define a macro"},
    [FLAG_KERNEL] = {"kernel", "k", "NAME", "a kernel's name, such as 'reduce<float>'"},
    [FLAG_LABEL] = {"label", NULL, "L", "an entry's label, by which @L names it"},
    [FLAG_LTO] = {"lto", NULL, NULL, "optimise across the inputs"},
    [FLAG_CACHED_ONLY] = {"cached-only", NULL, NULL,
                          "compile nothing, and treat a miss as an error"},
    [FLAG_RAW] = {"raw", NULL, NULL, "give NVRTC exactly this: add no headers, translate no flags"},
    [FLAG_COMPILER] = {"compiler", NULL, "NAME",
                       "nvrtc (the default), or nvcc for files with host code"},
    [FLAG_EMIT] = {"emit", NULL, "KIND", "what to write; by default, as OUT's extension says"},
    [FLAG_OUTPUT] = {"output", "o", "OUT",
                     "write to OUT, which may hold {name}, {arch} and {label}"},
    [FLAG_NAME] = {"name", NULL, "GLOB", "only entries whose name matches"},
    [FLAG_SORT] = {"sort", NULL, "ORDER",
                   "used (the default), created, name, arch, bytes, hits or a resource"},
    [FLAG_REVERSE] = {"reverse", "r", NULL, "reverse the order"},
    [FLAG_LIMIT] = {"limit", "n", "N", "at most N entries"},
    [FLAG_RESOURCES] = {"resources", NULL, NULL, "show registers, stack, spills and shared memory"},
    [FLAG_ALL] = {"all", NULL, NULL, "take in what is otherwise left out"},
    [FLAG_TAG] = {"tag", NULL, "NAME", "the tag that exec puts on the entries that a run uses"},
    [FLAG_RELOCATABLE] = {"relocatable", NULL, NULL,
                          "hit even where the include folders or Triton's files have moved"},
    [FLAG_SKIP] = {"skip", NULL, "TOOLS", "leave these alone: any of " SKIP_NAMES},
    [FLAG_SUMMARY] = {"summary", NULL, NULL, "end with the hits and misses of each layer"},
    [FLAG_ENV] = {"env", NULL, NULL, "run nothing, and print the variables that would be set"},
    [FLAG_JOBS] = {"jobs", "j", "N", "at most N at once; by default, every worker is filled"},
    [FLAG_SHARD] = {"shard", NULL, "I/N", "do only part I of N, counted from 0"},
    [FLAG_DRY_RUN] = {"dry-run", NULL, NULL, "change nothing, and say what would be done"},
    [FLAG_FROM_CACHE] = {"from-cache", NULL, NULL, "rebuild the stored entries for ARCH"},
    [FLAG_STRIP] = {"strip", NULL, "PARTS", "leave out of the bundle any of source,ptx,logs"},
    [FLAG_REPLACE] = {"replace", NULL, NULL, "go ahead, although that gives up labels or entries"},
    [FLAG_DEPFILE] = {"depfile", NULL, "FILE", "write the files that OUT is made of, for make"},
    [FLAG_REPAIR] = {"repair", NULL, NULL, "drop what is damaged, and salvage the rest"},
    [FLAG_MAX_SIZE] = {"max-size", NULL, "SIZE", "evict down to a size such as 500M"},
    [FLAG_MAX_AGE] = {"max-age", NULL, "TIME", "evict what has been unused for a time such as 30d"},
    [FLAG_PROMETHEUS] = {"prometheus", NULL, NULL, "print metrics in Prometheus's text format"},
    [FLAG_ZERO] = {"zero", NULL, NULL, "start the counts again"},
    [FLAG_SHARED] = {"shared", NULL, NULL, "work on the entries that are served to all users"},
    [FLAG_SET] = {"set", NULL, "KEY=VALUE", "override a setting"},
    [FLAG_JSON] = {"json", NULL, NULL, "print one JSON object a line"},
    [FLAG_HELP] = {"help", "h", NULL, "print this"},
};

static const struct option_row *rows_make(struct arena *arena, uint64_t accepted)
{
    struct option_row *rows = arena_new(arena, FLAG_COUNT + 1, sizeof *rows);
    size_t count = 0;
    /* Users type nvcc's -arch out of habit. Without this row, it would be read as "-a rch". */
    if (accepted & TAKES(ARCH))
        rows[count++] = (struct option_row){"gpu-architecture", "arch", VALUE_NEEDED, FLAG_ARCH};
    for (int flag = 1; flag < FLAG_COUNT; flag++) {
        if (!(accepted >> flag & 1) || !flags[flag].long_name)
            continue;
        const char *short_name = flags[flag].short_name;
        enum option_value value = !flags[flag].value ? VALUE_NONE
                                  : short_name       ? VALUE_ATTACHED
                                                     : VALUE_NEEDED;
        rows[count++] = (struct option_row){
            flags[flag].long_name, short_name ? short_name : flags[flag].long_name, value, flag};
    }
    return rows;
}

static void value_add(struct arena *arena, struct arguments *arguments, int flag, const char *value)
{
    if (flag == FLAG_INCLUDE || flag == FLAG_DEFINE)
        LIST_PUSH(arena, &arguments->compiler,
                  arena_format(arena, "-%s%s", flags[flag].short_name, value));
    for (const char *comma;
         (flag == FLAG_ARCH || flag == FLAG_STRIP) && (comma = strchr(value, ','));
         value = comma + 1)
        LIST_PUSH(arena, &arguments->values[flag],
                  arena_format(arena, "%.*s", (int)(comma - value), value));
    LIST_PUSH(arena, &arguments->values[flag], value);
}

bool arguments_parse(struct arena *arena, const struct texts *words, uint64_t accepted,
                     struct arguments *arguments, const char **problem)
{
    const struct option_row *rows = rows_make(arena, accepted);
    bool passes = accepted & TAKES(COMPILER_OPTIONS);
    size_t i = 0;
    while (i < words->count && !text_equal(words->items[i], "--")) {
        const char *word = words->items[i];
        struct option_use use = option_match(rows, words, i);
        i += use.count;
        if (word[0] != '-' || !word[1]) {
            LIST_PUSH(arena, &arguments->operands, word);
            bool is_tool =
                (accepted & TAKES(TOOL)) && arguments->operands.count == 1 && tool_of_path(word);
            for (; (is_tool || (accepted & TAKES(PROGRAM))) && i < words->count; i++)
                LIST_PUSH(arena, &arguments->operands, words->items[i]);
        } else if (!use.row) {
            *problem = arena_format(arena, "unknown option %s%s", word,
                                    passes ? "; the compiler's own options go after --" : "");
            return false;
        } else if (use.row->value != VALUE_NONE && text_is_empty(use.value)) {
            *problem = arena_format(arena, "%s needs a value", word);
            return false;
        } else {
            value_add(arena, arguments, use.role, use.value ? use.value : "");
        }
    }
    while (++i < words->count)
        LIST_PUSH(arena, passes ? &arguments->compiler : &arguments->operands, words->items[i]);
    return true;
}

void arguments_describe(FILE *stream, uint64_t accepted)
{
    for (int flag = 1; flag < FLAG_COUNT; flag++) {
        if (!(accepted >> flag & 1) || !flags[flag].long_name)
            continue;
        const char *short_name = flags[flag].short_name;
        char spelled[64];
        snprintf(spelled, sizeof spelled, "%s%s%s --%s %s", short_name ? "-" : " ",
                 short_name ? short_name : " ", short_name ? "," : " ", flags[flag].long_name,
                 flags[flag].value ? flags[flag].value : "");
        fprintf(stream, "  %-24s %s\n", spelled, flags[flag].help);
    }
}

const char *flag_name(enum flag flag)
{
    return flags[flag].long_name;
}
