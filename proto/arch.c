#include "proto/arch.h"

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

/* The Tegra parts share a major version with desktop GPUs, but not their machine code. */
static bool is_tegra(unsigned number)
{
    return number == 53 || number == 62 || number == 72 || number == 87 || number == 101;
}

static bool family_runs(unsigned code, unsigned gpu)
{
    return code == gpu ||
           (code / 10 == gpu / 10 && code < gpu && !is_tegra(code) && !is_tegra(gpu));
}

bool arch_cubin_runs(struct arch code, unsigned gpu)
{
    if (code.ptx_only)
        return false;
    return code.suffix == 'a' ? code.number == gpu : family_runs(code.number, gpu);
}

bool arch_ptx_runs(struct arch code, unsigned gpu)
{
    if (code.suffix == 'a')
        return code.number == gpu;
    return code.suffix == 'f' ? family_runs(code.number, gpu) : code.number <= gpu;
}

unsigned arch_rank(struct arch code, unsigned gpu)
{
    const unsigned any_cubin = 10000;
    unsigned closeness = 3 * code.number + (code.suffix == 'a' ? 2 : code.suffix == 'f');
    if (arch_cubin_runs(code, gpu))
        return any_cubin + closeness;
    return arch_ptx_runs(code, gpu) ? closeness : 0;
}
