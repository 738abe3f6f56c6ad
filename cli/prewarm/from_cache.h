/* Turns stored entries into requests for other architectures, for `kcache prewarm --from-cache`. */
#pragma once

#include "cli/requests.h"

struct shard {
    size_t index, count;
};

struct rebuild {
    const struct summary *summary;
    const char *arch;
    /* The entry's labels, except those that another entry has claimed for `arch`. */
    struct texts labels;

    /* These members are valid from rebuild_load until rebuild_unload. */
    struct arena arena;
    struct packed_entry packed;
    struct recording recording;
};

struct rebuilds {
    struct rebuild_list LIST_OF(struct rebuild) list;
    /* The toolchains, other than the client's, that made the entries. */
    struct toolchain *toolchains;
};

/* Lists a rebuild for each stored entry and each target. With --tag, only entries with that tag are
 * listed. An entry's key decides its shard, so the rest of the store does not affect the shard. */
bool rebuilds_list(struct command *command, const struct targets *targets, struct shard shard,
                   struct rebuilds *rebuilds, struct error *error);
void rebuilds_release(struct rebuilds *rebuilds);

/* Reads the entry's inputs, and fills in the request's job spec. The status is STATUS_NOT_FOUND if
 * the entry cannot be rebuilt. */
bool rebuild_load(struct command *command, struct rebuilds *rebuilds, struct rebuild *rebuild,
                  struct pending_request *pending);
void rebuild_unload(struct rebuild *rebuild);

/* Gives the new entry the tags and labels of the original entry. */
bool rebuild_copy_labels_and_tags(struct command *command, struct rebuild *rebuild,
                                  const struct pending_request *pending, struct error *error);
