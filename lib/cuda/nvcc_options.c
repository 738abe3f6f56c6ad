#include "lib/cuda/nvcc_options.h"

#include "lib/cuda/nvrtc_options.h"

#include <unistd.h>

enum flag_role {
    FLAG_HOST = 1,
    FLAG_GENCODE,
    FLAG_CODE,
    FLAG_SYSTEM_INCLUDE,
    FLAG_RELAXED_CONSTEXPR,
    FLAG_EXTENDED_LAMBDA,
    FLAG_RESOURCE_USAGE,
    FLAG_WARNINGS_AS_ERRORS,
};

/* Rows with attached values come last, because -l would otherwise match a flag such as -link. */
static const struct option_row nvcc_flags[] = {
    {"generate-code", "gencode", VALUE_NEEDED, FLAG_GENCODE},
    {"expt-relaxed-constexpr", "expt-relaxed-constexpr", VALUE_NONE, FLAG_RELAXED_CONSTEXPR},
    {"extended-lambda", "extended-lambda", VALUE_NONE, FLAG_EXTENDED_LAMBDA},
    {"expt-extended-lambda", "expt-extended-lambda", VALUE_NONE, FLAG_EXTENDED_LAMBDA},
    {"resource-usage", "res-usage", VALUE_NONE, FLAG_RESOURCE_USAGE},
    {"allow-unsupported-compiler", "allow-unsupported-compiler", VALUE_NONE, FLAG_HOST},
    {"compile", "c", VALUE_NONE, FLAG_HOST},
    {"compiler-bindir", "ccbin", VALUE_NEEDED, FLAG_HOST},
    {"compiler-options", "Xcompiler", VALUE_NEEDED, FLAG_HOST},
    {"compress-mode", "compress-mode", VALUE_NEEDED, FLAG_HOST},
    {"cubin", "cubin", VALUE_NONE, FLAG_HOST},
    {"cudart", "cudart", VALUE_NEEDED, FLAG_HOST},
    {"debug", "g", VALUE_NONE, FLAG_HOST},
    {"default-stream", "default-stream", VALUE_NEEDED, FLAG_HOST},
    {"dependency-output", "MF", VALUE_NEEDED, FLAG_HOST},
    {"dependency-target-name", "MT", VALUE_NEEDED, FLAG_HOST},
    {"fatbin", "fatbin", VALUE_NONE, FLAG_HOST},
    {"fatbin-options", "Xfatbin", VALUE_NEEDED, FLAG_HOST},
    {"forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", VALUE_NONE, FLAG_HOST},
    {"forward-unknown-to-host-linker", "forward-unknown-to-host-linker", VALUE_NONE, FLAG_HOST},
    {"generate-dependencies-with-compile", "MD", VALUE_NONE, FLAG_HOST},
    {"generate-nonsystem-dependencies-with-compile", "MMD", VALUE_NONE, FLAG_HOST},
    {"gpu-code", "code", VALUE_NEEDED, FLAG_CODE},
    {"linker-options", "Xlinker", VALUE_NEEDED, FLAG_HOST},
    {"output-file", "o", VALUE_NEEDED, FLAG_HOST},
    {"profile", "pg", VALUE_NONE, FLAG_HOST},
    {"ptx", "ptx", VALUE_NONE, FLAG_HOST},
    {"shared", "shared", VALUE_NONE, FLAG_HOST},
    {"Werror", "Werror", VALUE_NEEDED, FLAG_WARNINGS_AS_ERRORS},
    {"Wno-deprecated-declarations", "Wno-deprecated-declarations", VALUE_NONE, FLAG_HOST},
    {"Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", VALUE_NONE, FLAG_HOST},
    {"Wall", "Wall", VALUE_NONE, FLAG_HOST},
    {"Wextra", "Wextra", VALUE_NONE, FLAG_HOST},
    {"Wreorder", "Wreorder", VALUE_NONE, FLAG_HOST},
    {"fPIC", "fPIC", VALUE_NONE, FLAG_HOST},
    {"m64", "m64", VALUE_NONE, FLAG_HOST},
    {"machine", "m", VALUE_NEEDED, FLAG_HOST},
    {"x", "x", VALUE_NEEDED, FLAG_HOST},
    {"threads", "t", VALUE_NEEDED, FLAG_HOST},
    {"system-include", "isystem", VALUE_ATTACHED, FLAG_SYSTEM_INCLUDE},
    {"optimize", "O", VALUE_ATTACHED, FLAG_HOST},
    {"library-path", "L", VALUE_ATTACHED, FLAG_HOST},
    {"library", "l", VALUE_ATTACHED, FLAG_HOST},
    {0},
};

/* Appends one option for each value, because nvcc accepts a list ("a,b") wherever NVRTC accepts a
 * single value. */
static void values_push(struct arena *arena, struct texts *options, const char *prefix,
                        const char *values, const char *separators)
{
    for (values += strspn(values, separators); *values; values += strspn(values, separators)) {
        int length = (int)strcspn(values, separators);
        LIST_PUSH(arena, options, arena_format(arena, "%s%.*s", prefix, length, values));
        values += length;
    }
}

/* Returns the length of the first macro definition in `text`. nvcc reads -DA=1,B=2 as two macros,
 * whereas NVRTC reads each of -DT=pair<a,b> and -DL=1,2 as one macro. A comma ends a definition
 * only where the user cannot have meant NVRTC's reading. */
static size_t definition_length(const char *text)
{
    bool has_value = false;
    int depth = 0;
    const char *c = text;
    for (; *c; c++) {
        /* A '<' that no '>' follows is a shift or a comparison. */
        depth += strchr("([{", *c) || (*c == '<' && strchr(c, '>'));
        depth -= depth > 0 && strchr(")]}>", *c);
        has_value |= *c == '=';
        if (*c == '"' && strchr(c + 1, '"'))
            c = strchr(c + 1, '"');
        if (*c != ',' || depth > 0)
            continue;
        const char *after = c + 1 + strspn(c + 1, WORD_CHARACTERS);
        if (!has_value || (after > c + 1 && after[0] == '=' && after[1] != '='))
            break;
    }
    return (size_t)(c - text);
}

static void definitions_push(struct arena *arena, struct texts *options, const char *flag,
                             const char *list)
{
    do {
        size_t length = definition_length(list);
        LIST_PUSH(arena, options, arena_format(arena, "-%s%.*s", flag, (int)length, list));
        list += length;
    } while (*list++);
}

static void folders_push(struct arena *arena, struct texts *options, const char *list)
{
    bool is_one_folder = !strchr(list, ',') || access(list, F_OK) == 0;
    values_push(arena, options, "-I", list, is_one_folder ? "" : ",");
}

static void nvrtc_option_push(struct arena *arena, struct translation *result,
                              struct option_use use)
{
    const struct option_row *row = use.row;
    if (row->role == OPTION_ARCH)
        LIST_PUSH(arena, &result->archs, use.value);
    else if (row->role == OPTION_PTXAS)
        values_push(arena, &result->options, "--ptxas-options=", use.value, ", \t");
    else if (row->role == OPTION_INCLUDE)
        folders_push(arena, &result->options, use.value);
    else if (row->value == VALUE_ATTACHED)
        definitions_push(arena, &result->options, row->short_name, use.value);
    else if (row->role == OPTION_FRONT_END)
        LIST_PUSH(arena, &result->options, arena_format(arena, "-Xcudafe=%s", use.value));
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

static void nvcc_flag_push(struct arena *arena, struct translation *result, struct texts *system,
                           const struct texts *arguments, struct option_use use)
{
    switch (use.role) {
    case FLAG_GENCODE:
        LIST_PUSH(arena, &result->archs, gencode_arch(arena, use.value));
        break;
    case FLAG_CODE:
        result->code = gencode_arch(arena, use.value);
        break;
    case FLAG_SYSTEM_INCLUDE:
        folders_push(arena, system, use.value);
        break;
    case FLAG_RELAXED_CONSTEXPR:
        LIST_PUSH(arena, &result->options, "--device-as-default-execution-space");
        break;
    case FLAG_EXTENDED_LAMBDA:
        LIST_PUSH(arena, &result->options, "-Xcudafe=--extended-lambda");
        break;
    case FLAG_RESOURCE_USAGE:
        LIST_PUSH(arena, &result->options, "--ptxas-options=-v");
        break;
    case FLAG_WARNINGS_AS_ERRORS:
        if (strstr(use.value, "all-warnings")) {
            LIST_PUSH(arena, &result->options, "-Xcudafe=--promote_warnings");
            LIST_PUSH(arena, &result->options, "--ptxas-options=--warning-as-error");
            break;
        }
        __attribute__((fallthrough));
    default:
        option_copy(arena, arguments, use, &result->dropped);
    }
}

static bool is_complete(struct option_use use)
{
    return use.row && (use.value || use.row->value == VALUE_NONE);
}

struct translation nvcc_translate(struct arena *arena, const struct texts *arguments)
{
    struct translation result = {0};
    struct texts system = {0};
    for (size_t i = 0; i < arguments->count;) {
        struct option_use use = option_read(arguments, i);
        if (is_complete(use))
            nvrtc_option_push(arena, &result, use);
        else if (is_complete(use = option_match(nvcc_flags, arguments, i)))
            nvcc_flag_push(arena, &result, &system, arguments, use);
        else if (*arguments->items[i])
            LIST_PUSH(arena, &result.options, arguments->items[i]);
        i += use.count;
    }
    if (result.code) { /* With -code, -arch names only the intermediate PTX. */
        result.archs.count = 0;
        LIST_PUSH(arena, &result.archs, result.code);
    }
    LIST_EACH (option, &system)
        LIST_PUSH(arena, &result.options, *option);
    return result;
}
