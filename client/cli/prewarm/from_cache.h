/* kcache prewarm --from-cache: stored entries as the requests of a run. */
#pragma once

#include "client/cli/requests.h"

struct shard {
    size_t index, count;
};

struct replay {
    const struct summary *summary;
    const char *arch;
    struct texts labels; /* Those that no original entry has for this architecture. */

    /* From replay_load to replay_unload. */
    struct arena arena;
    struct parcel parcel;
    struct recording recording;
};

struct replays {
    struct replay_list LIST_OF(struct replay) list;
    struct toolchain *toolchains; /* Others than the client's, that entries were made by. */
};

/* Each stored entry, or each with the --tag, for each of the targets. Shards go by keys, so
 * it does not matter what else the store holds. */
bool replays_list(struct command *command, const struct targets *targets, struct shard shard,
                  struct replays *replays, struct error *error);
void replays_release(struct replays *replays);

/* Reads the entry's inputs, and fills in the item's wish. STATUS_NOT_FOUND if it is of a kind that
 * cannot be rebuilt. */
bool replay_load(struct command *command, struct replays *replays, struct replay *replay,
                 struct item *item);
void replay_unload(struct replay *replay);

/* Gives the new entry the old one's tags and labels. */
bool replay_mark(struct command *command, struct replay *replay, const struct item *item,
                 struct error *error);
