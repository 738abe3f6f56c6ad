#include "daemon/state/state.h"

#include "daemon/log.h"
#include "lib/base/clock.h"

#define STUCK_MICROSECONDS (2 * SECOND)

static void health_log(const struct store_health *health)
{
    if (health->last_error.status)
        log_line(LOG_ERR, "%s; kernels still compile, but are not kept", health->last_error.text);
    if (*health->damaged_path)
        log_line(LOG_WARNING, "a damaged store was set aside as %s", health->damaged_path);
}

static void on_reopened(struct db_thread *writer)
{
    log_line(LOG_WARNING, "the store was deleted, damaged or out of reach; opened it afresh");
    health_log(&writer->health);
    memory_cache_forget(&CONTAINER_OF(writer, struct cache_state, threads)->memory, NULL);
}

bool cache_state_start(struct cache_state *state, uv_loop_t *loop,
                       const struct store_options *options, const struct texts *seeds,
                       bool is_private, struct error *error)
{
    *state = (struct cache_state){.loop = loop};
    struct store *store = store_new(options);
    if (is_private && !store_is_open(store, error)) {
        store_free(store);
        return false;
    }
    if (!store_migrate(store, seeds, error))
        log_line(LOG_ERR, "cannot upgrade the store: %s", error->text);
    health_log(store_health(store));

    size_t count = is_private ? 1 : COUNT_OF(state->threads);
    state->writer = &state->threads[0];
    state->reader = &state->threads[1 % count];
    state->scanner = &state->threads[2 % count];
    state->writer->on_reopened = on_reopened;
    for (size_t i = 0; i < count; i++)
        if (!db_thread_init(&state->threads[i], loop, i ? store_reader(store) : store, error))
            return false;
    stats_start(&state->stats, loop, state->writer, &state->memory);
    return true;
}

void cache_state_release(struct cache_state *state)
{
    for (size_t i = 0; i < COUNT_OF(state->threads) && state->threads[i].store; i++)
        db_thread_release(&state->threads[i]);
    store_free(state->writer->store);
    memory_cache_resize(&state->memory, 0);
}

bool cache_state_is_stuck(const struct cache_state *state)
{
    return store_stalled_microseconds(state->reader->store) > STUCK_MICROSECONDS ||
           store_stalled_microseconds(state->writer->store) > STUCK_MICROSECONDS;
}
