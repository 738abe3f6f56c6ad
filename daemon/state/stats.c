#include "daemon/state/stats.h"

#include "daemon/log.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "proto/limits.h"

#include <stdlib.h>

#define FLUSH_MILLISECONDS 1000
#define MAX_STAT_CACHE_BYTES (8 * MIB)

/* Maps one entry or one counter to its index in the lists of the batch's update. */
struct slot {
    struct slot_key {
        uint32_t owner, is_counter;
        struct hash subject;
    } key;
    size_t index;
    struct table_link link;
};

/* The statistics that have been gathered since the last flush. */
struct batch {
    struct task task;
    struct stats *stats;
    struct arena arena;
    struct stats_update update;
    struct table slots;
    size_t stat_cache_bytes;
    struct hashes evicted;
};

static void on_timer(uv_timer_t *timer)
{
    /* Wait for the previous write, so that a slow disk makes one batch grow rather than many pile
     * up. */
    struct stats *stats = timer->data;
    if (stats->writing)
        uv_timer_start(timer, on_timer, FLUSH_MILLISECONDS, 0);
    else
        stats_flush(stats);
}

static struct batch *batch_get(struct stats *stats)
{
    if (!stats->batch) {
        stats->batch = memory_new(sizeof *stats->batch);
        uv_timer_start(&stats->timer, on_timer, FLUSH_MILLISECONDS, 0);
    }
    return stats->batch;
}

/* Returns the index for this key. A new key gets the index `next`, and the caller must then add the
 * item to the list. */
static size_t slot_index(struct batch *batch, struct slot_key key, size_t next)
{
    struct slot *slot = table_find(&batch->slots, KEY_OF(key));
    if (!slot) {
        slot = arena_new(&batch->arena, 1, sizeof *slot);
        slot->key = key;
        slot->index = next;
        table_add(&batch->slots, &slot->link, KEY_OF(slot->key), slot);
    }
    return slot->index;
}

static struct entry_use *use_get(struct stats *stats, uid_t owner, struct hash key)
{
    struct batch *batch = batch_get(stats);
    struct entry_uses *uses = &batch->update.uses;
    size_t index = slot_index(batch, (struct slot_key){owner, false, key}, uses->count);
    if (index == uses->count)
        LIST_PUSH(&batch->arena, uses, {.owner = owner, .key = key});
    return &uses->items[index];
}

static void counter_add(struct stats *stats, uid_t owner, const char *name, int64_t amount)
{
    struct batch *batch = batch_get(stats);
    struct counter_changes *changes = &batch->update.changes;
    size_t index = slot_index(batch, (struct slot_key){owner, true, hash_of(bytes_of_text(name))},
                              changes->count);
    if (index == changes->count)
        LIST_PUSH(&batch->arena, changes,
                  {.owner = owner, .name = arena_text(&batch->arena, name)});
    changes->items[index].amount += amount;
}

void stats_hit(struct stats *stats, uid_t owner, struct hash key, uint64_t outcome, int amount)
{
    struct entry_use *use = use_get(stats, owner, key);
    use->hits += amount;
    use->time = amount > 0 ? clock_date() : use->hits > 0 ? use->time : 0;
    if (outcome == OUTCOME_SEED || outcome == OUTCOME_REMOTE)
        stats_count_by(stats, owner, COUNTER_HITS, outcome == OUTCOME_SEED ? "seed" : "remote",
                       amount);
    else
        counter_add(stats, owner, counter_table[COUNTER_HITS].name, amount);
}

void stats_count_by(struct stats *stats, uid_t owner, enum counter_id id, const char *kind,
                    int amount)
{
    char both[48];
    snprintf(both, sizeof both, "%s.%s", counter_table[id].name, counter_kind_check(kind));
    counter_add(stats, owner, counter_table[id].name, amount);
    counter_add(stats, owner, both, amount);
}

void stats_count(struct stats *stats, uid_t owner, enum counter_id id)
{
    counter_add(stats, owner, counter_table[id].name, 1);
}

void stats_add(struct stats *stats, uid_t owner, enum counter_id id, uint64_t amount)
{
    counter_add(stats, owner, counter_table[id].name, (int64_t)amount);
}

void stats_set_stat_cache(struct stats *stats, uid_t owner, struct hash key,
                          struct bytes stat_cache)
{
    /* Stat caches past the limit are dropped. They only save time, and a client may send any number
     * of them. */
    if ((batch_get(stats)->stat_cache_bytes += stat_cache.size + sizeof(struct slot)) >
        MAX_STAT_CACHE_BYTES)
        return;
    struct entry_use *use = use_get(stats, owner, key);
    if (stat_cache.size && use->stat_cache.size == stat_cache.size)
        memcpy((uint8_t *)use->stat_cache.data, stat_cache.data, stat_cache.size);
    else
        use->stat_cache = arena_copy(&stats->batch->arena, stat_cache);
}

static bool batch_write(struct task *task, struct store *store, struct error *error)
{
    struct batch *batch = CONTAINER_OF(task, struct batch, task);
    return store_stats_write(store, &batch->update, error) &&
           store_trim(store, &batch->arena, &batch->evicted, error);
}

static void on_batch_written(struct task *task, const struct error *error)
{
    struct batch *batch = CONTAINER_OF(task, struct batch, task);
    batch->stats->writing--;
    if (error && !batch->stats->failing)
        log_line(LOG_WARNING, "statistics were lost: %s", error->text);
    batch->stats->failing = error;
    memory_cache_forget(batch->stats->memory, &batch->evicted);
    arena_release(&batch->arena);
    free(batch);
}

void stats_flush(struct stats *stats)
{
    struct batch *batch = stats->batch;
    if (!batch)
        return;
    stats->batch = NULL;
    uv_timer_stop(&stats->timer);

    table_clear(&batch->slots);
    stats->writing++;
    batch->stats = stats;
    batch->task = (struct task){.work = batch_write, .done = on_batch_written};
    db_thread_submit(stats->writer, &batch->task);
}

void stats_start(struct stats *stats, uv_loop_t *loop, struct db_thread *writer,
                 struct memory_cache *memory)
{
    *stats = (struct stats){.writer = writer, .memory = memory};
    uv_timer_init(loop, &stats->timer);
    stats->timer.data = stats;
}

void stats_flush_soon(struct stats *stats)
{
    batch_get(stats);
}

void stats_stop(struct stats *stats)
{
    stats_flush(stats);
    uv_close((uv_handle_t *)&stats->timer, NULL);
}
