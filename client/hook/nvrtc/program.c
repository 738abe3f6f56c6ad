#include "client/hook/nvrtc/program.h"

#include "client/transport/lock.h"
#include "lib/base/memory.h"

#include <stdlib.h>

static struct shadow *shadows;

static void shadow_free(struct shadow *shadow)
{
    kcache_artifact_free(shadow->artifact);
    arena_release(&shadow->arena);
    free(shadow);
}

void shadow_add(struct real *real, word program, const char *source, const char *name, int count,
                const char *const *texts, const char *const *names)
{
    struct shadow *shadow = memory_new(sizeof *shadow);
    if (!shadow)
        return;
    struct arena *arena = &shadow->arena;
    shadow->program = program;
    shadow->real = real;
    shadow->source = arena_text(arena, source ? source : "");
    shadow->name = arena_text(arena, name ? name : "");
    for (int i = 0; i < count; i++)
        LIST_PUSH(arena, &shadow->headers,
                  {names[i] ? arena_text(arena, names[i]) : NULL,
                   texts[i] ? arena_text(arena, texts[i]) : NULL});

    clients_lock();
    HASH_ADD(hh, shadows, program, sizeof program, shadow);
    bool added = shadow->hh.tbl;
    clients_unlock();
    if (!added)
        shadow_free(shadow);
}

struct shadow *shadow_find(word program)
{
    struct shadow *shadow;
    clients_lock();
    HASH_FIND(hh, shadows, &program, sizeof program, shadow);
    clients_unlock();
    return shadow;
}

void shadow_remove(struct shadow *shadow)
{
    clients_lock();
    HASH_DEL(shadows, shadow);
    clients_unlock();
    shadow_free(shadow);
}
