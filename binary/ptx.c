#include "binary/ptx.h"

#include "lib/cuda/source_text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* A token is a word, a directive, a string or one other character. At the end of the text, the
 * token is empty. */
struct scanner {
    const char *rest;
    struct bytes token;
};

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

static bool scanner_next(struct scanner *scanner)
{
    const char *start = comments_skip(scanner->rest);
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

/* Returns the size in bytes of the type that the token names (".u32", ".b8"), or 0 if the token is
 * not a type. */
static uint64_t type_size(const struct scanner *scanner)
{
    const char *text = (const char *)scanner->token.data;
    if (scanner->token.size < 3 || text[0] != '.' || !strchr("bfsu", text[1]))
        return 0;
    char *end;
    uint64_t bits = strtoul(text + 2, &end, 10);
    return text_after(end, "x2") ? bits / 4 : bits / 8;
}

/* Returns the enum parameter_type for the token. Untyped bits (.b32) may hold anything. PTX also
 * declares a pointer as .u64, so TYPE_INTEGER may be a pointer. */
static char type_letter(const struct scanner *scanner)
{
    char kind = (char)scanner->token.data[1];
    return (char)(kind == 'f' ? TYPE_FLOAT : kind == 'b' ? TYPE_UNKNOWN : TYPE_INTEGER);
}

/* Reads ".param .align 8 .b8 name[16], ... )". */
static bool parameters_read(struct arena *arena, struct scanner *scanner, struct symbol *kernel)
{
    struct buffer types = {0};
    bool known = true;
    bool closed = false;
    uint64_t size = 0;
    char type = TYPE_UNKNOWN;
    for (bool started = false; !closed && scanner_next(scanner); started = true) {
        closed = token_is(scanner, ")");
        if (started && (closed || token_is(scanner, ","))) {
            LIST_PUSH(arena, &kernel->parameters, size);
            buffer_append(&types, &type, 1);
            known &= size > 0;
            size = 0;
        } else if (token_is(scanner, "[")) {
            size *= strtoul(scanner->rest, NULL, 0);
            type = TYPE_UNKNOWN;
        } else if (!size && (size = type_size(scanner))) {
            type = type_letter(scanner);
        }
    }
    kernel->types = buffer_finish_text(&types, arena);
    return closed && known;
}

static struct symbol kernel_read(struct arena *arena, struct scanner *scanner)
{
    scanner_next(scanner);
    struct symbol kernel = {.name = (const char *)arena_copy(arena, scanner->token).data};
    kernel.has_parameters = *comments_skip(scanner->rest) != '(' ||
                            (scanner_next(scanner) && parameters_read(arena, scanner, &kernel));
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

const char *ptx_plain(struct arena *arena, const char *ptx)
{
    char *plain = (char *)arena_text(arena, ptx);
    for (char *c = plain; *c; c++)
        if (*c & 0x80)
            *c = '?';
    return plain;
}

bool ptx_read_target(const char *ptx, struct arch *target)
{
    struct scanner scanner = {.rest = ptx};
    bool found = false;
    long depth = 0;
    while (scanner_next(&scanner)) {
        depth += token_is(&scanner, "{") + token_is(&scanner, "(");
        depth -= token_is(&scanner, "}") + token_is(&scanner, ")");
        if (!found && token_is(&scanner, ".target") && scanner_next(&scanner)) {
            char name[32];
            struct error ignored;
            snprintf(name, sizeof name, "%.*s", (int)scanner.token.size, scanner.token.data);
            found = arch_parse(name, target, &ignored);
            target->ptx_only = true;
        }
    }
    return found && depth == 0;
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
            if (*comments_skip(scanner.rest) != ';') /* Skip a declaration that has no body. */
                LIST_PUSH(arena, kernels, kernel);
        } else if (depth == 0 && !external &&
                   (token_is(&scanner, ".global") || token_is(&scanner, ".const"))) {
            variable_read(arena, &scanner, variables);
        }
        external = token_is(&scanner, ".extern");
    }
}
