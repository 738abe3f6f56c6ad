#include "daemon/worker/pch/pch.h"

#include "daemon/worker/files/intercept.h"
#include "daemon/worker/jobs/nvrtc_attempt.h"
#include "daemon/worker/pch/module_id.h"
#include "daemon/worker/pch/neutral_name.h"
#include "daemon/worker/pch/prefix.h"
#include "lib/cuda/nvrtc_options.h"
#include "proto/limits.h"

#include <sys/mman.h>
#include <unistd.h>

#define MIN_HEADER_BYTES (128 * KIB) /* Smaller headers are not worth precompiling. */
#define MAX_ENTRIES 16
#define MAX_BYTES (768 * MIB)
#define MAX_FAILURES 3

/* These lines end the prefix. A source that includes itself would read the added lines as its own,
 * so the lines make such a compile fail. */
#define PREFIX_END                                                                                 \
    "#pragma nv_hdrstop\n#ifdef __kcache_read\n#error\n#endif\n#define __kcache_read\n"

/* The record of a prefix that this worker has compiled, with its precompiled header if there is
 * one. */
struct pch_entry {
    /* The hash of everything that the prefix depends on, except for files and the values of tunable
     * defines. */
    struct hash identity;
    uint64_t used;                /* The value of `use_clock` at the last use, or 0 if free. */
    uint64_t values[MAX_DEFINES]; /* The hashed values of the tunable defines. */
    /* The paths that the precompiled header read, or else the paths that the last compile read. */
    struct snapshot snapshot;
    /* How often the prefix has cost time for nothing. A failure to precompile it is final. */
    unsigned failures;
    bool had_log; /* The last compile had a log, so the next probably will. */

    struct module_id module_id; /* The id that an ordinary compile of the prefix gets. */
    int fd;                     /* The precompiled header, or 0 if there is none. */
    size_t bytes;
    uint64_t poisoned;
};

struct candidate {
    size_t length;
    struct texts shape;
    struct tunable_defines defines;
    struct hash identity;
    struct pch_entry *pch; /* NULL if this worker has no record of the prefix. */
};

static struct pch_entry pch_entries[MAX_ENTRIES];
static uint64_t use_clock;

static void pch_drop(struct pch_entry *pch)
{
    if (pch->fd)
        close(pch->fd);
    pch->fd = 0;
    pch->bytes = 0;
}

/* Evicts the least recently used records until one record is free and the others fit in MAX_BYTES.
 * Returns the free record. */
static struct pch_entry *pch_entries_evict(void)
{
    for (;;) {
        struct pch_entry *vacant = NULL;
        struct pch_entry *oldest = NULL;
        size_t bytes = 0;
        for (struct pch_entry *pch = pch_entries; pch < pch_entries + MAX_ENTRIES; pch++) {
            bytes += pch->bytes + pch->snapshot.bytes;
            if (!pch->used)
                vacant = pch;
            else if (!oldest || pch->used < oldest->used)
                oldest = pch;
        }
        if (!oldest || (vacant && bytes <= MAX_BYTES))
            return vacant;
        pch_drop(oldest);
        snapshot_release(&oldest->snapshot);
        *oldest = (struct pch_entry){0};
    }
}

bool pch_is_held(void)
{
    for (size_t i = 0; i < MAX_ENTRIES; i++)
        if (pch_entries[i].used)
            return true;
    return false;
}

/* Debug information would record the added lines. With -frandom-seed or LTO, the output shows no
 * private name from which to check the module id. */
static bool job_is_eligible(const struct job *job)
{
    const struct texts *options = &job->request.options;
    LIST_EACH (option, options)
        if (strstr(*option, "frandom-seed") || !**option)
            return false;
    return nvrtc_has_pch() && !job->vfs.real_disk && !options_find(options, OPTION_DEBUG) &&
           !options_find(options, OPTION_LTO);
}

/* The candidates are the whole prefix, and then the system prefix if that is shorter. Returns the
 * number of candidates. */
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
        candidate->defines = defines_find(&job->arena, &job->request.options, &candidate->shape);
        shared.name = neutral_name_of(&job->arena, &job->request);
        shared.options = candidate->shape;
        shared.expressions = (struct texts){0};
        shared.source = arena_format(&job->arena, "%s %.*s", arch_format(job->arch).text,
                                     (int)candidate->length, shared.source);
        candidate->identity = hash_of(record_encode(&job->arena, &request_schema, &shared));
        for (struct pch_entry *pch = pch_entries; pch < pch_entries + MAX_ENTRIES; pch++)
            if (pch->used && hash_equal(pch->identity, candidate->identity))
                candidate->pch = pch;
    }
    return count;
}

/* Returns a bit for each tunable define whose value differs from the value in the record. */
static uint64_t defines_changed(const struct candidate *candidate)
{
    uint64_t changed = 0;
    for (size_t i = 0; i < candidate->defines.count; i++)
        if (hash_short_of(bytes_of_text(candidate->defines.items[i].value)) !=
            candidate->pch->values[i])
            changed |= (uint64_t)1 << i;
    return changed;
}

static void pch_entry_update(struct job *job, const struct candidate *candidate,
                             const struct vfs *vfs)
{
    for (size_t i = 0; i < candidate->defines.count; i++)
        candidate->pch->values[i] = hash_short_of(bytes_of_text(candidate->defines.items[i].value));

    /* NVRTC looks for a raw request's own file, but compiles the text that it was given. So that
     * file is no part of the prefix, and the neutral name marks its place. */
    struct manifest manifest = {0};
    const char *neutral = neutral_name_of(&job->arena, &job->request);
    LIST_EACH (dependency, &vfs->manifest.dependencies)
        LIST_PUSH(&job->arena, &manifest.dependencies,
                  text_equal(dependency->path, vfs_program_path(vfs)) ? (struct dependency){neutral}
                                                                      : *dependency);
    snapshot_take(&candidate->pch->snapshot, &job->files, &manifest,
                  buffer_bytes(&vfs->stat_cache));
}

/* Compiles the prefix followed by `rest`. `pch_mode` is "create" or "use". Returns true if the
 * compile succeeded with an empty log. */
static bool prefix_compile(struct job *job, const struct candidate *candidate, struct vfs *vfs,
                           const char *pch_mode, const char *rest)
{
    struct arena *arena = &job->arena;
    const struct pch_entry *pch = candidate->pch;
    struct attempt attempt = {
        .vfs = vfs,
        .source = arena_format(arena, "%.*s" PREFIX_END "%s", (int)candidate->length,
                               job->request.source, rest),
        .options = defines_apply(arena, &candidate->shape, &candidate->defines, pch->poisoned),
        .expressions = text_equal(pch_mode, "use") ? job->request.expressions : (struct texts){0},
    };
    LIST_PUSH(arena, &attempt.options, arena_format(arena, "--%s-pch=" PRECOMPILED_PATH, pch_mode));
    LIST_PUSH(arena, &attempt.options, "--pch-messages=false");
    LIST_PUSH(arena, &attempt.options, "--instantiate-templates-in-pch=false");
    intercept_set_pch_fd(pch->fd);
    bool compiled = nvrtc_attempt(job, &attempt) == 0;
    intercept_set_pch_fd(-1);
    return compiled && !*job->artifact.log && !vfs->error.status && !vfs->needs_padding &&
           vfs->saw_program;
}

static struct vfs vfs_for_job(struct job *job)
{
    return (struct vfs){.arena = &job->arena, .files = &job->files, .request = &job->request};
}

static bool pch_make(struct job *job, const struct candidate *candidate, uint64_t poisoned)
{
    struct pch_entry *pch = candidate->pch;
    struct request neutral = job->request;
    struct vfs vfs = vfs_for_job(job);
    neutral.name = neutral_name_of(&job->arena, &job->request);
    vfs.request = &neutral;
    nvrtc_pch_heap_reserve(MAX_BYTES);
    pch_drop(pch);
    int fd = memfd_create("pch", MFD_CLOEXEC);
    pch->fd = fd > 0 ? fd : 0;
    pch->poisoned = poisoned;
    const char *rest = arena_format(&job->arena, "%s" MODULE_ID_PROBE,
                                    defines_check(&job->arena, &candidate->defines, poisoned));
    off_t size = pch->fd && prefix_compile(job, candidate, &vfs, "create", rest) && job->made_pch
                     ? lseek(fd, 0, SEEK_END)
                     : 0;
    if (size > 0 && (size_t)size + vfs.input_bytes <= MAX_BYTES && !neutral_name_was_expanded(fd) &&
        module_id_read(job->artifact.images.items[0].ptx, &pch->module_id)) {
        pch->bytes = (size_t)size;
        pch_entry_update(job, candidate, &vfs);
    } else {
        pch_drop(pch);
        pch->failures = MAX_FAILURES;
    }
    vfs_release(&vfs);
    return pch->fd;
}

static bool headers_mention(const struct job *job, const struct candidate *candidate,
                            const char *word)
{
    size_t length = strlen(word);
    bool found = memmem(job->request.source, candidate->length, word, length);
    LIST_EACH (header, &job->request.headers)
        found = found || strstr(header->value, word);
    LIST_EACH (entry, &candidate->pch->snapshot.entries)
        found = found || bytes_hold(entry->file_reply.content, word);
    LIST_EACH (option, &candidate->shape)
        found = found || (strstr(*option, word) && !text_equal(*option, word));
    LIST_EACH (define, &candidate->defines)
        found = found || strstr(define->value, word);
    return found;
}

/* Returns the defines to poison, so that their values can change later. Those are the defines that
 * were seen to change, and the defines that no header mentions. */
static uint64_t defines_choose(const struct job *job, const struct candidate *candidate)
{
    uint64_t chosen =
        defines_changed(candidate) | (candidate->pch->fd ? candidate->pch->poisoned : 0);
    for (size_t i = 0; i < candidate->defines.count; i++)
        if (!(chosen >> i & 1) &&
            !headers_mention(job, candidate, candidate->defines.items[i].name))
            chosen |= (uint64_t)1 << i;
    return chosen;
}

/* Returns true if the result is certain to equal that of an ordinary compile. A precompiled header
 * loses two things. The first is the identity of each file, so `#pragma once` does not stop a
 * second read through a link. The second, in some programs, is the symbol that private names are
 * made from. */
static bool result_is_ordinary(const struct job *job, const struct pch_entry *pch,
                               const struct vfs *vfs)
{
    return !vfs_reopened_link(vfs, pch->snapshot.entries.count) &&
           (!pch->module_id.from_symbol ||
            module_id_is_kept(&pch->module_id, job->artifact.images.items[0].ptx));
}

static bool pch_use(struct job *job, const struct candidate *candidate)
{
    struct pch_entry *pch = candidate->pch;
    const char *source = job->request.source;
    size_t line = 1;
    for (size_t i = 0; i < candidate->length; i++)
        line += source[i] == '\n';
    const char *rest =
        arena_format(&job->arena, "%s#line %zu\n%s",
                     defines_restore(&job->arena, &candidate->defines, pch->poisoned), line,
                     source + candidate->length);
    struct vfs vfs = vfs_for_job(job);
    const char *neutral = neutral_name_of(&job->arena, &job->request);
    LIST_EACH (entry, &pch->snapshot.entries)
        vfs_record(&vfs, text_equal(entry->path, neutral) ? vfs_program_path(&vfs) : entry->path);

    job->artifact.log = "";
    job->precompiled = !program_name_was_sought(&pch->snapshot, &job->request) &&
                       prefix_compile(job, candidate, &vfs, "use", rest) &&
                       result_is_ordinary(job, pch, &vfs);
    pch->failures += !job->precompiled && !*job->artifact.log;
    pch->used = ++use_clock;
    vfs_release(job->precompiled ? &job->vfs : &vfs);
    if (job->precompiled)
        job->vfs = vfs;
    pch_entries_evict();
    return job->precompiled;
}

static bool is_worth_trying(const struct pch_entry *pch)
{
    return pch && !pch->had_log && pch->failures < MAX_FAILURES;
}

bool pch_try(struct job *job)
{
    struct candidate candidates[2];
    size_t count = candidates_find(job, candidates);
    bool reusable[COUNT_OF(candidates)] = {false};
    for (size_t i = 0; i < count; i++) {
        struct pch_entry *pch = candidates[i].pch;
        if (!is_worth_trying(pch))
            continue;
        /* Until the shorter prefix has a precompiled header, its snapshot covers the whole last
         * compile. That snapshot includes the file that keeps changing, so it is not checked. */
        reusable[i] = (i && !pch->fd) || client_files_confirms(&job->files, &pch->snapshot);
        if (reusable[i] && pch->fd && !(defines_changed(&candidates[i]) & ~pch->poisoned))
            return pch_use(job, &candidates[i]);
        pch->failures += i && !reusable[i];
        if (!reusable[i])
            pch_drop(pch);
    }
    for (size_t i = 0; i < count; i++)
        if (reusable[i])
            return pch_make(job, &candidates[i], defines_choose(job, &candidates[i])) &&
                   pch_use(job, &candidates[i]);

    /* This source may read the same headers as the last source, even though its prefix differs. */
    for (const struct pch_entry *pch = pch_entries; pch < pch_entries + MAX_ENTRIES; pch++)
        if (pch->used && pch->used == use_clock)
            job->files.guess = &pch->snapshot;
    return false;
}

void pch_record(struct job *job)
{
    size_t bytes = job->vfs.input_bytes;
    LIST_EACH (header, &job->request.headers)
        bytes += strlen(header->value);
    struct candidate candidates[2];
    for (size_t i = 0; bytes >= MIN_HEADER_BYTES && i < candidates_find(job, candidates); i++) {
        struct candidate *candidate = &candidates[i];
        struct pch_entry *pch = candidate->pch ? candidate->pch : pch_entries_evict();
        candidate->pch = pch;
        pch->identity = candidate->identity;
        pch->used = ++use_clock;
        pch->had_log = *job->artifact.log;
        if (!pch->fd)
            pch_entry_update(job, candidate, &job->vfs);
    }
    pch_entries_evict();
}
