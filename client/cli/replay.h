/* kcache prewarm --from-cache: stored entries as the requests of a run. */
#pragma once

#include "client/cli/requests.h"

struct replay {
    const struct summary *summary;
    const char *arch;
    struct texts labels; /* Those that no entry has for this architecture yet. */

    /* From replay_load to replay_unload. */
    struct arena arena;
    struct parcel parcel;
    struct recording recording;
};

struct replays {
    struct replay_list LIST_OF(struct replay) list;
    struct toolchain *toolchains; /* Others than the client's, that entries were made by. */
};

/* Each stored entry, or each with the --tag, for each of the targets. */
bool replays_list(struct command *command, const struct targets *targets, struct replays *replays,
                  struct error *error);
void replays_release(struct replays *replays);

/* Reads the entry's inputs, and fills in the item's wish. STATUS_NOT_FOUND if it is of a kind that
 * cannot be rebuilt. */
bool replay_load(struct command *command, struct replays *replays, struct replay *replay,
                 struct item *item);
void replay_unload(struct replay *replay);

/* Gives the new entry the old one's tags and labels. */
bool replay_mark(struct command *command, struct replay *replay, struct hash key,
                 struct error *error);
