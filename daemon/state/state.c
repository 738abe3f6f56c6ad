#include "daemon/state/state.h"

#include "daemon/log.h"
#include "lib/base/clock.h"

#define STUCK_MICROSECONDS (2 * SECOND)

static void health_log(const struct store_health *health)
{
    if (health->trouble.status)
        log_line(LOG_ERR, "%s; kernels still compile, but are not kept", health->trouble.text);
    if (*health->set_aside)
        log_line(LOG_WARNING, "a damaged store was set aside as %s", health->set_aside);
}

static void on_reopened(struct lane *writer)
{
    log_line(LOG_WARNING, "the store was deleted, damaged or out of reach; opened it afresh");
    health_log(&writer->health);
    hot_forget(&CONTAINER_OF(writer, struct cache_state, lanes)->hot, NULL);
}

bool cache_state_start(struct cache_state *state, uv_loop_t *loop,
                       const struct store_options *options, bool is_private, struct error *error)
{
    *state = (struct cache_state){.loop = loop};
    struct store *store = store_new(options);
    if (is_private && !store_is_open(store, error)) {
        store_free(store);
        return false;
    }
    health_log(store_health(store));

    size_t count = is_private ? 1 : COUNT_OF(state->lanes);
    state->writer = &state->lanes[0];
    state->reader = &state->lanes[1 % count];
    state->browser = &state->lanes[2 % count];
    state->writer->on_reopened = on_reopened;
    for (size_t i = 0; i < count; i++)
        if (!lane_init(&state->lanes[i], loop, i ? store_twin(store) : store, error))
            return false;
    ledger_start(&state->ledger, loop, state->writer, &state->hot);
    return true;
}

void cache_state_release(struct cache_state *state)
{
    for (size_t i = 0; i < COUNT_OF(state->lanes) && state->lanes[i].store; i++)
        lane_release(&state->lanes[i]);
    store_free(state->writer->store);
    hot_resize(&state->hot, 0);
}

bool cache_state_is_stuck(const struct cache_state *state)
{
    return store_silence(state->reader->store) > STUCK_MICROSECONDS ||
           store_silence(state->writer->store) > STUCK_MICROSECONDS;
}
