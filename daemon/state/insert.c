#include "daemon/state/insert.h"

#include "daemon/log.h"

static bool arrival_work(struct task *task, struct store *store, struct error *error)
{
    struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    bool added;
    if (!store_deposit(store, arrival->owner, &arrival->parcel, arrival->answer->memo, &added,
                       error) ||
        !store_trim(store, arrival->arena, &arrival->evicted, error))
        return false;
    LIST_EACH (key, &arrival->evicted)
        if (hash_equal(*key, arrival->parcel.key))
            return FAIL(error, STATUS_LIMIT, OVERFULL_TEXT);
    return true;
}

static void on_stored(struct task *task, const struct error *error)
{
    struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    struct hot *hot = &arrival->state->hot;
    (*hot_generation(hot, arrival->query->digest))++;
    hot_forget(hot, &arrival->evicted);
    if (error) {
        log_line(LOG_WARNING, "a result was served but not stored: %s", error->text);
        arrival->answer->unstored = error->text;
    } else if (arrival->is_exact) {
        hot_put(hot, &(struct scope){arrival->owner}, arrival->query, arrival->answer);
    }
    arrival->on_done(arrival);
}

void arrival_start(struct arrival *arrival)
{
    ledger_flush(&arrival->state->ledger); /* Eviction must know what has just been used. */
    arrival->task = (struct task){.work = arrival_work, .done = on_stored};
    lane_submit(arrival->state->writer, &arrival->task);
}
