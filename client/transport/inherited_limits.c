#include "client/transport/inherited_limits.h"

/* A replacement must loosen a limit or lower the niceness, and may tighten no limit. So two clients
 * cannot keep replacing each other's daemon. */
static bool is_less_restricted(const struct inheritance *ours, const struct inheritance *theirs)
{
    return !inheritance_is_tighter(ours, theirs) &&
           (inheritance_is_tighter(theirs, ours) || ours->niceness < theirs->niceness);
}

/* Asks the daemon to exit, and returns true once the daemon has gone. A busy daemon refuses. */
static bool daemon_retire(struct connection *connection, uint64_t deadline)
{
    struct error error;
    channel_send(&connection->channel, MESSAGE_RETIRE, 0, NULL);
    return !connection_await(connection, deadline, &connection->arena, MESSAGE_DONE,
                             &(struct nothing){0}, &error) &&
           error.status != STATUS_BUSY;
}

static bool limits_check(struct connection *connection, bool may_replace, uint64_t deadline)
{
    const struct inheritance *theirs = &connection->welcome.inheritance;
    if (!theirs->limits.count && !theirs->niceness)
        return true;
    struct inheritance ours = inheritance_measure(&connection->arena);
    connection->restricted = inheritance_is_tighter(theirs, &ours);
    return !(may_replace && connection->welcome.on_demand && is_less_restricted(&ours, theirs) &&
             daemon_retire(connection, deadline));
}

static bool mounts_check(struct connection *connection, uint64_t deadline)
{
    kcache_client *client = connection->client;
    struct arena *arena = &connection->arena;
    struct file_check check = {0};
    LIST_EACH (seed, &client->settings.seeds)
        LIST_PUSH(arena, &check.paths, *seed);
    if (client->remote.address[0] == '/')
        LIST_PUSH(arena, &check.paths, client->remote.address);
    if (*client->remote.address && *client->settings.signing_key)
        LIST_PUSH(arena, &check.paths, client->settings.signing_key);
    uint64_t mounts = connection->welcome.inheritance.mounts;
    if (!check.paths.count || client->has_own_mounts || mounts == inheritance_mounts())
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

bool inherited_limits_check(struct connection *connection, bool may_replace, uint64_t deadline)
{
    return limits_check(connection, may_replace, deadline) && mounts_check(connection, deadline);
}
