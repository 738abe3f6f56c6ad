#include "hook/nvrtc/program.h"

#include "client/transport/lock.h"
#include "lib/base/memory.h"

#include <stdlib.h>

static struct table programs;

static void program_free(struct hooked_program *program)
{
    kcache_artifact_free(program->artifact);
    arena_release(&program->arena);
    free(program);
}

void program_add(struct nvrtc_library *library, word handle, const char *source, const char *name,
                 int count, const char *const *texts, const char *const *names)
{
    struct hooked_program *program = memory_new(sizeof *program);
    if (!program)
        return;
    struct arena *arena = &program->arena;
    program->handle = handle;
    program->library = library;
    program->source = arena_text(arena, source ? source : "");
    program->name = arena_text(arena, name ? name : "");
    for (int i = 0; i < count; i++)
        LIST_PUSH(arena, &program->headers,
                  {names[i] ? arena_text(arena, names[i]) : NULL,
                   texts[i] ? arena_text(arena, texts[i]) : NULL});

    global_lock();
    bool added = table_add(&programs, &program->link, KEY_OF(program->handle), program);
    global_unlock();
    if (!added)
        program_free(program);
}

struct hooked_program *program_find(word handle)
{
    struct hooked_program *program;
    global_lock();
    program = table_find(&programs, KEY_OF(handle));
    global_unlock();
    return program;
}

void program_remove(struct hooked_program *program)
{
    global_lock();
    table_remove(&programs, &program->link);
    global_unlock();
    program_free(program);
}
