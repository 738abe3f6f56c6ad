#include "lib/cuda/option_lists.h"

#include "lib/base/buffer.h"
#include "lib/base/path.h"
#include "lib/cuda/options_file.h"
#include "lib/cuda/tool_options.h"

#include <ctype.h>
#include <unistd.h>

/* Returns the length of the first macro definition in `text`. nvcc reads -DA=1,B=2 as two macros,
 * whereas NVRTC reads each of -DT=pair<a,b> and -DL=1,2 as one macro. A comma ends a definition
 * only where the user cannot have meant NVRTC's reading. Sets `ambiguous` if both readings are
 * valid, as for -DA=1,B. */
static size_t definition_length(const char *text, bool *ambiguous)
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
        if (*c != ',' || depth > 0 || (c > text && c[-1] == '\\'))
            continue;
        const char *after = c + 1 + strspn(c + 1, WORD_CHARACTERS);
        if (!has_value || (after > c + 1 && after[0] == '=' && after[1] != '='))
            break;
        *ambiguous |= after > c + 1 && !isdigit((unsigned char)c[1]) && (!*after || *after == ',');
    }
    return (size_t)(c - text);
}

void definitions_push(struct arena *arena, struct texts *options, const char *flag,
                      const char *list, struct texts *unsplit)
{
    do {
        struct buffer option = {0};
        buffer_append_text(&option, "-");
        buffer_append_text(&option, flag);
        bool ambiguous = false;
        bool quoted = false;
        for (const char *end = list + definition_length(list, &ambiguous); list < end; list++) {
            bool escapes = *list == '\\' && list + 1 < end;
            quoted ^= *list == '"';
            if (!escapes || (list[1] != ',' && (list[1] != '"' || quoted)))
                buffer_append(&option, list, 1);
            if (escapes)
                buffer_append(&option, ++list, 1);
        }
        const char *definition = buffer_finish_text(&option, arena);
        LIST_PUSH(arena, options, definition);
        if (ambiguous)
            LIST_PUSH(arena, unsplit, definition);
    } while (*list++);
}

void paths_push(struct arena *arena, struct texts *options, const char *flag, const char *list)
{
    bool is_one_path = !strchr(list, ',') || access(list, F_OK) == 0;
    struct texts paths = text_split(arena, list, is_one_path ? "" : ",");
    LIST_EACH (path, &paths)
        LIST_PUSH(arena, options, arena_format(arena, "%s%s", flag, *path));
}

/* A value that is a word is joined to its option, so that each option can be checked alone. */
void ptxas_options_push(struct arena *arena, struct texts *options, const char *list)
{
    struct texts words = text_split(arena, list, ", \t");
    for (size_t i = 0; i < words.count; i++) {
        struct option_use use = option_match(ptxas_option_table, &words, i);
        const char *option = arena_format(arena, "--ptxas-options=%s", words.items[i]);
        if (use.count == 2 && !isdigit((unsigned char)*use.value))
            option = arena_format(arena, "%s=%s", option, words.items[++i]);
        LIST_PUSH(arena, options, option);
    }
}

/* Only a comma before a dash ends an option, because --diag_suppress=177,550 is one option. */
void front_end_options_push(struct arena *arena, struct texts *options, const char *list)
{
    do {
        const char *next = strstr(list, ",-");
        int length = (int)(next ? (size_t)(next - list) : strlen(list));
        int name = (int)strcspn(list, ",= ");
        LIST_PUSH(arena, options,
                  name < length && list[name] == ','
                      ? arena_format(arena, "-Xcudafe=%.*s=%.*s", name, list, length - name - 1,
                                     list + name + 1)
                      : arena_format(arena, "-Xcudafe=%.*s", length, list));
        list += length;
    } while (*list++);
}

/* nvcc turns the commas into spaces, and a shell then splits the words. */
struct texts host_words_split(struct arena *arena, const char *list)
{
    struct buffer spaced = {0};
    bool quoted = false;
    for (const char *c = list; *c; c++) {
        quoted ^= *c == '"';
        bool separates = *c == ',' && !quoted && (c == list || c[-1] != '\\');
        buffer_append(&spaced, separates ? " " : c, 1);
    }
    return option_words_split(arena, buffer_finish_text(&spaced, arena), "\"'");
}
