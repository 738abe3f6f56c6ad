#include "client/transport/handover.h"

/* Each replacement loosens a limit, or else only the niceness, so clients cannot take turns at it.
 */
static bool is_freer(const struct inheritance *ours, const struct inheritance *theirs)
{
    return !inheritance_is_tighter(ours, theirs) &&
           (inheritance_is_tighter(theirs, ours) || ours->niceness < theirs->niceness);
}

/* True once the daemon has gone. Its only other reply is a refusal. */
static bool daemon_retire(struct connection *connection, uint64_t deadline)
{
    struct error error;
    channel_send(&connection->channel, MESSAGE_RETIRE, 0, NULL);
    return !connection_await(connection, deadline, &connection->arena, MESSAGE_DONE,
                             &(struct nothing){0}, &error) &&
           error.status != STATUS_BUSY;
}

static bool limits_settle(struct connection *connection, bool may_replace, uint64_t deadline)
{
    const struct inheritance *theirs = &connection->welcome.inheritance;
    if (!theirs->limits.count && !theirs->niceness)
        return true;
    struct inheritance ours = inheritance_measure(&connection->arena);
    connection->restricted = inheritance_is_tighter(theirs, &ours);
    return !(may_replace && connection->welcome.on_demand && is_freer(&ours, theirs) &&
             daemon_retire(connection, deadline));
}

static bool mounts_settle(struct connection *connection, uint64_t deadline)
{
    kcache_client *client = connection->client;
    struct arena *arena = &connection->arena;
    struct file_check check = {0};
    LIST_EACH (seed, &client->settings.seeds)
        LIST_PUSH(arena, &check.paths, *seed);
    if (client->remote.address[0] == '/')
        LIST_PUSH(arena, &check.paths, client->remote.address);
    uint64_t mounts = connection->welcome.inheritance.mounts;
    if (!check.paths.count || client->has_own_mounts || !mounts || mounts == inheritance_mounts())
        return true;

    LIST_EACH (path, &check.paths)
        LIST_PUSH(arena, &check.ids, inheritance_file_id(*path));
    struct error error;
    channel_send(&connection->channel, MESSAGE_SAME_FILES, 0, &check);
    if (connection_await(connection, deadline, arena, MESSAGE_DONE, &(struct nothing){0}, &error))
        return true;
    if (error.status == STATUS_NOT_FOUND) {
        client->has_own_mounts = true;
        log_note(&client->settings, "%s, so " OWN_MOUNTS_TEXT, error.text);
    }
    return false;
}

bool handover_settle(struct connection *connection, bool may_replace, uint64_t deadline)
{
    return limits_settle(connection, may_replace, deadline) && mounts_settle(connection, deadline);
}
