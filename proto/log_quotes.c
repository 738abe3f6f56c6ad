#include "proto/log_quotes.h"

#include "lib/base/buffer.h"

#define ESCAPE '\x1b'

/* The lines that NVRTC, nvcc's own programs, gcc and clang start in the first column. */
/* clang-format off */
static const char *const messages[] = {
    "*warning*: *", "*: error*: *", "*: remark*: *", "*: note*: *", "*: NOTE: *", "*: info*: *",
    "* info *: *", "Remark: *", "*: In *:", "*: At *:", "In *[:,]", "At *:", "*: in function *:",
    "*:[0-9]*:   required *", "[0-9]* warning* generated*.", "*: Assembler messages:",
    "*: Warning: *", "*: optimized: *", "*: missing --end-group*"};
/* The lines in which gcc quotes source without indenting it, or leaves some out. */
static const char *const quotes[] = {"[0-9]* |*", "......", "*:[0-9]*:   in *"};
/* clang-format on */
/* The indented lines that go on with a message. */
static const char *const continuations[] = {"[0-9]* bytes stack frame, *", "detected during*",
                                            "instantiation of \"*\" at line *"};

/* Returns the line without its end, and without the sequences that colour it. */
static const char *line_plain(struct arena *arena, const char *line)
{
    size_t length = strcspn(line, "\n");
    char *plain = arena_new(arena, length + 1, 1);
    for (size_t i = 0, size = 0; plain && i < length; i++) {
        if (line[i] == ESCAPE && line[i + 1] == '[')
            i += 2 + strspn(line + i + 2, "0123456789;");
        else if (line[i] != '\r')
            plain[size++] = line[i];
    }
    return plain ? plain : "";
}

static bool line_is_message(const char *plain)
{
    size_t indent = strspn(plain, " \t");
    return !*plain ||
           (indent ? text_matches_any(plain + indent, continuations, COUNT_OF(continuations))
                   : text_matches_any(plain, messages, COUNT_OF(messages)));
}

/* Such a line points into the line above it, which is source whatever it looks like. */
static bool line_is_caret(const char *plain)
{
    return strchr(plain, '^') && !plain[strspn(plain, " \t|~^")];
}

const char *log_drop_quotes(struct arena *arena, const char *log, bool *drops_more)
{
    struct buffer kept = {0};
    bool follows_caret = false;
    for (const char *line = log, *next; *line; line = next) {
        struct arena scratch = {0};
        next = line + strcspn(line, "\n");
        next += *next == '\n';
        const char *plain = line_plain(&scratch, line);
        bool is_quoted = line_is_caret(line_plain(&scratch, next)) ||
                         text_matches_any(plain, quotes, COUNT_OF(quotes));
        if (line_is_message(plain) && !is_quoted)
            buffer_append(&kept, line, (size_t)(next - line));
        /* clang indents no quote, and puts its suggestion below the caret. */
        else if (!is_quoted && !follows_caret && !line_is_caret(plain) && !strspn(plain, " \t"))
            *drops_more = true;
        follows_caret = line_is_caret(plain);
        arena->failed |= scratch.failed;
        arena_release(&scratch);
    }
    return buffer_finish_text(&kept, arena);
}
