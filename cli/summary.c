#include "cli/summary.h"

#include "cli/output/print.h"
#include "client/exec.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <stdlib.h>

struct tally {
    const char *compiler;
    size_t hits, compiles, failures, bypasses;
    uint64_t saved;
    const char *reason;  /* For the first bypass. */
    struct texts misses; /* The kind of each miss. */
};
struct tallies LIST_OF(struct tally);

static void tally_add(struct tally *tally, char letter, uint64_t saved)
{
    tally->hits += letter == SUMMARY_HIT;
    tally->compiles += letter == SUMMARY_COMPILE;
    tally->failures += letter == SUMMARY_FAILURE;
    tally->bypasses += letter == SUMMARY_BYPASS;
    tally->saved += saved;
}

static struct tally *tally_find(struct tallies *tallies, const char *compiler)
{
    LIST_EACH (tally, tallies)
        if (text_equal(tally->compiler, compiler))
            return tally;
    return NULL;
}

static const char *count_describe(struct arena *arena, size_t count, const char *what)
{
    return count ? arena_format(arena, ", %zu %s", count, what) : "";
}

/* A miss that is merely new has no cause worth naming. */
static const char *misses_describe(struct arena *arena, const struct texts *misses)
{
    struct texts kinds = {0};
    LIST_EACH (kind, misses)
        if (!text_equal(*kind, "new") && !texts_contain(&kinds, *kind))
            LIST_PUSH(arena, &kinds, *kind);
    const char *text = "";
    size_t most = 0;
    LIST_EACH (kind, &kinds) {
        size_t count = 0;
        LIST_EACH (miss, misses)
            count += text_equal(*miss, *kind);
        if (count > most)
            text = arena_format(arena, "; the most common reason for a miss was '%s' (%zu)",
                                printable_line(arena, *kind), most = count);
    }
    return text;
}

static void tally_print(struct arena *arena, const char *prefix, const struct tally *tally)
{
    fprintf(stderr, "kcache: %s%zu hits, %zu compiles%s%s, %s saved%s%s%s\n", prefix, tally->hits,
            tally->compiles, count_describe(arena, tally->failures, "failed"),
            count_describe(arena, tally->bypasses, "not cached"),
            text_of_duration(arena, tally->saved),
            tally->reason ? "; the first was not cached because " : "",
            printable_line(arena, tally->reason ? tally->reason : ""),
            misses_describe(arena, &tally->misses));
}

/* Adds each line of the file to `total` and to its compiler's tally. */
static struct tallies tallies_read(struct arena *arena, const char *path, struct tally *total)
{
    struct tallies tallies = {0};
    struct loaded_file file;
    struct error ignored;
    if (!file_load(arena, path, LIMIT_INPUTS_BYTES, NULL, &file, &ignored))
        return tallies;
    struct texts lines = text_split(arena, (const char *)file.content.data, "\n");
    LIST_EACH (line, &lines) {
        char *compiler;
        uint64_t saved = strtoull(*line + 1, &compiler, 10);
        compiler += *compiler == ' ';
        char *reason = strchr(compiler, '\t');
        if (reason)
            *reason++ = '\0';
        if (!tally_find(&tallies, compiler))
            LIST_PUSH(arena, &tallies, {compiler});
        if (arena->failed)
            break;
        struct tally *tally = tally_find(&tallies, compiler);
        if (reason && **line == SUMMARY_COMPILE)
            LIST_PUSH(arena, &total->misses, reason);
        else if (!tally->reason)
            tally->reason = reason;
        tally_add(tally, **line, saved);
        tally_add(total, **line, saved);
    }
    return tallies;
}

void summary_print(struct arena *arena, const char *path)
{
    struct tally total = {0};
    struct tallies tallies = tallies_read(arena, path, &total);
    LIST_EACH (tally, &tallies)
        tally_print(arena, arena_format(arena, "%s: ", printable_line(arena, tally->compiler)),
                    tally);
    if (tallies.count)
        tally_print(arena, "", &total);
    else
        fputs("kcache: saw no compile\n", stderr);
}
