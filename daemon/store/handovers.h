/* The daemon's side of the handovers (proto/published.h), of which each user has one. Only the
 * thread of the store's first connection may call these functions. A zeroed struct has none. */
#pragma once

#include "daemon/store/answer_file.h"
#include "daemon/store/use_log.h"

#define MAX_HANDOVERS 64

struct handovers {
    size_t count;
    struct user_handover {
        uid_t user;
        struct answer_file answers;
        int daemon_end, client_end;
    } items[MAX_HANDOVERS]; /* The one that was asked for longest ago is first. */
};

struct user_handover *handover_find(struct handovers *handovers, uid_t user);

/* Returns the user's handover, or NULL on failure. A new handover keeps its answers in the folder,
 * and there must be room for it among the items. */
const struct user_handover *handover_open(struct handovers *handovers, uid_t user, int folder_fd);

/* Closes the handover that was asked for longest ago. */
void handovers_close_oldest(struct handovers *handovers);

/* Adds the uses that clients have sent since the last call to the statistics. */
void handovers_collect(const struct handovers *handovers, struct arena *arena,
                       struct stats_update *update);

void handovers_close(struct handovers *handovers);
