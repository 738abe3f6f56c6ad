/* A bundle being written. A private daemon owns the file, so the shared one opens none of a user's,
 * and a command that dies leaves nothing behind. */
#pragma once

#include "client/cli/command.h"

struct bundle {
    struct connection *connection;
    uint64_t lacks; /* From --strip. */
    size_t entries;
    bool warned;
};

/* Returns an exit status, having reported any failure. */
int bundle_begin(struct bundle *bundle, struct command *command, const char *path);

/* Copies an entry from the cache, with these labels in place of its own, and leaves the parcel in
 * the arena. */
bool bundle_add(struct bundle *bundle, struct arena *arena, struct hash key,
                const struct texts *labels, struct packed_entry *packed, struct error *error);

/* Puts the file in its place. */
bool bundle_finish(struct bundle *bundle, struct error *error);

/* Returns once what was not sealed is gone. */
void bundle_release(struct bundle *bundle);

/* Opens it and checks all of it. NULL if it cannot be read at all. */
struct connection *bundle_verify(struct command *command, const char *path, struct report *report,
                                 struct error *error);
