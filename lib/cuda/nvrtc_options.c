#include "lib/cuda/nvrtc_options.h"

#include "lib/cuda/tool_options.h"

#include <ctype.h>
#include <stdio.h>

static const struct option_row nvrtc_options[] = {
    {"gpu-architecture", "arch", VALUE_NEEDED, OPTION_ARCH},
    {"include-path", "I", VALUE_ATTACHED, OPTION_INCLUDE},
    {"pre-include", "include", VALUE_NEEDED, OPTION_PRE_INCLUDE},
    {"device-debug", "G", VALUE_NONE, OPTION_DEBUG},
    {"generate-line-info", "lineinfo", VALUE_NONE, OPTION_DEBUG},
    {"dlink-time-opt", "dlto", VALUE_NONE, OPTION_LTO},
    {"ptxas-options", "Xptxas", VALUE_NEEDED, OPTION_PTXAS},
    {"Xcudafe", "Xcudafe", VALUE_NEEDED, OPTION_FRONT_END},
    {"define-macro", "D", VALUE_ATTACHED, OPTION_PLAIN},
    {"undefine-macro", "U", VALUE_ATTACHED, OPTION_PLAIN},
    {"brief-diagnostics", "brief-diag", VALUE_NEEDED, OPTION_PLAIN},
    {"builtin-initializer-list", "builtin-initializer-list", VALUE_NEEDED, OPTION_PLAIN},
    {"builtin-move-forward", "builtin-move-forward", VALUE_NEEDED, OPTION_PLAIN},
    {"device-as-default-execution-space", "default-device", VALUE_NONE, OPTION_PLAIN},
    {"device-c", "dc", VALUE_NONE, OPTION_PLAIN},
    {"device-float128", "device-float128", VALUE_NONE, OPTION_PLAIN},
    {"device-int128", "device-int128", VALUE_NONE, OPTION_PLAIN},
    {"device-stack-protector", "device-stack-protector", VALUE_NEEDED, OPTION_PLAIN},
    {"device-w", "dw", VALUE_NONE, OPTION_PLAIN},
    {"diag-error", "diag-error", VALUE_NEEDED, OPTION_PLAIN},
    {"diag-suppress", "diag-suppress", VALUE_NEEDED, OPTION_PLAIN},
    {"diag-warn", "diag-warn", VALUE_NEEDED, OPTION_PLAIN},
    {"disable-warnings", "w", VALUE_NONE, OPTION_PLAIN},
    {"display-error-number", "err-no", VALUE_NONE, OPTION_PLAIN},
    {"dopt", "dopt", VALUE_NEEDED, OPTION_PLAIN},
    {"extensible-whole-program", "ewp", VALUE_NONE, OPTION_PLAIN},
    {"extra-device-vectorization", "extra-device-vectorization", VALUE_NONE, OPTION_PLAIN},
    {"fdevice-syntax-only", "fdevice-syntax-only", VALUE_NONE, OPTION_PLAIN},
    {"fmad", "fmad", VALUE_NEEDED, OPTION_PLAIN},
    {"frandom-seed", "frandom-seed", VALUE_NEEDED, OPTION_PLAIN},
    {"ftz", "ftz", VALUE_NEEDED, OPTION_PLAIN},
    {"gen-opt-lto", "gen-opt-lto", VALUE_NONE, OPTION_PLAIN},
    {"jump-table-density", "jtd", VALUE_NEEDED, OPTION_PLAIN},
    {"maxrregcount", "maxrregcount", VALUE_NEEDED, OPTION_PLAIN},
    {"minimal", "minimal", VALUE_NONE, OPTION_PLAIN},
    {"modify-stack-limit", "modify-stack-limit", VALUE_NEEDED, OPTION_PLAIN},
    {"no-cache", "no-cache", VALUE_NONE, OPTION_PLAIN},
    {"no-display-error-number", "no-err-no", VALUE_NONE, OPTION_PLAIN},
    {"no-source-include", "no-source-include", VALUE_NONE, OPTION_PLAIN},
    {"Ofast-compile", "Ofc", VALUE_NEEDED, OPTION_PLAIN},
    {"optimization-info", "opt-info", VALUE_NEEDED, OPTION_PLAIN},
    {"prec-div", "prec-div", VALUE_NEEDED, OPTION_PLAIN},
    {"prec-sqrt", "prec-sqrt", VALUE_NEEDED, OPTION_PLAIN},
    {"relocatable-device-code", "rdc", VALUE_NEEDED, OPTION_PLAIN},
    {"restrict", "restrict", VALUE_NONE, OPTION_PLAIN},
    {"split-compile", "split-compile", VALUE_NEEDED, OPTION_PLAIN},
    {"std", "std", VALUE_NEEDED, OPTION_PLAIN},
    {"use_fast_math", "use_fast_math", VALUE_NONE, OPTION_PLAIN},
    {"version-ident", "dQ", VALUE_NEEDED, OPTION_PLAIN},
    {"warning-as-error", "Werror", VALUE_NEEDED, OPTION_PLAIN},
    {"Wno-deprecated-declarations", "Wno-deprecated-declarations", VALUE_NONE, OPTION_PLAIN},
    {"Wreorder", "Wreorder", VALUE_NONE, OPTION_PLAIN},
    {0},
};

/* These options may be passed on to the front end. Only sys_include names a path, and the headers
 * under that path are tracked like any other headers. */
static const struct option_row front_end_options[] = {
    {"diag_error", "diag_error", VALUE_NEEDED, ROLE_PLAIN},
    {"diag_remark", "diag_remark", VALUE_NEEDED, ROLE_PLAIN},
    {"diag_suppress", "diag_suppress", VALUE_NEEDED, ROLE_PLAIN},
    {"diag_warning", "diag_warning", VALUE_NEEDED, ROLE_PLAIN},
    {"display_error_number", "display_error_number", VALUE_NONE, ROLE_PLAIN},
    {"extended-lambda", "extended-lambda", VALUE_NONE, ROLE_PLAIN},
    {"pending_instantiations", "pending_instantiations", VALUE_NEEDED, ROLE_PLAIN},
    {"promote_warnings", "promote_warnings", VALUE_NONE, ROLE_PLAIN},
    {"sys_include", "sys_include", VALUE_NEEDED, ROLE_PLAIN},
    {0},
};

/* Returns true if every option in a list for ptxas or the front end is plain in its `table`. A word
 * with no dash must be a number, or the value of the option before it. */
static bool words_are_plain(const char *words, const struct option_row *table)
{
    static const char separators[] = " \t\r\n,";
    bool awaits_value = false;
    for (words += strspn(words, separators); *words; words += strspn(words, separators)) {
        char word[64]; /* Only the name matters, and every name is shorter than this. */
        const char *only = word;
        size_t length = strcspn(words, separators);
        snprintf(word, sizeof word, "%.*s", (int)length, words);
        struct option_use use = option_match(table, &(struct texts){&only, 1, 0}, 0);
        if (*word == '-' ? use.role != ROLE_PLAIN : !awaits_value && !isdigit((unsigned char)*word))
            return false;
        awaits_value = option_lacks_value(use);
        words += length;
    }
    return true;
}

struct option_use option_read(const struct texts *arguments, size_t index)
{
    struct option_use use = option_match(nvrtc_options, arguments, index);
    if (!use.row || use.row->value == VALUE_NONE)
        return use;
    if (!use.value ||
        (use.role == OPTION_PTXAS && !words_are_plain(use.value, ptxas_option_table)) ||
        (use.role == OPTION_FRONT_END && !words_are_plain(use.value, front_end_options)))
        use.role = OPTION_UNKNOWN;
    return use;
}

const char *options_find(const struct texts *arguments, enum option_role role)
{
    for (size_t i = 0; i < arguments->count;) {
        struct option_use use = option_read(arguments, i);
        if (use.role == (int)role)
            return arguments->items[i];
        i += use.count;
    }
    return NULL;
}
