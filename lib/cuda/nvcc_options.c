#include "lib/cuda/nvcc_options.h"

#include "lib/base/buffer.h"
#include "lib/base/path.h"
#include "lib/cuda/nvrtc_options.h"
#include "lib/cuda/option_lists.h"
#include "lib/cuda/options_file.h"
#include "lib/cuda/tool_options.h"

#include <fnmatch.h>
#include <stdlib.h>

#define MAX_EXPANDED_OPTIONS 8192

/* What becomes of an nvcc flag, given as its long name, "=" and its value. The first row whose
 * pattern matches applies. A flag with no option is harmless. A flag with no row is refused. */
static const struct flag_rule {
    const char *pattern;
    const char *option; /* Takes the flag's place. */
    const char *first;  /* Goes before the user's options. */
} rules[] = {
    {"expt-relaxed-constexpr=", "--device-as-default-execution-space",
     "-D__CUDACC_RELAXED_CONSTEXPR__"},
    {"*extended-lambda=", "-Xcudafe=--extended-lambda", "-D__CUDACC_EXTENDED_LAMBDA__"},
    {"resource-usage=", "--ptxas-options=-v"},
    {"default-stream=per-thread", .first = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"},
    /* Every NVRTC knows these diagnostics by number, but only the newer ones by name. */
    {"Wreorder=", .first = "--diag-warn=1719"},
    {"Wno-deprecated-declarations=", .first = "--diag-suppress=1215,1444"},
    {"Werror=reorder", .first = "--diag-error=1719"},
    {"Werror=deprecated-declarations", .first = "--diag-error=1215,1444"},

    {"W*"}, /* The other warnings are about host code, or are errors under NVRTC anyway. */
    {"allow-unsupported-compiler="},
    {"compile="},
    {"compress-mode=*"},
    {"cubin="},
    {"cudadevrt=*"},
    {"cudart=*"},
    {"debug="},
    {"default-stream=*"},
    {"dependency-*"},
    {"device-entity-has-hidden-visibility=*"},
    {"fatbin*"},
    {"forward-unknown-*"},
    {"ftemplate-backtrace-limit=*"},
    {"generate-*dependenc*"},
    {"jobserver="},
    {"library*"},
    {"linker-options=*"},
    {"m64="},
    {"machine=64"},
    {"no-align-double="},
    {"no-compress="},
    {"no-host-device-*"},
    {"nvlink-options=*"},
    {"objdir-as-tempdir="},
    {"output-*"},
    {"profile="},
    {"ptx="},
    {"shared="},
    {"source-in-ptx="},
    {"static-global-template-stub=*"},
    {"threads=*"},
    {"x=cu"},
};

/* The host compiler preprocesses device code for nvcc, so these options of its own reach it. */
static const struct option_row preprocessor_options[] = {
    {"define-macro", "D", VALUE_ATTACHED},      {"undefine-macro", "U", VALUE_ATTACHED},
    {"include-path", "I", VALUE_ATTACHED},      {"system-include", "isystem", VALUE_ATTACHED},
    {"pre-include", "include", VALUE_ATTACHED}, {0},
};

static const char *const harmless_host_options[] = {
    "-W[!p]*",  "-Wp[!,]*",          "-w",        "-pedantic*",      "-g*",
    "-pipe",    "-fvisibility*",     "-m64",      "-fdiagnostics-*", "-fPI[CE]",
    "-fpi[ce]", "-f*-frame-pointer", "-rdynamic",
};

struct translator {
    struct arena *arena;
    struct translation *result;
    bool forwards; /* nvcc would give the options that it does not know to the host compiler. */
    /* These options go before and after the others, which is the order in which nvcc uses them. */
    struct texts first, host_system, system;
    const char *code;       /* The value of -code, or NULL. */
    const char *host_level; /* What follows the last -O in -Xcompiler. */
    bool optimizes;         /* nvcc's own -O is not 0, so it overrides `host_level`. */
    unsigned file_count;
};

static const struct flag_rule *rule_apply(struct translator *translator, const char *name,
                                          const char *value)
{
    const char *flag = arena_format(translator->arena, "%s=%s", name, value ? value : "");
    for (const struct flag_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (fnmatch(rule->pattern, flag, 0) != 0)
            continue;
        if (rule->option)
            LIST_PUSH(translator->arena, &translator->result->options, rule->option);
        if (rule->first && !texts_contain(&translator->first, rule->first))
            LIST_PUSH(translator->arena, &translator->first, rule->first);
        return rule;
    }
    return NULL;
}

static void harmless_note(struct translator *translator, const char *word)
{
    LIST_PUSH(translator->arena, &translator->result->harmless, word);
    LIST_PUSH(translator->arena, &translator->result->harmless_to_link, word);
}

static void host_option_push(struct translator *translator, const char *word)
{
    bool harmless = false;
    for (size_t i = 0; i < COUNT_OF(harmless_host_options); i++)
        harmless |= fnmatch(harmless_host_options[i], word, 0) == 0;
    if (text_after(word, "-O"))
        translator->host_level = text_after(word, "-O");
    else if (text_equal(word, "-pthread"))
        LIST_PUSH(translator->arena, &translator->first, "-D_REENTRANT");
    else if (harmless)
        harmless_note(translator, word);
    else
        LIST_PUSH(translator->arena, &translator->result->uncertain, word);
}

static void optimization_macros_add(struct translator *translator)
{
    const char *level = translator->optimizes ? "2" : translator->host_level;
    if (!text_equal(level, "0"))
        LIST_PUSH(translator->arena, &translator->first, "-D__OPTIMIZE__");
    if (text_equal(level, "s") || text_equal(level, "z"))
        LIST_PUSH(translator->arena, &translator->first, "-D__OPTIMIZE_SIZE__");
    if (text_equal(level, "fast")) /* This defines the macros of -ffast-math too. */
        LIST_PUSH(translator->arena, &translator->result->uncertain, "-Ofast");
}

static void host_options_push(struct translator *translator, const char *list)
{
    struct arena *arena = translator->arena;
    struct texts words = host_words_split(arena, list);
    for (size_t i = 0; i < words.count;) {
        struct option_use use = option_match(preprocessor_options, &words, i);
        const char *name = use.value ? use.row->short_name : NULL;
        if (!name)
            host_option_push(translator, words.items[i]);
        else if (text_equal(name, "isystem"))
            LIST_PUSH(translator->arena, &translator->host_system,
                      arena_format(arena, "-I%s", use.value));
        else if (text_equal(name, "include"))
            LIST_PUSH(translator->arena, &translator->first,
                      arena_format(arena, "--pre-include=%s", use.value));
        else
            LIST_PUSH(translator->arena, &translator->first,
                      arena_format(arena, "-%s%s", name, use.value));
        i += use.count;
    }
}

static void nvrtc_option_push(struct translator *translator, struct option_use use)
{
    struct arena *arena = translator->arena;
    struct translation *result = translator->result;
    const struct option_row *row = use.row;
    if (row->role == OPTION_ARCH)
        LIST_PUSH(arena, &result->archs.first, use.value);
    else if (row->role == OPTION_PTXAS)
        ptxas_options_push(arena, &result->options, use.value);
    else if (row->role == OPTION_INCLUDE)
        paths_push(arena, &result->options, "-I", use.value);
    else if (row->role == OPTION_PRE_INCLUDE)
        paths_push(arena, &result->options, "--pre-include=", use.value);
    else if (row->value == VALUE_ATTACHED)
        definitions_push(arena, &result->options, row->short_name, use.value, &result->unsplit);
    else if (row->role == OPTION_FRONT_END)
        front_end_options_push(arena, &result->options, use.value);
    else
        LIST_PUSH(arena, &result->options,
                  arena_format(arena, "--%s%s%s", row->long_name, use.value ? "=" : "",
                               use.value ? use.value : ""));
}

/* Picks the architecture from a value such as "arch=compute_90,code=[sm_90,compute_90]". Returns
 * the first sm_ name if there is one, and otherwise the first compute_ name. */
static const char *gencode_arch(struct arena *arena, const char *value)
{
    const char *name = strstr(value, "sm_");
    if (!name)
        name = strstr(value, "compute_");
    return name ? arena_format(arena, "%.*s", (int)strcspn(name, ",]\"' \\"), name) : value;
}

/* NVRTC has one architecture, whereas nvcc may preprocess for an older one than it assembles for.
 */
static void virtual_arch_note(struct translator *translator, const char *flag, const char *real)
{
    const char *name = strstr(flag, "compute_");
    const char *number = text_after(real, "sm_");
    if (!name || !number)
        return;
    name = arena_format(translator->arena, "%.*s", (int)strspn(name, WORD_CHARACTERS), name);
    if (!text_equal(text_after(name, "compute_"), number))
        LIST_PUSH(translator->arena, &translator->result->archs.indirect, {real, name});
}

/* Takes the architectures from the value of -code or -gencode. `virtuals` holds the values that
 * name the intermediate PTX. */
static void code_archs_push(struct translator *translator, const char *value, struct texts virtuals)
{
    struct arena *arena = translator->arena;
    struct named_archs *archs = &translator->result->archs;
    const char *first = gencode_arch(arena, value);
    LIST_PUSH(arena, &archs->first, first);
    struct texts names = text_split(arena, value, "=,[]\"' \\");
    LIST_EACH (name, &names) {
        const char *lto = text_after(*name, "lto_");
        const char *real = lto ? arena_format(arena, "sm_%s", lto) : *name;
        if (text_after(real, "sm_") && !text_equal(real, first))
            LIST_PUSH(arena, &archs->more, real);
        LIST_EACH (flag, &virtuals)
            virtual_arch_note(translator, *flag, real);
    }
}

static void warnings_promote(struct translator *translator, const char *list)
{
    struct arena *arena = translator->arena;
    struct translation *result = translator->result;
    struct texts kinds = text_split(arena, list, ",");
    LIST_EACH (kind, &kinds) {
        if (text_equal(*kind, "all-warnings")) {
            LIST_PUSH(arena, &result->options, "-Xcudafe=--promote_warnings");
            LIST_PUSH(arena, &result->options, "--ptxas-options=--warning-as-error");
            continue;
        }
        const struct flag_rule *rule = rule_apply(translator, "Werror", *kind);
        if (!rule || !rule->first)
            harmless_note(translator, arena_format(arena, "-Werror=%s", *kind));
    }
}

/* Returns false if the flag is not for a link. */
static bool link_flag_note(struct translator *translator, struct option_use use)
{
    struct translation *result = translator->result;
    const char *name = use.row->long_name;
    struct texts *list = text_equal(name, "library")          ? &result->libraries
                         : text_equal(name, "library-path")   ? &result->library_folders
                         : text_equal(name, "nvlink-options") ? &result->for_nvlink
                                                              : NULL;
    if (!list)
        return false;
    struct texts values = text_split(translator->arena, use.value, ",");
    LIST_EACH (value, &values)
        LIST_PUSH(translator->arena, list, *value);
    return true;
}

static void nvcc_flag_push(struct translator *translator, const struct texts *arguments,
                           struct option_use use)
{
    struct arena *arena = translator->arena;
    struct translation *result = translator->result;
    const char *name = use.row->long_name;
    if (text_equal(name, "generate-code")) {
        code_archs_push(translator, use.value, (struct texts){&use.value, 1, 0});
    } else if (text_equal(name, "gpu-code")) {
        translator->code = use.value;
    } else if (text_equal(name, "system-include")) {
        paths_push(arena, &translator->system, "-I", use.value);
    } else if (text_equal(name, "compiler-options")) {
        host_options_push(translator, use.value);
    } else if (text_equal(name, "optimize")) {
        translator->optimizes = !text_equal(use.value, "0");
    } else if (text_equal(name, "ftemplate-depth")) {
        LIST_PUSH(arena, &result->options,
                  arena_format(arena, "-Xcudafe=--pending_instantiations=%s", use.value));
    } else {
        const struct flag_rule *rule = rule_apply(translator, name, use.value);
        bool is_dropped = !rule || (!rule->option && !rule->first);
        if (is_dropped)
            option_copy(arena, arguments, use, rule ? &result->harmless : &result->uncertain);
        if (is_dropped && rule && !link_flag_note(translator, use))
            option_copy(arena, arguments, use, &result->harmless_to_link);
        translator->forwards |= use.role == ROLE_FORWARD;
    }
}

static bool words_translate(struct translator *translator, const struct texts *words,
                            unsigned depth, struct error *error);

static bool options_files_translate(struct translator *translator, const char *list, unsigned depth,
                                    struct error *error)
{
    struct texts paths = text_split(translator->arena, list, ",");
    LIST_EACH (path, &paths) {
        struct texts words;
        if (depth == MAX_NESTED_OPTIONS_FILES || ++translator->file_count > MAX_OPTIONS_FILES)
            return FAIL(error, STATUS_LIMIT,
                        "the options file %s is past the limit of %d files, nested %d deep", *path,
                        MAX_OPTIONS_FILES, MAX_NESTED_OPTIONS_FILES);
        LIST_PUSH(translator->arena, &translator->result->files, *path);
        if (!options_file_read(translator->arena, *path, &words, error) ||
            !words_translate(translator, &words, depth + 1, error))
            return false;
    }
    return true;
}

/* A flag for another kind of output is left for NVRTC, which has a few and refuses the rest. */
static bool is_translated(struct option_use use)
{
    return use.row && !option_lacks_value(use) && use.role != ROLE_OTHER_MODE &&
           use.role != ROLE_UNCACHED && use.role != ROLE_OPTIX_IR && use.role != ROLE_LINKED_OBJECT;
}

/* Only the newer NVRTCs have these options, so they are translated like nvcc's. */
static bool is_about_warnings(const struct option_row *row)
{
    return row->short_name[0] == 'W';
}

/* Returns true if a word that is not in nvcc's table looks like an option of the host compiler. */
static bool option_is_for_host_compiler(const char *word)
{
    return text_equal(word, "-pthread") || text_equal(word, "-pipe") ||
           text_equal(word, "-pedantic") ||
           (word[0] == '-' && word[1] && strchr("fWmg", word[1]) && word[2]);
}

static bool is_forwarded(const struct translator *translator, const char *word)
{
    return text_equal(word, "-Wall") || text_equal(word, "-Wextra") || text_equal(word, "-fPIC") ||
           (translator->forwards && option_is_for_host_compiler(word));
}

static bool words_translate(struct translator *translator, const struct texts *words,
                            unsigned depth, struct error *error)
{
    const struct translation *result = translator->result;
    for (size_t i = 0; i < words->count;) {
        const char *word = words->items[i];
        struct option_use use = option_read(words, i);
        if (use.row && !option_lacks_value(use)) {
            if (!is_about_warnings(use.row))
                nvrtc_option_push(translator, use);
            else if (use.value)
                warnings_promote(translator, use.value);
            else
                rule_apply(translator, use.row->long_name, NULL);
        } else if (is_translated(use = option_match(nvcc_option_table, words, i))) {
            if (use.role != ROLE_OPTIONS_FILE)
                nvcc_flag_push(translator, words, use);
            else if (!options_files_translate(translator, use.value, depth, error))
                return false;
        } else if (is_forwarded(translator, word)) {
            host_option_push(translator, word);
        } else if (*word) {
            option_copy(translator->arena, words, use, &translator->result->options);
        }
        i += use.count;
        if (result->options.count + result->archs.first.count + result->uncertain.count +
                translator->first.count + translator->host_system.count + translator->system.count >
            MAX_EXPANDED_OPTIONS)
            return FAIL(error, STATUS_LIMIT,
                        "with their lists and files, the options are past the limit of %d",
                        MAX_EXPANDED_OPTIONS);
    }
    return true;
}

/* The host compiler ignores an -I that names one of its system folders. */
static void options_order(struct translator *translator)
{
    struct arena *arena = translator->arena;
    struct texts *options = &translator->result->options;
    struct texts *system = &translator->host_system;
    struct texts ordered = {0};
    LIST_EACH (option, &translator->system)
        LIST_PUSH(arena, system, *option);
    LIST_EACH (option, options)
        LIST_PUSH(arena, &translator->first, *option);
    LIST_EACH (option, &translator->first)
        if (!texts_contain(system, *option))
            LIST_PUSH(arena, &ordered, *option);
    LIST_EACH (option, system)
        LIST_PUSH(arena, &ordered, *option);
    *options = ordered;
}

bool nvcc_translate(struct arena *arena, const struct texts *arguments, struct translation *result,
                    struct error *error)
{
    *result = (struct translation){0};
    struct translator translator = {arena, result, .host_level = "0"};
    if (!words_translate(&translator, arguments, 0, error))
        return false;
    if (translator.code) { /* With -code, -arch names only the intermediate PTX. */
        struct texts virtuals = result->archs.first;
        result->archs = (struct named_archs){0};
        code_archs_push(&translator, translator.code, virtuals);
    }
    optimization_macros_add(&translator);
    options_order(&translator);
    return true;
}

struct named_archs nvcc_archs(struct arena *arena, const struct texts *arguments)
{
    struct translation translation;
    struct error ignored; /* The request's plan, or nvcc itself, reports the error. */
    nvcc_translate(arena, arguments, &translation, &ignored);
    return translation.archs;
}

static void flags_append(struct buffer *notes, const char *before, const struct texts *flags,
                         const char *after)
{
    buffer_append_text(notes, flags->count ? before : "");
    LIST_EACH (flag, flags) {
        buffer_append_text(notes, " ");
        buffer_append_text(notes, *flag);
    }
    buffer_append_text(notes, flags->count ? after : "");
}

const char *named_archs_indirect(const struct named_archs *archs, const char *arch)
{
    LIST_EACH (pair, &archs->indirect)
        if (text_equal(pair->name, arch))
            return pair->value;
    return NULL;
}

bool translation_check(struct arena *arena, const struct translation *translation, const char *arch,
                       struct error *error)
{
    const char *indirect = named_archs_indirect(&translation->archs, arch);
    if (indirect)
        return FAIL(error, STATUS_INVALID,
                    "NVRTC cannot make %s code from %s, whose __CUDA_ARCH__ differs: name only %s, "
                    "or use --compiler nvcc",
                    arch, indirect, arch);
    if (!translation->uncertain.count)
        return true;
    struct buffer flags = {0};
    flags_append(&flags, "", &translation->uncertain, "");
    return FAIL(error, STATUS_INVALID,
                "NVRTC has no equivalent of these flags, which may change the code:%.500s; leave "
                "them out, or use --compiler nvcc",
                buffer_finish_text(&flags, arena));
}

const char *translation_notes(struct arena *arena, const struct translation *translation)
{
    if (!translation->harmless.count && !translation->unsplit.count)
        return "";

    struct buffer notes = {0};
    flags_append(&notes, "note: dropped these flags, which do not affect device code:",
                 &translation->harmless, "\n");
    flags_append(&notes, "warning: kept these definitions whole, which nvcc splits at the comma:",
                 &translation->unsplit, "; write \\, for a comma, or give each macro its own -D\n");
    return buffer_finish_text(&notes, arena);
}
