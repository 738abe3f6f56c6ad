#include "lib/cuda/arch.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool word_skip(const char **text, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*text, word, length) != 0)
        return false;
    *text += length + ((*text)[length] == '_');
    return true;
}

static bool number_parse(const char **text, unsigned *number)
{
    const char *next = *text;
    for (*number = 0; isdigit((unsigned char)*next) && *number < 1000; next++)
        *number = *number * 10 + (unsigned)(*next - '0');
    if (next > *text && next[0] == '.' && isdigit((unsigned char)next[1])) {
        *number = *number * 10 + (unsigned)(next[1] - '0');
        next += 2;
    }
    *text = next;
    return *number >= 10 && *number < 1000;
}

bool arch_parse(const char *text, struct arch *arch, struct error *error)
{
    static const char spaces[] = " \t\r\n";
    const char *next = text + strspn(text, spaces);
    *arch = (struct arch){.ptx_only = word_skip(&next, "compute")};
    if (!arch->ptx_only)
        word_skip(&next, "sm");

    if (number_parse(&next, &arch->number)) {
        char letter = (char)tolower((unsigned char)*next);
        if (letter == 'a' || letter == 'f') {
            arch->suffix = letter;
            next++;
        }
        if (!next[strspn(next, spaces)])
            return true;
    }
    return FAIL(error, STATUS_INVALID,
                "unknown architecture '%s': write it as sm_90, 90, 9.0, sm_90a, compute_90 or "
                "native",
                text);
}

struct arch_text arch_format(struct arch arch)
{
    struct arch_text result;
    snprintf(result.text, sizeof result.text, "%s_%u%.1s", arch.ptx_only ? "compute" : "sm",
             arch.number, &arch.suffix);
    return result;
}

/* Tegra GPUs share a major version with desktop GPUs, but have different machine code. */
static bool is_tegra(unsigned number)
{
    return number == 53 || number == 62 || number == 72 || number == 87 || number == 88 ||
           number == 101;
}

bool arch_runs(struct arch code, unsigned gpu)
{
    if (code.number >= gpu || code.suffix == 'a')
        return code.number == gpu;
    if (code.ptx_only && !code.suffix)
        return true;
    return code.number / 10 == gpu / 10 && !is_tegra(code.number) && !is_tegra(gpu);
}

unsigned arch_rank(struct arch code, unsigned gpu)
{
    const unsigned any_cubin = 10000;
    unsigned closeness = 3 * code.number + (code.suffix == 'a' ? 2 : code.suffix == 'f');
    return !arch_runs(code, gpu) ? 0 : code.ptx_only ? closeness : any_cubin + closeness;
}

bool arch_is_neutral(const char *text)
{
    static const char *const words[] = {ARCH_HOST, ARCH_ANY, ARCH_DEFAULT, ARCH_SEVERAL};
    return text_matches_any(text, words, COUNT_OF(words));
}
