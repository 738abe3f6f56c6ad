#include "cli/output/print.h"

#include "lib/base/clock.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static void diagnostic_print(enum colour colour, const char *label, const char *text)
{
    struct arena arena = {0};
    fflush(stdout);
    fprintf(stderr, "kcache: %s %s\n", text_coloured(&arena, stderr, colour, label),
            printable_lines(&arena, text));
    arena_release(&arena);
}

int output_error(const struct error *error)
{
    diagnostic_print(COLOUR_RED, "error:", error->text);
    return error->status == STATUS_NOT_CACHED ? EXIT_NOT_CACHED : EXIT_FAILED;
}

int output_usage(const struct command *command, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    diagnostic_print(COLOUR_RED, "error:", text);
    fprintf(stderr, "See `kcache %s%s--help`.\n", command->name, *command->name ? " " : "");
    return EXIT_USAGE;
}

void output_warning(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    diagnostic_print(COLOUR_YELLOW, "warning:", text);
}

void output_log(const char *log)
{
    if (text_is_empty(log))
        return;
    struct arena arena = {0};
    fflush(stdout);
    fprintf(stderr, "%s%s", printable_lines(&arena, log), text_ends_with(log, "\n") ? "" : "\n");
    arena_release(&arena);
}

int exit_combine(int a, int b)
{
    return a == EXIT_OK || (a == EXIT_NOT_CACHED && b != EXIT_OK) ? b : a;
}

void output_json(json_t *object)
{
    json_dumpf(object, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(object);
}

json_t *json_text(const char *text)
{
    struct arena arena = {0};
    json_t *value = text ? json_string(printable_utf8(&arena, text)) : json_null();
    arena_release(&arena);
    return value;
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

json_t *json_texts(const struct texts *texts)
{
    json_t *array = json_array();
    LIST_EACH (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

json_t *json_numbers(const struct numbers *numbers)
{
    json_t *array = json_array();
    LIST_EACH (number, numbers)
        json_array_append_new(array, json_count(*number));
    return array;
}

const char *text_coloured(struct arena *arena, FILE *stream, enum colour colour, const char *text)
{
    const char *terminal = getenv("TERM");
    bool plain = !isatty(fileno(stream)) || !text_is_empty(getenv("NO_COLOR")) ||
                 (terminal && text_equal(terminal, "dumb"));
    return plain ? text : arena_format(arena, "\x1b[%dm%s\x1b[0m", (int)colour, text);
}

const char *text_of_bytes(struct arena *arena, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    return arena_format(arena, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
}

const char *text_of_duration(struct arena *arena, uint64_t microseconds)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"days", 86400 * SECOND},
                 {"h", 3600 * SECOND},
                 {"min", 60 * SECOND},
                 {"s", SECOND},
                 {"ms", MILLISECOND}};
    size_t unit = 0;
    while (microseconds < units[unit].size && unit + 1 < COUNT_OF(units))
        unit++;
    double amount = (double)microseconds / (double)units[unit].size;
    return arena_format(arena, "%.*f %s", amount < 10 ? 1 : 0, amount, units[unit].name);
}

const char *text_of_age(struct arena *arena, uint64_t date, uint64_t now)
{
    return now < date + SECOND ? "now"
                               : arena_format(arena, "%s ago", text_of_duration(arena, now - date));
}

const char *text_of_entries(struct arena *arena, uint64_t count)
{
    return arena_format(arena, "%llu %s", (unsigned long long)count,
                        count == 1 ? "entry" : "entries");
}
