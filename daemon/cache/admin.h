/* Handles the administrative requests, which list, copy, label, remove, verify and count the
 * entries in the store. */
#pragma once

#include "daemon/cache/request.h"

struct admin_task;

/* One step of an operation. It runs on a database thread, and fills in the request's reply. */
typedef bool admin_step(struct admin_task *admin, struct peer_request *request, struct store *store,
                        struct error *error);

admin_step admin_list, admin_pack, admin_input, admin_files_compare, admin_verify, admin_repair,
    admin_stats, admin_zero_stats, admin_label_or_tag, admin_put, admin_finish_bundle, admin_remove,
    admin_gc;

struct admin_operation {
    enum message_type reply;
    /* `read` runs first, on the scanner thread. `write` then runs on the writer thread. */
    admin_step *read, *write;
    bool removes;
};

/* Takes ownership of the request. The operation runs after the latest statistics have been written,
 * so it sees every hit so far. It does not run on the reader thread, so it delays no hit. */
void admin_begin(struct peer_request *request, const struct admin_operation *operation);

/* Answers STATUS, without waiting for the store. */
void admin_status(struct peer_request *request);
