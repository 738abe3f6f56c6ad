#include "cli/summary.h"

#include "cli/output/print.h"
#include "client/exec.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <stdlib.h>

/* The time during which a hit was first compiled. `end` is 0 if its entry does not say when. */
struct span {
    uint64_t length, end;
};
struct spans LIST_OF(struct span);

struct tally {
    const char *layer;
    size_t hits, misses, failures, bypasses;
    struct spans spans;
    const char *reason;  /* For the first bypass. */
    struct texts causes; /* The kind of each miss. */
};
struct tallies LIST_OF(struct tally);

static void tally_add(struct arena *arena, struct tally *tally, char letter, struct span span)
{
    tally->hits += letter == SUMMARY_HIT;
    tally->misses += letter == SUMMARY_COMPILE || letter == SUMMARY_FAILURE;
    tally->failures += letter == SUMMARY_FAILURE;
    tally->bypasses += letter == SUMMARY_BYPASS;
    if (span.length)
        LIST_PUSH(arena, &tally->spans, span);
}

static struct tally *tally_find(struct tallies *tallies, const char *layer)
{
    LIST_EACH (tally, tallies)
        if (text_equal(tally->layer, layer))
            return tally;
    return NULL;
}

static int span_compare_latest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct span *)a)->end;
    uint64_t second = ((const struct span *)b)->end;
    return (first < second) - (first > second);
}

/* Returns the time during which at least one of the compiles was running. So compiles that ran in
 * parallel, one that ran inside another, and an entry that hit twice all count once. */
static uint64_t spans_cover(struct spans *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof *spans->items, span_compare_latest_first);
    uint64_t covered = 0;
    uint64_t earliest = UINT64_MAX;
    LIST_EACH (span, spans) {
        if (span->end < span->length) {
            covered += span->length;
        } else if (span->end - span->length < earliest) {
            covered += (span->end < earliest ? span->end : earliest) - (span->end - span->length);
            earliest = span->end - span->length;
        }
    }
    return covered;
}

/* A miss that is merely new has no cause worth naming. */
static const char *causes_describe(struct arena *arena, const struct texts *causes)
{
    struct texts kinds = {0};
    LIST_EACH (kind, causes)
        if (!text_equal(*kind, "new") && !texts_contain(&kinds, *kind))
            LIST_PUSH(arena, &kinds, *kind);
    const char *text = "";
    size_t most = 0;
    LIST_EACH (kind, &kinds) {
        size_t count = 0;
        LIST_EACH (cause, causes)
            count += text_equal(*cause, *kind);
        if (count > most)
            text = arena_format(arena, "  The most common reason for a miss was '%s' (%zu).", *kind,
                                most = count);
    }
    return text;
}

static void tally_print(struct arena *arena, int width, struct tally *tally)
{
    uint64_t covered = spans_cover(&tally->spans);
    const char *notes = arena_format(
        arena, "%s%s%s",
        tally->failures ? arena_format(arena, "  %zu failed.", tally->failures) : "",
        causes_describe(arena, &tally->causes),
        tally->reason ? arena_format(arena, "  Not cached because %s.", tally->reason) : "");
    fprintf(stderr, "kcache: %-*s %6zu %7zu %11zu %14s%s\n", width,
            printable_line(arena, tally->layer), tally->hits, tally->misses, tally->bypasses,
            covered ? text_of_duration(arena, covered) : "-", printable_line(arena, notes));
}

/* Adds each line of the file to `total` and to its layer's tally. */
static struct tallies tallies_read(struct arena *arena, const char *path, struct tally *total)
{
    struct tallies tallies = {0};
    struct loaded_file file;
    struct error ignored;
    if (!file_load(arena, path, LIMIT_INPUTS_BYTES, NULL, &file, &ignored))
        return tallies;
    struct texts lines = text_split(arena, (const char *)file.content.data, "\n");
    LIST_EACH (line, &lines) {
        char *layer;
        struct span span = {strtoull(*line + strnlen(*line, SUMMARY_KEY_END), &layer, 10)};
        span.end = strtoull(layer, &layer, 10);
        layer += *layer == ' ';
        char *reason = strchr(layer, '\t');
        if (reason)
            *reason++ = '\0';
        if (!tally_find(&tallies, layer))
            LIST_PUSH(arena, &tallies, {layer});
        if (arena->failed)
            break;
        struct tally *tally = tally_find(&tallies, layer);
        if (reason && **line == SUMMARY_COMPILE)
            LIST_PUSH(arena, &tally->causes, reason);
        else if (!tally->reason)
            tally->reason = reason;
        tally_add(arena, tally, **line, span);
        tally_add(arena, total, **line, span);
    }
    return tallies;
}

void summary_print(struct arena *arena, const char *path)
{
    struct tally total = {"total"};
    struct tallies tallies = tallies_read(arena, path, &total);
    if (!tallies.count) {
        fputs("kcache: saw no compile\n", stderr);
        return;
    }
    int width = (int)strlen(total.layer);
    LIST_EACH (tally, &tallies)
        width = (int)strlen(tally->layer) > width ? (int)strlen(tally->layer) : width;
    fprintf(stderr, "kcache: %-*s   hits  misses  not cached  compiler time\n", width, "layer");
    LIST_EACH (tally, &tallies)
        tally_print(arena, width, tally);
    tally_print(arena, width, &total);
    if (total.spans.count)
        fputs("kcache: Compiler time is what the hits took when they were compiled, with parallel "
              "and nested\nkcache: work counted once. This run may have gained less.\n",
              stderr);
}
