/* Defines the interface through which kcache-remote gets and puts named objects in a folder, an
 * HTTP server or an S3 bucket. Each struct storage is for one thread, and its calls block. No error
 * message contains a secret. */
#pragma once

#include "proto/messages.h"

struct storage {
    /* Fails with STATUS_NOT_FOUND if the object does not exist, and with STATUS_INVALID if the
     * object is larger than `limit`. */
    bool (*get)(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                struct bytes *object, struct error *error);
    /* Replaces the object atomically: readers see the old object or the new object, never a
     * part. */
    bool (*put)(struct storage *storage, struct arena *arena, const char *name, struct bytes object,
                struct error *error);
    const struct remote_config *remote;
    void *connection;
    uint64_t deadline; /* The clock_microseconds time by which every get must end, or 0. */
};

/* Each storage borrows the remote config, and lives as long as the process. */
struct storage folder_storage(const struct remote_config *remote);
struct storage http_storage(const struct remote_config *remote); /* Also handles S3. */
