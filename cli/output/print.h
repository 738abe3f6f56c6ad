/* Prints the commands' results on stdout, and their diagnostics on stderr. All text that comes from
 * users goes through these functions or through lib/base/printable.h. So such text cannot control a
 * terminal or break a line of JSON. */
#pragma once

#include "cli/command.h"
#include "lib/base/printable.h"

#include <jansson.h>

/* How many digits of a key people are shown. Any unique prefix names an entry. */
#define SHORT_KEY_DIGITS 12

/* These two functions print "kcache: error: ...", and return the matching exit status. */
int output_error(const struct error *error);
int output_usage(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void output_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void output_log(const char *log);

/* Returns the more serious of two exit statuses. A failure outranks a miss. */
int exit_combine(int a, int b);

/* Prints the object on one line, and frees it. */
void output_json(json_t *object);
json_t *json_text(const char *text);
json_t *json_count(uint64_t count);
json_t *json_texts(const struct texts *texts);
json_t *json_numbers(const struct numbers *numbers);

enum colour {
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33,
};

/* Returns `text` in colour if the stream is a terminal, TERM is not "dumb" and NO_COLOR is not
 * set. */
const char *text_coloured(struct arena *arena, FILE *stream, enum colour colour, const char *text);

const char *text_of_bytes(struct arena *arena, uint64_t bytes);
const char *text_of_duration(struct arena *arena, uint64_t microseconds);
const char *text_of_age(struct arena *arena, uint64_t date, uint64_t now); /* "now", "3 s ago" */
const char *text_of_entries(struct arena *arena, uint64_t count); /* "1 entry", "2 entries" */
