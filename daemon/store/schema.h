/* The database's schema, and how a connection is set up for each role. */
#pragma once

#include "daemon/store/sql.h"

/* Creates the tables in an empty database. Leaves one of a later format untouched. */
bool schema_ready(struct store *store, struct error *error);
