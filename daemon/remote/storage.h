/* Defines the interface through which kcache-remote gets, puts, lists and removes named objects in
 * a folder, an HTTP server or an S3 bucket. Each struct storage is for one thread, and its calls
 * block. No error message contains a secret. */
#pragma once

#include "proto/messages.h"

/* An object as a get found it. */
struct stored_object {
    bool exists;
    struct bytes content;
    const char *etag; /* NULL unless a server gave a strong ETag. */
};

struct listed_object {
    const char *name; /* It starts with STORAGE_FOLDER. */
    uint64_t size;
    uint64_t modified; /* In microseconds since 1970, by the storage's clock. */
};
struct listed_objects LIST_OF(struct listed_object);

#define STORAGE_FOLDER "v1/"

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
    /* Succeeds if the object does not exist. `expected` is as for a put. */
    bool (*remove)(struct storage *storage, struct arena *arena, const char *name,
                   const struct stored_object *expected, struct error *error);
    /* Lists the objects in STORAGE_FOLDER, whether or not they are kcache's. */
    bool (*list)(struct storage *storage, struct arena *arena, struct listed_objects *objects,
                 struct error *error);
    const struct remote_config *remote;
    void *connection;

    /* If set, this is told whenever the work has moved on, and may take this much more time. */
    void (*on_progress)(struct storage *storage, uint64_t milliseconds);
    uint64_t received, sent; /* The sizes of the objects so far. */
};

/* Says that the work has moved on, and has `bytes` to unpack or to copy next. */
static inline void storage_progress(struct storage *storage, uint64_t bytes)
{
    const uint64_t slowest_bytes_per_millisecond = 20000;
    if (storage->on_progress)
        storage->on_progress(storage, storage->remote->fetch_milliseconds +
                                          bytes / slowest_bytes_per_millisecond);
}

static inline bool stored_objects_equal(const struct stored_object *a,
                                        const struct stored_object *b)
{
    return a->exists == b->exists && bytes_equal(a->content, b->content);
}

/* Each storage borrows the remote config, and lives as long as the process. */
struct storage folder_storage(const struct remote_config *remote);
struct storage http_storage(const struct remote_config *remote); /* Also handles S3. */

static inline struct storage storage_of(const struct remote_config *remote)
{
    return (remote->address[0] == '/' ? folder_storage : http_storage)(remote);
}
