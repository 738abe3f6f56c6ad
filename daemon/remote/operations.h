/* Declares what kcache-remote does for each enum remote_operation. An operation fails only if the
 * remote itself does. A missing, damaged or untrusted object gives a reply with no entry. */
#pragma once

#include "daemon/remote/storage.h"

typedef bool operation_function(struct storage *storage, struct arena *arena,
                                const struct remote_request *message, struct remote_reply *reply,
                                struct error *error);

/* entries.c */
operation_function entry_fetch, entry_publish, entry_prefetch;

/* Returns true if the index lists an entry that a fetch would try. */
bool entry_is_listed(struct storage *storage, struct arena *arena,
                     const struct remote_request *message);

/* records.c */
operation_function run_read, run_write, uses_write;

/* lease.c */
operation_function lease_step;

/* upkeep.c */
operation_function remote_list, remote_evict;
