/* The daemon's side of the use log (proto/published.h). Only the thread of the store's first
 * connection may call these functions. */
#pragma once

#include "daemon/store/store.h"
#include "proto/published.h"

struct use_log {
    int fd; /* -1 if there is no log. */
    struct use_log_header header;
    /* The log that this one replaced, or -1. A client that had opened it may still append to it. */
    int former_fd;
    uint64_t former_collected;
};

/* Opens the log that an earlier daemon left in the folder. Returns false if there is none. */
bool use_log_open(struct use_log *log, int folder_fd);

/* Replaces the log with an empty, locked one that has the same header. */
bool use_log_replace(struct use_log *log, int folder_fd);

/* Takes the lock, which tells clients that this daemon keeps the published answers true. */
bool use_log_lock(const struct use_log *log);

/* Writes the header, if it differs from the one in `log`. */
void use_log_update(struct use_log *log, struct use_log_header header);

/* Returns false if the log has been deleted or overwritten. */
bool use_log_is_intact(const struct use_log *log);

/* Returns the uses that have been appended since the last call, as statistics. */
struct stats_update use_log_collect(struct use_log *log, struct arena *arena);

void use_log_close(struct use_log *log);

struct published_uses LIST_OF(struct published_use);

/* Appends those of a client's uses that are valid to the list. */
void uses_take(struct arena *arena, const struct published_use *given, size_t count,
               struct published_uses *uses);

/* Adds one user's uses to the statistics. It sorts the list. */
void uses_sum(struct arena *arena, uid_t owner, struct published_uses *uses,
              struct stats_update *update);
