#include "daemon/worker/files/client_files.h"

#include <stdlib.h>
#include <uthash.h>

/* A compile that has looked at this many is likely to look at many more. */
#define GUESS_AFTER_PATHS 32

struct known {
    struct sample sample;
    UT_hash_handle hh;
};

void supplier_release(struct supplier *supplier)
{
    HASH_CLEAR(hh, supplier->known);
}

static struct supply question_put(struct supplier *supplier, const struct ask *ask)
{
    struct frame frame;
    struct supply supply;
    struct error error;
    channel_send(supplier->daemon, MESSAGE_ASK, 0, ask);
    if (!channel_await(supplier->daemon, &frame) || frame.type != MESSAGE_SUPPLY)
        _Exit(EXIT_FAILURE); /* Nobody is left to compile for, and NVRTC may be mid-call. */
    if (!frame_decode_copy(supplier->arena, &frame, &supply, &error))
        supply =
            (struct supply){.failure = {error.status, arena_text(supplier->arena, error.text)}};
    return supply;
}

static const struct supply *known_find(struct supplier *supplier, const char *path)
{
    struct known *known;
    HASH_FIND_STR(supplier->known, path, known);
    return known ? &known->sample.supply : NULL;
}

static const struct supply *known_add(struct supplier *supplier, const char *path,
                                      struct supply supply)
{
    struct known *known = arena_new(supplier->arena, 1, sizeof *known);
    known->sample = (struct sample){arena_text(supplier->arena, path), supply};
    HASH_ADD_KEYPTR(hh, supplier->known, known->sample.path, strlen(path), known);
    return &known->sample.supply;
}

static struct supply supply_copy(struct arena *arena, const struct supply *supply)
{
    return (struct supply){supply->kind, arena_copy(arena, supply->content), supply->device,
                           supply->inode, supply->signature};
}

/* If the client finds the snapshot unchanged, that answers for each path that it can vouch for. */
static void snapshot_consult(struct supplier *supplier, const struct snapshot *snapshot)
{
    struct ask ask = {.manifest = snapshot->manifest, .memo = snapshot->memo};
    if (!ask.manifest.size || !question_put(supplier, &ask).unchanged)
        return;
    LIST_EACH (sample, &snapshot->samples) {
        const struct supply *then = &sample->supply;
        if ((then->kind != PATH_FILE || then->signature) && !known_find(supplier, sample->path))
            known_add(supplier, sample->path, supply_copy(supplier->arena, then));
    }
}

static bool snapshot_holds(const struct snapshot *snapshot, const char *path)
{
    LIST_EACH (sample, &snapshot->samples)
        if (text_equal(sample->path, path))
            return true;
    return false;
}

const struct supply *supplier_get(struct supplier *supplier, const char *path)
{
    if (HASH_COUNT(supplier->known) == GUESS_AFTER_PATHS && supplier->guess) {
        if (snapshot_holds(supplier->guess, path))
            snapshot_consult(supplier, supplier->guess);
        supplier->guess = NULL;
    }
    const struct supply *supply = known_find(supplier, path);
    return supply ? supply : known_add(supplier, path, question_put(supplier, &(struct ask){path}));
}

static bool supplies_agree(const struct supply *a, const struct supply *b)
{
    return !a->failure.status && a->kind == b->kind &&
           (a->kind != PATH_FILE || (a->device == b->device && a->inode == b->inode &&
                                     bytes_equal(a->content, b->content)));
}

bool supplier_confirms(struct supplier *supplier, const struct snapshot *snapshot)
{
    snapshot_consult(supplier, snapshot);
    LIST_EACH (sample, &snapshot->samples)
        if (!supplies_agree(supplier_get(supplier, sample->path), &sample->supply))
            return false;
    return true;
}

void snapshot_take(struct snapshot *snapshot, struct supplier *supplier,
                   const struct manifest *manifest, struct bytes memo)
{
    struct arena *arena = &snapshot->arena;
    snapshot_release(snapshot);
    snapshot->manifest = record_encode(arena, &manifest_schema, manifest);
    snapshot->memo = arena_copy(arena, memo);
    LIST_EACH (dependency, &manifest->dependencies) {
        const struct supply *supply = supplier_get(supplier, dependency->path);
        LIST_PUSH(arena, &snapshot->samples,
                  {arena_text(arena, dependency->path), supply_copy(arena, supply)});
        snapshot->bytes += supply->content.size;
    }
}

void snapshot_release(struct snapshot *snapshot)
{
    arena_release(&snapshot->arena);
    *snapshot = (struct snapshot){0};
}
