#include "daemon/state/insert.h"

#include "daemon/log.h"

static bool insert_work(struct task *task, struct store *store, struct error *error)
{
    struct insert *insert = CONTAINER_OF(task, struct insert, task);
    bool added;
    if (insert->is_derived && scope_has_unverified(store, &insert->scope))
        insert->packed.provenance.arrival = ARRIVAL_DERIVED;
    if (!scope_put(store, &insert->scope, &insert->packed, insert->answer->stat_cache, &added,
                   error))
        return false;
    /* The store may have kept another result with this key, such as a value that was put since. */
    insert->is_exact &= added;
    struct error ignored; /* The entry is still served and uploaded. */
    struct backlog_item item =
        backlog_item_of(insert->scope.owner, insert->packed.key, insert->query->arch);
    if (!hash_is_zero(insert->destination))
        store_backlog_write(store, insert->destination, &item, true, &ignored);
    if (insert->is_exact && !hash_is_zero(insert->query->publish_as))
        store_publish(store, insert->scope.owner, insert->query, insert->answer, &ignored);
    if (!store_trim(store, insert->arena, &insert->evicted, error))
        return false;
    LIST_EACH (key, &insert->evicted)
        if (hash_equal(*key, insert->packed.key))
            return FAIL(error, STATUS_LIMIT, OVERFULL_TEXT);
    return true;
}

static void on_stored(struct task *task, const struct error *error)
{
    struct insert *insert = CONTAINER_OF(task, struct insert, task);
    struct memory_cache *memory = &insert->state->memory;
    (*memory_cache_generation(memory, insert->query->digest))++;
    memory_cache_forget(memory, &insert->evicted);
    if (insert->packed.replaces)
        memory_cache_forget(memory, &(struct hashes){&insert->packed.key, 1, 0});
    if (error) {
        log_line(LOG_WARNING, "a result was served but not stored: %s", error->text);
        insert->answer->unstored = error->text;
    } else if (insert->is_exact && hash_is_zero(insert->query->publish_as)) {
        memory_cache_put(memory, &(struct scope){insert->scope.owner}, insert->query,
                         insert->answer);
    }
    insert->on_done(insert);
}

void insert_start(struct insert *insert)
{
    stats_flush(&insert->state->stats); /* Eviction must know which entries were just used. */
    insert->task = (struct task){.work = insert_work, .done = on_stored};
    db_thread_submit(insert->state->writer, &insert->task);
}

struct scope insert_scope_make(struct arena *arena, const struct scope *scope)
{
    return (struct scope){
        scope->owner, .seeds.count = scope->seeds.count,
        .trust = {scope->trust.is_required, arena_copy(arena, scope->trust.signers)}};
}
