/* Keeps the published answers (proto/published.h) true to the store. Only code in daemon/store/
 * uses this header. Each function takes the store's first connection.
 *
 * The table `published` has a row for each answer. The row is committed before the file appears,
 * and the file is deleted before any change that makes it untrue is committed. So a crash at any
 * moment leaves no untrue answer. */
#pragma once

#include "daemon/store/sql.h"

/* Call this before the database is opened. It keeps the answers that an earlier daemon left, if
 * nothing has changed the store since that daemon stopped. */
void publisher_start(struct store *store);

/* Makes the answers void if another program has written to the database since the last check. Call
 * this after the database is opened, and before it is closed. publisher_enter calls it too. */
void publisher_check(struct store *store);

/* Call this after the database is closed. */
void publisher_stop(struct store *store);

/* Call these at the start and the end of each piece of work. publisher_enter counts the hits that
 * clients have logged. */
void publisher_enter(struct store *store);
void publisher_leave(struct store *store);

/* Counts the last uses, and ends the handovers. Call this before the database is closed. */
void publisher_settle(struct store *store);

/* Deletes a few answers, inside a transaction. Returns true if more are left. */
bool publisher_shrink(struct store *store);

/* Publishes the answer, unless it is too large or the folder cannot be used. */
bool publisher_add(struct store *store, uid_t owner, const struct query *query,
                   const struct answer *answer, struct error *error);

/* These functions delete the answers that a change is about to make untrue. Call them inside the
 * change's transaction. One user's change leaves the others' answers, or they could tell what it
 * was. */
void unpublish_entry(struct store *store, uint64_t id);
void unpublish_digest(struct store *store, uid_t owner, struct hash digest);
void unpublish_label(struct store *store, const char *label);

/* Returns the disk space that the answers and the use log take. */
uint64_t publisher_bytes(const struct store *store);

/* Returns the part of the store's limit, `limit`, that is kept for the answers and the use log. */
uint64_t publisher_share(const struct store *store, uint64_t limit);
