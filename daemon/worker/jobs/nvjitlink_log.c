#include "daemon/worker/jobs/nvjitlink_log.h"

#include "binary/cubin.h"
#include "binary/symbols.h"

#define MAX_SYMBOLS 6

bool nvjitlink_log_has_error(const char *log)
{
    return strstr(log, "error   :") || strstr(log, "fatal   :") || strstr(log, "link error");
}

/* Returns the texts between single quotes in a line. */
static struct texts quoted_texts_find(struct arena *arena, const char *line)
{
    struct texts quoted = {0};
    for (const char *end = line - 1, *start;
         (start = strchr(end + 1, '\'')) && (end = strchr(start + 1, '\''));)
        LIST_PUSH(arena, &quoted, arena_format(arena, "%.*s", (int)(end - start - 1), start + 1));
    return quoted;
}

static const char *name_demangle(struct arena *arena, const char *name)
{
    const char *demangled = symbol_demangle(arena, name);
    return *demangled ? demangled : name;
}

/* Returns the name of the first input that defines the variable. nvJitLink's log instead names the
 * first input that mentions the variable. */
static const char *defining_input_find(struct job *job, const char *variable, const char *claimed)
{
    for (size_t i = 0; i < job->submission.inputs.count; i++) {
        struct cubin cubin;
        if (cubin_read(&job->arena, job->submission.inputs.items[i], &cubin))
            LIST_EACH (each, &cubin.variables)
                if (text_equal(each->name, variable))
                    return arena_format(&job->arena, ROOT_INPUT_FORMAT, i + 1);
    }
    return claimed;
}

/* Rewords one line of the log. Returns NULL if the line is not about a symbol. */
static const char *line_explain(struct job *job, const char *line)
{
    struct arena *arena = &job->arena;
    struct texts quoted = quoted_texts_find(arena, line);
    if (!quoted.count)
        return NULL;
    const char *name = name_demangle(arena, quoted.items[0]);
    if (strstr(line, "Undefined reference") && quoted.count == 2)
        return arena_format(arena,
                            "%s is undefined, and %s needs it: add the input that defines it", name,
                            quoted.items[1]);
    if (strstr(line, "Unresolved extern"))
        return arena_format(
            arena, "%s is undefined, and the LTO IR needs it: add the input that defines it", name);
    if (strstr(line, "Multiple definition") && quoted.count == 3)
        return arena_format(arena, "%s is defined twice, in %s and in %s: leave one out", name,
                            defining_input_find(job, quoted.items[0], quoted.items[2]),
                            quoted.items[1]);
    if (strstr(line, "multiply defined"))
        return arena_format(arena, "%s is defined twice, the second time in %.*s: leave one out",
                            name, (int)strcspn(line, ":"), line);
    return NULL;
}

bool nvjitlink_log_raise(struct job *job)
{
    struct arena *arena = &job->arena;
    const char *first = NULL;
    const char *symbols = "";
    size_t count = 0;
    struct buffer log = {0};
    for (const char *rest = job->artifact.log; *rest;
         rest += strcspn(rest, "\n"), rest += *rest == '\n') {
        const char *line = arena_format(arena, "%.*s", (int)strcspn(rest, "\n"), rest);
        const char *explained = line_explain(job, line);
        if (explained && count++ < MAX_SYMBOLS)
            symbols = arena_format(arena, "%s%s%s", symbols, *symbols ? "\n" : "", explained);
        if (!first && *line && (nvjitlink_log_has_error(line) || text_after(line, "ERROR")))
            first = line;
        if (!explained && !text_after(line, "ERROR") && *line)
            buffer_append_text(&log, arena_format(arena, "%s\n", line));
    }
    job->artifact.log = buffer_finish_text(&log, arena);
    if (count > MAX_SYMBOLS)
        symbols = arena_format(arena, "%s\nand %zu more", symbols, count - MAX_SYMBOLS);
    return FAIL(&job->error, STATUS_COMPILE, "%s",
                count   ? symbols
                : first ? first
                        : "nvJitLink failed");
}
