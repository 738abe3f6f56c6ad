/* Writes and verifies bundles, which are files that hold cache entries. A private daemon owns the
 * bundle's file. So the shared daemon never opens a user's file, and a command that dies leaves
 * nothing behind. */
#pragma once

#include "cli/overwrite.h"

struct bundle {
    struct command *command;
    const char *path; /* Absolute. */
    struct recipe recipe;
    struct connection *connection;
    uint64_t lacks; /* The parts that --strip leaves out, as STRIPPED_ bits. */
    size_t entries, not_signed;
    bool has_new_labels; /* The user gives the labels now, so they do not come from the cache. */
};

bool file_is_bundle(const char *path);

/* Returns true if the file is a bundle, or if its name says that it should be one. */
bool path_names_bundle(const char *path);

/* Starts a new bundle for `path`. Prints any error, and returns an exit status. */
int bundle_begin(struct bundle *bundle, struct command *command, const char *path,
                 struct recipe recipe);

/* Copies an entry from the cache to the bundle, with `labels` in place of the entry's own labels.
 * `packed` is set to the copy, which lives in `arena`. Fails with STATUS_UNTRACKED if the entry
 * must not leave this machine. */
bool bundle_add(struct bundle *bundle, struct arena *arena, struct hash key,
                const struct texts *labels, struct packed_entry *packed, struct error *error);

/* Fails if something at the bundle's path would be lost. Call this after the last bundle_add. */
bool bundle_check(struct bundle *bundle, struct error *error);

/* Completes the bundle, and moves the file to its final path. */
bool bundle_finish(struct bundle *bundle, struct error *error);

/* Stops the private daemon. If the bundle was not finished, its file is gone when this returns. */
void bundle_release(struct bundle *bundle);

/* Opens an existing bundle and verifies all of it. Returns a connection to the bundle's private
 * daemon, which the caller frees, or NULL if the bundle cannot be read at all. Signatures are
 * checked if `signatures` is set, or if they are required. */
struct connection *bundle_verify(struct command *command, const char *path, bool signatures,
                                 struct report *report, struct error *error);
