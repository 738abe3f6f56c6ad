#include "daemon/state/publish.h"

#include "lib/base/memory.h"
#include "lib/base/size.h"

#include <stdlib.h>

/* Answers are dropped while this many bytes of them wait for the writer. */
#define MAX_QUEUED_BYTES (16 * MIB)

struct publication {
    struct task task;
    struct cache_state *state;
    struct arena arena;
    uid_t owner;
    struct query query;
    struct answer answer;
    uint64_t changes;
    size_t bytes;
    struct hashes evicted;
};

static bool publication_write(struct task *task, struct store *store, struct error *error)
{
    struct publication *publication = CONTAINER_OF(task, struct publication, task);
    return store_changes(store) != publication->changes ||
           (store_publish(store, publication->owner, &publication->query, &publication->answer,
                          error) &&
            store_trim(store, &publication->arena, &publication->evicted, error));
}

/* A failure only sends the next request through the socket. */
static void on_written(struct task *task, const struct error *error)
{
    struct publication *publication = CONTAINER_OF(task, struct publication, task);
    (void)error;
    memory_cache_forget(&publication->state->memory, &publication->evicted);
    publication->state->publishing_bytes -= publication->bytes;
    arena_release(&publication->arena);
    free(publication);
}

void publish_later(struct cache_state *state, uid_t owner, const struct query *query,
                   const struct answer *answer, uint64_t changes)
{
    if (state->publishing_bytes > MAX_QUEUED_BYTES)
        return;
    struct publication *publication = memory_new(sizeof *publication);
    struct arena *arena = &publication->arena;
    *publication = (struct publication){
        {.work = publication_write, .done = on_written}, state, .owner = owner, .changes = changes};
    struct bytes encoded = record_encode(arena, &answer_schema, answer);
    struct error ignored;
    record_decode(arena, &answer_schema, encoded, &publication->answer, &ignored);
    record_decode(arena, &query_schema, record_encode(arena, &query_schema, query),
                  &publication->query, &ignored);
    publication->bytes = sizeof *publication + encoded.size;
    state->publishing_bytes += publication->bytes;
    db_thread_submit(state->writer, &publication->task);
}
