/* What people ask of the store: listing, moving, labelling, removing, checking and counting. */
#pragma once

#include "daemon/cache/request.h"

struct admin_task;

/* One step of an operation. It runs on a database thread, and fills in the call's reply. */
typedef bool admin_step(struct admin_task *admin, struct peer_request *request, struct store *store,
                        struct error *error);

admin_step admin_list, admin_pack, admin_input, admin_files_compare, admin_verify, admin_repair,
    admin_stats, admin_mark, admin_put, admin_finish_bundle, admin_remove, admin_gc;

struct admin_operation {
    enum message_type reply;
    admin_step *read,
        *write; /* The first runs on the browser, and the second then on the writer. */
    bool removes;
};

/* Takes over the call. The operation runs after the latest statistics have been written, so it sees
 * every hit so far. It does not run on the thread that serves hits, so it delays none. */
void admin_begin(struct peer_request *request, const struct admin_operation *operation);

/* Answers STATUS, without waiting for the store. */
void admin_status(struct peer_request *request);
