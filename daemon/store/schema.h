/* The database's schema, and how a connection is set up for each role. */
#pragma once

#include "daemon/store/sql.h"

/* Creates the tables in an empty database. Leaves one of a later format untouched. */
bool schema_ready(struct store *store, struct error *error);

/* True only on evidence: the database is open, and SQLite cannot read its schema, or a table, an
 * index or a trigger of ours is missing or altered. */
bool schema_is_damaged(struct store *store);
