#include "daemon/worker/pch/pch.h"

#include "daemon/worker/files/intercept.h"
#include "daemon/worker/jobs/nvrtc_attempt.h"
#include "daemon/worker/pch/module_id.h"
#include "daemon/worker/pch/prefix.h"
#include "lib/cuda/nvrtc_options.h"
#include "proto/limits.h"

#include <sys/mman.h>
#include <unistd.h>

#define LEAST_HEADER_BYTES (128 * KIB) /* Less is not worth it. */
#define MOST_RECORDS 16
#define MOST_BYTES (512 * MIB)
#define MOST_FAILURES 3

/* Ends the prefix. A source that includes itself would read our lines as its own, so that fails. */
#define STOP "#pragma nv_hdrstop\n#ifdef __kcache_read\n#error\n#endif\n#define __kcache_read\n"

/* A prefix that has been seen. */
struct record {
    struct hash identity; /* Of all that it depends on, but for files and the values of knobs. */
    uint64_t used;        /* 0 for a record that is free. */
    uint64_t values[MOST_KNOBS]; /* Hashed. */
    struct snapshot snapshot;    /* Of the header if there is one, and else of the last compile. */
    unsigned failures;
    bool noisy; /* The last compile had a log, so the next is likely to. */

    struct module_id module_id; /* That an ordinary compile of the prefix gets. */
    int fd;                     /* The header, or 0. */
    size_t bytes;
    uint64_t poisoned;
};

struct candidate {
    size_t length;
    struct texts shape;
    struct knobs knobs;
    struct hash identity;
    struct record *record; /* NULL if it has not been seen. */
};

static struct record records[MOST_RECORDS];
static uint64_t uses;

static void header_drop(struct record *record)
{
    if (record->fd)
        close(record->fd);
    record->fd = 0;
    record->bytes = 0;
}

/* Frees the least recently used until there is room for one more, and the rest fit. */
static struct record *room_make(void)
{
    for (;;) {
        struct record *vacant = NULL;
        struct record *oldest = NULL;
        size_t bytes = 0;
        for (struct record *record = records; record < records + MOST_RECORDS; record++) {
            bytes += record->bytes + record->snapshot.bytes;
            if (!record->used)
                vacant = record;
            else if (!oldest || record->used < oldest->used)
                oldest = record;
        }
        if (!oldest || (vacant && bytes <= MOST_BYTES))
            return vacant;
        header_drop(oldest);
        snapshot_release(&oldest->snapshot);
        *oldest = (struct record){0};
    }
}

bool precompiled_are_held(void)
{
    for (size_t i = 0; i < MOST_RECORDS; i++)
        if (records[i].used)
            return true;
    return false;
}

/* Debug information would record our lines. With the other two, nothing shows a private name. */
static bool job_is_eligible(const struct job *job)
{
    const struct texts *options = &job->request.options;
    LIST_EACH (option, options)
        if (strstr(*option, "frandom-seed") || !**option)
            return false;
    return nvrtc_has_pch() && !job->view.real_disk && !options_find(options, OPTION_DEBUG) &&
           !options_find(options, OPTION_LTO);
}

/* The whole prefix, and then the shorter one if that differs. Returns how many there are. */
static size_t candidates_find(struct job *job, struct candidate candidates[2])
{
    struct prefixes prefixes =
        job_is_eligible(job) ? prefixes_find(job->request.source) : (struct prefixes){0};
    size_t count = !prefixes.whole                                        ? 0
                   : prefixes.system && prefixes.system != prefixes.whole ? 2
                                                                          : 1;
    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = &candidates[i];
        struct request shared = job->request;
        *candidate = (struct candidate){i ? prefixes.system : prefixes.whole};
        candidate->knobs = knobs_find(&job->arena, &job->request.options, &candidate->shape);
        shared.options = candidate->shape;
        shared.expressions = (struct texts){0};
        shared.source = arena_format(&job->arena, "%s %.*s", arch_format(job->arch).text,
                                     (int)candidate->length, shared.source);
        candidate->identity = hash_of(record_encode(&job->arena, &request_schema, &shared));
        for (struct record *record = records; record < records + MOST_RECORDS; record++)
            if (record->used && hash_equal(record->identity, candidate->identity))
                candidate->record = record;
    }
    return count;
}

/* The knobs whose values are not what the record has. */
static uint64_t knobs_turned(const struct candidate *candidate)
{
    uint64_t turned = 0;
    for (size_t i = 0; i < candidate->knobs.count; i++)
        if (hash_short_of(bytes_of_text(candidate->knobs.items[i].value)) !=
            candidate->record->values[i])
            turned |= (uint64_t)1 << i;
    return turned;
}

static void record_update(struct job *job, const struct candidate *candidate,
                          const struct view *view)
{
    for (size_t i = 0; i < candidate->knobs.count; i++)
        candidate->record->values[i] =
            hash_short_of(bytes_of_text(candidate->knobs.items[i].value));
    snapshot_take(&candidate->record->snapshot, &job->supplier, &view->manifest,
                  buffer_bytes(&view->memo));
}

/* `rest` follows the prefix. True if it compiled with nothing to say. */
static bool prefix_compile(struct job *job, const struct candidate *candidate, struct view *view,
                           const char *verb, const char *rest)
{
    struct arena *arena = &job->arena;
    const struct record *record = candidate->record;
    struct attempt attempt = {
        .view = view,
        .source = arena_format(arena, "%.*s" STOP "%s", (int)candidate->length, job->request.source,
                               rest),
        .options = knobs_apply(arena, &candidate->shape, &candidate->knobs, record->poisoned),
        .expressions = text_equal(verb, "use") ? job->request.expressions : (struct texts){0},
    };
    LIST_PUSH(arena, &attempt.options, arena_format(arena, "--%s-pch=" PRECOMPILED_PATH, verb));
    LIST_PUSH(arena, &attempt.options, "--pch-messages=false");
    LIST_PUSH(arena, &attempt.options, "--instantiate-templates-in-pch=false");
    intercept_lend(record->fd);
    bool compiled = nvrtc_attempt(job, &attempt) == 0;
    intercept_lend(-1);
    return compiled && !*job->artifact.log && !view->error.status && !view->needs_padding &&
           view->saw_program;
}

static struct view view_fresh(struct job *job)
{
    return (struct view){
        .arena = &job->arena, .supplier = &job->supplier, .request = &job->request};
}

static bool header_make(struct job *job, const struct candidate *candidate, uint64_t poisoned)
{
    struct record *record = candidate->record;
    struct view view = view_fresh(job);
    header_drop(record);
    int fd = memfd_create("pch", MFD_CLOEXEC);
    record->fd = fd > 0 ? fd : 0;
    record->poisoned = poisoned;
    const char *rest = arena_format(&job->arena, "%s" MODULE_ID_PROBE,
                                    knobs_check(&job->arena, &candidate->knobs, poisoned));
    off_t size =
        record->fd && prefix_compile(job, candidate, &view, "create", rest) && job->made_header
            ? lseek(fd, 0, SEEK_END)
            : 0;
    if (size > 0 && (size_t)size + view.input_bytes <= MOST_BYTES &&
        module_id_read(job->artifact.images.items[0].ptx, &record->module_id)) {
        record->bytes = (size_t)size;

        record_update(job, candidate, &view);
    } else {
        header_drop(record);
        record->failures++;
    }
    view_release(&view);
    return record->fd;
}

/* With every knob free if the headers allow that, and else with those that were seen to turn. */
static bool header_obtain(struct job *job, const struct candidate *candidate)
{
    const struct record *record = candidate->record;
    uint64_t all = candidate->knobs.count ? UINT64_MAX >> (MOST_KNOBS - candidate->knobs.count) : 0;
    uint64_t turned = knobs_turned(candidate) | (record->fd ? record->poisoned : 0);
    if (!record->failures && all != turned && header_make(job, candidate, all))
        return true;
    return record->failures < MOST_FAILURES && header_make(job, candidate, turned);
}

/* A precompiled header forgets two things that an ordinary compile would remember. One is the
 * identity of each file, so `#pragma once` does not stop a second read through a link. The other,
 * in some programs, is the symbol that private names are made from. */
static bool result_is_ordinary(const struct job *job, const struct record *record,
                               const struct view *view)
{
    return !view_reopened_link(view, record->snapshot.samples.count) &&
           (!record->module_id.from_symbol ||
            module_id_is_kept(&record->module_id, job->artifact.images.items[0].ptx));
}

static bool header_use(struct job *job, const struct candidate *candidate)
{
    struct record *record = candidate->record;
    const char *source = job->request.source;
    size_t line = 1;
    for (size_t i = 0; i < candidate->length; i++)
        line += source[i] == '\n';
    const char *rest = arena_format(&job->arena, "%s#line %zu\n%s",
                                    knobs_restore(&job->arena, &candidate->knobs, record->poisoned),
                                    line, source + candidate->length);
    struct view view = view_fresh(job);
    LIST_EACH (sample, &record->snapshot.samples)
        view_recall(&view, sample->path);

    job->precompiled = prefix_compile(job, candidate, &view, "use", rest) &&
                       result_is_ordinary(job, record, &view);
    record->failures += !job->precompiled && !*job->artifact.log;
    record->used = ++uses;
    view_release(job->precompiled ? &job->view : &view);
    if (job->precompiled)
        job->view = view;
    room_make();
    return job->precompiled;
}

static bool is_worth_trying(const struct record *record)
{
    return record && !record->noisy && record->failures < MOST_FAILURES;
}

bool precompiled_try(struct job *job)
{
    struct candidate candidates[2];
    size_t count = candidates_find(job, candidates);
    bool repeats[COUNT_OF(candidates)] = {false};
    for (size_t i = 0; i < count; i++) {
        struct record *record = candidates[i].record;
        if (!is_worth_trying(record))
            continue;
        /* Until it has a header, the shorter one's snapshot holds the very file that keeps
         * changing. */
        repeats[i] = (i && !record->fd) || supplier_confirms(&job->supplier, &record->snapshot);
        if (repeats[i] && record->fd && !(knobs_turned(&candidates[i]) & ~record->poisoned))
            return header_use(job, &candidates[i]);
        record->failures += i && !repeats[i];
        if (!repeats[i])
            header_drop(record);
    }
    for (size_t i = 0; i < count; i++)
        if (repeats[i])
            return header_obtain(job, &candidates[i]) && header_use(job, &candidates[i]);

    /* Another prefix than the last may still lead to the same headers. */
    for (const struct record *record = records; record < records + MOST_RECORDS; record++)
        if (record->used && record->used == uses)
            job->supplier.guess = &record->snapshot;
    return false;
}

void precompiled_note(struct job *job)
{
    size_t bytes = job->view.input_bytes;
    LIST_EACH (header, &job->request.headers)
        bytes += strlen(header->value);
    struct candidate candidates[2];
    for (size_t i = 0; bytes >= LEAST_HEADER_BYTES && i < candidates_find(job, candidates); i++) {
        struct candidate *candidate = &candidates[i];
        struct record *record = candidate->record ? candidate->record : room_make();
        candidate->record = record;
        record->identity = candidate->identity;
        record->used = ++uses;
        record->noisy = *job->artifact.log;
        if (!record->fd)
            record_update(job, candidate, &job->view);
    }
    room_make();
}
