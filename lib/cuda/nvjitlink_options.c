#include "lib/cuda/nvjitlink_options.h"

#include "lib/base/arena.h"

/* Each row matches the start of an option. LTO IR does not record its floating-point options, so
 * the `for_lto` rows pass those options to the linker again. A row with no `linker` spelling only
 * keeps the option in the request. */
static const struct {
    const char *nvrtc, *linker;
    bool for_lto;
} spellings[] = {
    {"--ptxas-options=", "-Xptxas="},
    {"--maxrregcount=", "-maxrregcount="},
    {"--generate-line-info", "-lineinfo"},
    {"--device-debug", "-g"},
    {"--fmad=", "-Xptxas=--fmad="},
    {"--fmad=false", "-fma=0", true},
    {"--ftz=true", "-ftz=1", true},
    {"--prec-div=false", "-prec-div=0", true},
    {"--prec-sqrt=false", "-prec-sqrt=0", true},
    {"--use_fast_math", "-ftz=1", true},
    {"--use_fast_math", "-prec-div=0", true},
    {"--use_fast_math", "-prec-sqrt=0", true},
    {"--ftz="},
    {"--prec-"},
    {RELOCATABLE_OPTION},
};

bool nvjitlink_option_applies(const char *option)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (text_after(option, spellings[i].nvrtc))
            return true;
    return false;
}

void nvjitlink_option_translate(struct arena *arena, const char *option, bool has_lto,
                                struct texts *options)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const char *value = text_after(option, spellings[i].nvrtc);
        if (value && spellings[i].linker && (has_lto || !spellings[i].for_lto))
            LIST_PUSH(arena, options, arena_format(arena, "%s%s", spellings[i].linker, value));
    }
}

bool nvlink_option_only_prints(const char *option)
{
    static const char *names[] = {"w",
                                  "disable-warnings",
                                  "v",
                                  "verbose",
                                  "report-arch",
                                  "suppress-arch-warning",
                                  "suppress-stack-size-warning"};
    return texts_contain(&(struct texts){names, COUNT_OF(names), 0}, option + strspn(option, "-"));
}
