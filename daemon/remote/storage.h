/* Somewhere that objects can be got and put by name. One struct storage is for one thread, and its
 * calls wait. No error quotes a secret. */
#pragma once

#include "proto/messages.h"

struct storage {
    /* An object that does not exist is STATUS_NOT_FOUND, and one past `limit` STATUS_INVALID. */
    bool (*get)(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                struct bytes *object, struct error *error);
    /* Readers see the old object or the new, never a part. */
    bool (*put)(struct storage *storage, struct arena *arena, const char *name, struct bytes object,
                struct error *error);
    const struct remote_config *remote;
    void *connection;
    uint64_t deadline; /* If not 0, a reading of clock_microseconds by which every get must end. */
};

/* Each borrows the site, and lives as long as the process. */
struct storage folder_storage(const struct remote_config *remote);
struct storage http_storage(const struct remote_config *remote); /* S3 too. */
