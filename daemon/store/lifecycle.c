#include "daemon/store/lifecycle.h"

#include "daemon/store/publisher.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uint64_t store_disk_bytes(const struct store *store)
{
    return database_bytes(store) + publisher_bytes(store);
}

static void reader_open(struct store *reader)
{
    if (reader->first->database)
        database_open(reader);
    else
        reader->closed = reader->first->closed;
}

void store_reopen(struct store *first)
{
    store_unpublish(first);
    for (struct store *reader = first->next; reader; reader = reader->next) {
        pthread_mutex_lock(&reader->lock);
        database_close_untouched(reader);
    }
    first->changes++; /* What the readers have found until now must not be published. */
    database_close_untouched(first);
    cache_database_open(first);
    for (struct store *reader = first->next; reader; reader = reader->next) {
        reader_open(reader);
        pthread_mutex_unlock(&reader->lock);
    }
}

static struct store *store_make(const struct store_options *options)
{
    struct store *store = memory_new(sizeof *store);
    store->first = store;
    store->options = *options;
    store->limit = options->max_bytes;
    pthread_mutex_init(&store->lock, NULL);
    if (options->path)
        store->file = store->options.path = arena_text(&store->arena, options->path);
    return store;
}

static bool is_cache_file(const struct store *store)
{
    return store->options.role == STORE_CACHE && store->file;
}

struct store *store_new(const struct store_options *options)
{
    struct store *store = store_make(options);
    if (options->role == STORE_NEW_BUNDLE) {
        store->file = arena_format(&store->arena, "%s/.kcache-%d-%llu",
                                   path_folder(&store->arena, options->path), (int)getpid(),
                                   (unsigned long long)clock_date());
    }
    if (is_cache_file(store) && options->publishes)
        publisher_start(store);
    if (!is_cache_file(store))
        database_open(store);
    else if (cache_database_open(store))
        store_unpublish(store);
    publisher_check(store);
    return store;
}

struct store *store_reader(struct store *first)
{
    struct store *reader = store_make(&first->options);
    reader->first = first;
    reader->next = first->next;
    first->next = reader;
    reader_open(reader);
    return reader;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_free(store->next);
    store_free(store->seeds);
    if (store->options.role == STORE_DAMAGED_DB ||
        (is_cache_file(store) && !store_is_current(store))) {
        store_unpublish(store);
        database_close_untouched(store);
    }
    if (store->database)
        publisher_settle(store);
    publisher_check(store);
    database_close(store);
    publisher_stop(store);
    if (store->options.role == STORE_NEW_BUNDLE)
        unlink(store->file);
    ZSTD_freeCCtx(store->compressor);
    ZSTD_freeDCtx(store->decompressor);
    pthread_mutex_destroy(&store->lock);
    arena_release(&store->arena);
    free(store);
}

bool store_is_open(const struct store *store, struct error *error)
{
    *error = store->closed;
    return store->database;
}

bool store_enter(struct store *store)
{
    store->heartbeat = clock_microseconds();
    pthread_mutex_lock(&store->lock);
    if (store != store->first || !is_cache_file(store))
        return false;
    bool was_open = store->database;
    schema_check_if_doubted(store);
    if (!store->damaged && !store->stale && store_is_current(store)) {
        publisher_enter(store);
        return false;
    }
    store_reopen(store);
    return was_open || store->database;
}

void store_leave(struct store *store)
{
    if (!store->database && store != store->first)
        store->first->stale = true;
    publisher_leave(store);
    pthread_mutex_unlock(&store->lock);
    store->heartbeat = 0;
}

uint64_t store_stalled_microseconds(const struct store *store)
{
    uint64_t heartbeat = store->heartbeat;
    uint64_t now = clock_microseconds();
    return heartbeat && now > heartbeat ? now - heartbeat : 0;
}

void store_set_limit(struct store *store, uint64_t max_bytes, uint64_t published_bytes,
                     uint64_t hot_bytes)
{
    store->limit = max_bytes;
    store->publish_limit = published_bytes;
    store->hot_limit = hot_bytes;
}

uint64_t store_changes(const struct store *store)
{
    return store->first->changes;
}

const struct store_health *store_health(const struct store *store)
{
    return &store->health;
}

bool store_finish_bundle(struct store *store, uint64_t recipe, struct error *error)
{
    if (store->options.role != STORE_NEW_BUNDLE || !store->database)
        return FAIL(error, STATUS_INVALID, "there is no bundle to seal");
    RUN(store, "INSERT INTO counters VALUES (?, '" RECIPE_COUNTER "', ?)", NUMBER(OWNER_SHARED),
        NUMBER(recipe));
    if (!sql_end(store, error))
        return false;
    database_close(store);
    error_set(&store->closed, STATUS_INVALID, "the bundle has been sealed");

    int fd = open(store->file, O_RDWR | O_CLOEXEC);
    bool finished = fd >= 0 && fchmod(fd, store->options.mode) == 0 && fsync(fd) == 0 &&
                    rename(store->file, store->options.path) == 0 &&
                    file_sync_name(store->options.path);
    if (!finished)
        error_set(error, STATUS_IO, "cannot write %s: %s", store->options.path,
                  error_describe(errno));
    if (fd >= 0)
        close(fd);
    return finished;
}
