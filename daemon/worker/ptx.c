#include "daemon/worker/ptx.h"

#include <ctype.h>
#include <stdlib.h>

/* A token is a word, a directive, a string or one other character. At the end it is empty. */
struct scanner {
    const char *rest;
    struct bytes token;
};

static const char *blanks_skip(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (text_after(text, "//")) {
            text += strcspn(text, "\n");
        } else if (text_after(text, "/*")) {
            const char *end = strstr(text + 2, "*/");
            text = end ? end + 2 : text + strlen(text);
        } else {
            return text;
        }
    }
}

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

static bool scanner_next(struct scanner *scanner)
{
    const char *start = blanks_skip(scanner->rest);
    const char *end = start + (*start != '\0');
    if (*start == '"') {
        end += strcspn(end, "\"\n");
        end += *end == '"';
    } else if (*start == '.' || is_word_part(*start)) {
        while (is_word_part(*end))
            end++;
    }
    scanner->rest = end;
    scanner->token = bytes_of(start, (size_t)(end - start));
    return end > start;
}

static bool token_is(const struct scanner *scanner, const char *text)
{
    return bytes_equal(scanner->token, bytes_of_text(text));
}

/* The bytes in a value of the type that the token names (".u32", ".b8"), or 0. */
static uint64_t type_size(const struct scanner *scanner)
{
    const char *text = (const char *)scanner->token.data;
    if (scanner->token.size < 3 || text[0] != '.' || !strchr("bfsu", text[1]))
        return 0;
    char *end;
    uint64_t bits = strtoul(text + 2, &end, 10);
    return text_after(end, "x2") ? bits / 4 : bits / 8;
}

/* Reads ".param .align 8 .b8 name[16], ... )". */
static bool parameters_read(struct arena *arena, struct scanner *scanner, struct numbers *sizes)
{
    bool known = true;
    bool started = false;
    uint64_t size = 0;
    while (scanner_next(scanner)) {
        bool last = token_is(scanner, ")");
        if (last || token_is(scanner, ",")) {
            if (started)
                LIST_PUSH(arena, sizes, size);
            known &= !started || size > 0;
            if (last)
                return known;
            size = 0;
        } else if (token_is(scanner, "[")) {
            size *= strtoul(scanner->rest, NULL, 0);
        } else if (!size) {
            size = type_size(scanner);
        }
        started = true;
    }
    return false;
}

static struct symbol kernel_read(struct arena *arena, struct scanner *scanner)
{
    scanner_next(scanner);
    struct symbol kernel = {.name = (const char *)arena_copy(arena, scanner->token).data};
    kernel.has_parameters =
        *blanks_skip(scanner->rest) != '(' ||
        (scanner_next(scanner) && parameters_read(arena, scanner, &kernel.parameters));
    return kernel;
}

/* Reads ".attribute(.managed) .align 4 .b8 name", as far as the name. */
static void variable_read(struct arena *arena, struct scanner *scanner, struct symbols *variables)
{
    while (scanner_next(scanner) && !token_is(scanner, ";")) {
        char first = (char)scanner->token.data[0];
        if (is_word_part(first) && !isdigit((unsigned char)first)) {
            const char *name = (const char *)arena_copy(arena, scanner->token).data;
            if (!strchr(name, '$'))
                LIST_PUSH(arena, variables, {.name = name});
            return;
        }
    }
}

void ptx_read_symbols(struct arena *arena, const char *ptx, struct symbols *kernels,
                      struct symbols *variables)
{
    struct scanner scanner = {.rest = ptx};
    long depth = 0;
    bool external = false;
    while (scanner_next(&scanner)) {
        depth += token_is(&scanner, "{") + token_is(&scanner, "(");
        depth -= token_is(&scanner, "}") + token_is(&scanner, ")");
        if (depth == 0 && !external && token_is(&scanner, ".entry")) {
            struct symbol kernel = kernel_read(arena, &scanner);
            if (*blanks_skip(scanner.rest) != ';') /* Not a mere declaration. */
                LIST_PUSH(arena, kernels, kernel);
        } else if (depth == 0 && !external &&
                   (token_is(&scanner, ".global") || token_is(&scanner, ".const"))) {
            variable_read(arena, &scanner, variables);
        }
        external = token_is(&scanner, ".extern");
    }
}
