/* kcache prewarm --from-cache: stored entries as the requests of a run. */
#pragma once

#include "client/cli/requests.h"

struct shard {
    size_t index, count;
};

struct rebuild {
    const struct summary *summary;
    const char *arch;
    struct texts labels; /* Those that no original entry has for this architecture. */

    /* From rebuild_load to replay_unload. */
    struct arena arena;
    struct packed_entry packed;
    struct recording recording;
};

struct rebuilds {
    struct rebuild_list LIST_OF(struct rebuild) list;
    struct toolchain *toolchains; /* Others than the client's, that entries were made by. */
};

/* Each stored entry, or each with the --tag, for each of the targets. Shards go by keys, so
 * it does not matter what else the store holds. */
bool rebuilds_list(struct command *command, const struct targets *targets, struct shard shard,
                   struct rebuilds *rebuilds, struct error *error);
void rebuilds_release(struct rebuilds *rebuilds);

/* Reads the entry's inputs, and fills in the item's wish. STATUS_NOT_FOUND if it is of a kind that
 * cannot be rebuilt. */
bool rebuild_load(struct command *command, struct rebuilds *rebuilds, struct rebuild *rebuild,
                  struct pending_request *pending);
void rebuild_unload(struct rebuild *rebuild);

/* Gives the new entry the old one's tags and labels. */
bool rebuild_mark(struct command *command, struct rebuild *rebuild,
                  const struct pending_request *pending, struct error *error);
