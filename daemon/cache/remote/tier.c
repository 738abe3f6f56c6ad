#include "daemon/cache/remote/tier.h"

#include "lib/base/linked_list.h"
#include "lib/base/memory.h"

#include <stdlib.h>

/* Stops and then frees a tier that nothing holds. The tier stays for as long as its remote client
 * has work or is backing off, or a failed upload is to be tried again. */
static void tier_collect(struct tier *tier)
{
    if (tier->holders)
        return;
    if (!tier->open_handles) {
        if (tier->on_freed)
            tier->on_freed(tier);
        LINKED_REMOVE(tier->tiers->list, tier);
        table_clear(&tier->noted);
        arena_release(&tier->noted_arena);
        arena_release(&tier->arena);
        free(tier);
    } else if (tier->client.idle && !uv_is_active((uv_handle_t *)&tier->retry) && !tier->uses) {
        remote_client_stop(&tier->client);
    }
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct tier *tier = handle->data;
    tier->open_handles--;
    tier_collect(tier);
}

static void on_remote_client_stopped(struct remote_client *client)
{
    struct tier *tier = CONTAINER_OF(client, struct tier, client);
    tier->open_handles--;
    uv_close((uv_handle_t *)&tier->retry, on_timer_closed);
    uv_close((uv_handle_t *)&tier->flush, on_timer_closed);
}

static void on_remote_client_idle(struct remote_client *client)
{
    tier_collect(CONTAINER_OF(client, struct tier, client));
}

static struct tier *tier_new(struct tiers *tiers, struct bytes remote)
{
    struct tier *tier = memory_new(sizeof *tier);
    struct error ignored;
    tier->tiers = tiers;
    tier->identity = hash_of(remote);
    record_decode(&tier->arena, &remote_config_schema, arena_copy(&tier->arena, remote),
                  &tier->remote, &ignored);
    tier->client = (struct remote_client){tiers->state->loop, tiers->program, &tier->remote,
                                          .on_idle = on_remote_client_idle,
                                          .on_stopped = on_remote_client_stopped};
    remote_client_start(&tier->client);
    uv_timer_init(tiers->state->loop, &tier->retry);
    uv_timer_init(tiers->state->loop, &tier->flush);
    tier->retry.data = tier->flush.data = tier;
    tier->open_handles = 3;
    LINKED_APPEND(tiers->list, tier);
    return tier;
}

struct tier *tier_ref(struct tiers *tiers, const struct remote_config *remote)
{
    if (text_is_empty(remote->address))
        return NULL;
    struct arena arena = {0};
    struct bytes encoded = record_encode(&arena, &remote_config_schema, remote);
    struct hash identity = hash_of(encoded);
    struct tier *tier = tiers->list;
    while (tier && (tier->client.stopping || !hash_equal(tier->identity, identity)))
        tier = tier->next;
    if (!tier)
        tier = tier_new(tiers, encoded);
    tier->holders++;
    arena_release(&arena);
    return tier;
}

void tier_unref(struct tier *tier)
{
    if (tier && --tier->holders == 0)
        tier_collect(tier);
}

bool tier_takes_entries(const struct peer *peer)
{
    const struct tier *tier = peer->tier;
    return tier && !tier->remote.read_only && !tier->client.stopping &&
           (!tier->tiers->shared_only || peer->scope.owner == OWNER_SHARED);
}

void tier_write_begin(struct tier *tier)
{
    tier->holders++;
    tier->tiers->writes++;
    if (tier->remote.drain_milliseconds > tier->tiers->drain_milliseconds)
        tier->tiers->drain_milliseconds = tier->remote.drain_milliseconds;
}

void tier_write_end(struct tier *tier)
{
    struct tiers *tiers = tier->tiers;
    tier_unref(tier);
    if (--tiers->writes)
        return;
    tiers->drain_milliseconds = 0;
    while (tiers->drains) {
        struct peer_request *request = tiers->drains;
        LINKED_REMOVE(tiers->drains, request);
        request_reply(request, MESSAGE_DONE, NULL);
    }
    if (tiers->on_drained)
        tiers->on_drained(tiers);
}

void drain_begin(struct tiers *tiers, struct peer_request *request)
{
    if (!tiers->writes)
        request_reply(request, MESSAGE_DONE, NULL);
    else if (request_park(request))
        LINKED_APPEND(tiers->drains, request);
}

void tier_describe(const struct tier *tier, struct daemon_status *state)
{
    if (!tier)
        return;
    const struct error *const errors[] = {&tier->notice,
                                          &tier->client.queues[QUEUE_UPLOADS].last_error,
                                          &tier->client.queues[QUEUE_FETCHES].last_error};
    state->remote = tier->remote.address;
    state->remote_error = "";
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i]->status)
            state->remote_error = errors[i]->text;
}

void tiers_start(struct tiers *tiers, struct cache_state *state, const char *program,
                 bool shared_only)
{
    *tiers = (struct tiers){state, program, shared_only};
}

void tiers_stop(struct tiers *tiers)
{
    for (struct tier *tier = tiers->list; tier; tier = tier->next)
        remote_client_stop(&tier->client);
}
