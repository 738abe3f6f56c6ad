#include "lib/cuda/tool_options.h"

/* An option that takes the next word must be listed, or that word would be taken for an input. */
static const struct option_row table[] = {
    {"compile", "c", VALUE_NONE, ROLE_OBJECT},
    {"relocatable", "r", VALUE_NONE, ROLE_LINKED_OBJECT},
    {"write-dependencies", "MD", VALUE_NONE, ROLE_MAKE_DEPFILE},
    {"write-user-dependencies", "MMD", VALUE_NONE, ROLE_MAKE_DEPFILE},
    {"MP", "MP", VALUE_NONE, ROLE_DEPFILE_STYLE},
    {"include-pch", "include-pch", VALUE_NEEDED, ROLE_PLAIN},
    {"isysroot", "isysroot", VALUE_NEEDED, ROLE_PLAIN},
    {"sysroot", "sysroot", VALUE_NEEDED, ROLE_PLAIN},
    {"iprefix", "iprefix", VALUE_NEEDED, ROLE_PLAIN},
    {"iwithprefix", "iwithprefix", VALUE_NEEDED, ROLE_PLAIN},
    {"mllvm", "mllvm", VALUE_NEEDED, ROLE_PLAIN},
    {"param", "param", VALUE_NEEDED, ROLE_PLAIN},
    {"target", "target", VALUE_NEEDED, ROLE_PLAIN},
    {"Xassembler", "Xassembler", VALUE_NEEDED, ROLE_PLAIN},
    {"Xclang", "Xclang", VALUE_NEEDED, ROLE_PLAIN},
    {"Xlinker", "Xlinker", VALUE_NEEDED, ROLE_PLAIN},
    {"Xpreprocessor", "Xpreprocessor", VALUE_NEEDED, ROLE_PLAIN},
    {"entry", "e", VALUE_NEEDED, ROLE_PLAIN},
    {"force-link", "u", VALUE_NEEDED, ROLE_PLAIN},
    {"T", "T", VALUE_NEEDED, ROLE_PLAIN},
    {"z", "z", VALUE_NEEDED, ROLE_PLAIN},
    {"output", "o", VALUE_ATTACHED, ROLE_OUTPUT},
    {"MF", "MF", VALUE_ATTACHED, ROLE_DEPFILE},
    {"MQ", "MQ", VALUE_ATTACHED, ROLE_DEPFILE_TARGET},
    {"MT", "MT", VALUE_ATTACHED, ROLE_DEPFILE_TARGET},
    {"language", "x", VALUE_ATTACHED, ROLE_LANGUAGE},
    {"include-directory", "I", VALUE_ATTACHED, ROLE_INCLUDE_FOLDER},
    {"include-directory-after", "idirafter", VALUE_ATTACHED, ROLE_INCLUDE_FOLDER},
    {"iquote", "iquote", VALUE_ATTACHED, ROLE_INCLUDE_FOLDER},
    {"isystem", "isystem", VALUE_ATTACHED, ROLE_INCLUDE_FOLDER},
    {"imacros", "imacros", VALUE_ATTACHED, ROLE_INCLUDE_FILE},
    {"include", "include", VALUE_ATTACHED, ROLE_INCLUDE_FILE},
    {"library-directory", "L", VALUE_ATTACHED, ROLE_LIBRARY_FOLDER},
    {"prefix", "B", VALUE_ATTACHED, ROLE_PLAIN},
    {"define-macro", "D", VALUE_ATTACHED, ROLE_PLAIN},
    {"undefine-macro", "U", VALUE_ATTACHED, ROLE_PLAIN},
    {"l", "l", VALUE_ATTACHED, ROLE_PLAIN},
    {0},
};

/* clang-format off */
static const char *const other_modes[] = {
    "-E", "-M", "-MM", "-S", "-###", "-cc1*", "-dumpmachine", "-dump*version", "-dumpspecs",
    "-fsyntax-only", "-print-*", "--print-*", "--analyze", "--assemble", "--*dependencies",
    "--*help*", "--precompile", "--preprocess", "--version"};

/* In gcc, the = of -o=name or -I=folder is part of the value. */
static const char *const uncached[] = {
    "-v", "--verbose", "-Q", "-time*", "-f*-report*", "-ftime-trace*", "-fdump-*", "-dump*",
    "-*save-temps*", "-aux-info*", "-wrapper", "-fmodules*", "-gsplit-dwarf*", "--coverage",
    "-ftest-coverage", "-MJ*", "-I-", "-[oIL]=*", "-M[FQT]=*", "-isystem=*", "-Wp,-M*"};
/* clang-format on */

struct option_use host_option_match(const struct texts *arguments, size_t index)
{
    const char *word = arguments->items[index];
    const char *depfile = text_after(word, "-Wl,--dependency-file");
    struct option_use use = option_match(table, arguments, index);
    if (depfile && *depfile && !strchr(depfile + 1, ',')) {
        use.role = ROLE_LINK_DEPFILE;
        use.value = depfile + 1;
    } else if (use.role != ROLE_MAKE_DEPFILE &&
               text_matches_any(word, other_modes, COUNT_OF(other_modes))) {
        use.role = ROLE_OTHER_MODE;
    } else if (text_matches_any(word, uncached, COUNT_OF(uncached))) {
        use.role = ROLE_UNCACHED;
    } else if (!use.row) {
        use.role = ROLE_PLAIN;
    }
    return use;
}
