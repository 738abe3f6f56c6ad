/* Defines the tables of a store's database, and configures a connection for each store role. */
#pragma once

#include "daemon/store/sql.h"

/* Checks the database's format, configures the connection, and creates the tables if the database
 * is empty. If the format is newer, it fails and leaves the database untouched. */
bool schema_ready(struct store *store, struct error *error);

/* Returns true only if there is evidence of damage in an open database. Either SQLite cannot read
 * the schema, or one of kcache's tables, indexes or triggers is missing or altered. */
bool schema_is_damaged(struct store *store);
