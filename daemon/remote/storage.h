/* Defines the interface through which kcache-remote gets and puts named objects in a folder, an
 * HTTP server or an S3 bucket. Each struct storage is for one thread, and its calls block. No error
 * message contains a secret. */
#pragma once

#include "proto/messages.h"

/* An object as a get found it. */
struct stored_object {
    bool exists;
    struct bytes content;
    const char *etag; /* NULL unless a server gave a strong ETag. */
};

struct storage {
    /* Fails with STATUS_NOT_FOUND if the object does not exist, and with STATUS_INVALID if the
     * object is larger than `limit`. */
    bool (*get)(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                struct stored_object *object, struct error *error);
    /* Replaces the object atomically: readers see the old object or the new object, never a part.
     * If `expected` is not NULL and the object is no longer that, it fails with STATUS_RETRY. A
     * server may ignore that condition, or refuse every put that has one. */
    bool (*put)(struct storage *storage, struct arena *arena, const char *name,
                struct bytes content, const struct stored_object *expected, struct error *error);
    const struct remote_config *remote;
    void *connection;
    uint64_t deadline; /* The clock_microseconds time by which every get must end, or 0. */
};

static inline bool stored_objects_equal(const struct stored_object *a,
                                        const struct stored_object *b)
{
    return a->exists == b->exists && bytes_equal(a->content, b->content);
}

/* Each storage borrows the remote config, and lives as long as the process. */
struct storage folder_storage(const struct remote_config *remote);
struct storage http_storage(const struct remote_config *remote); /* Also handles S3. */
