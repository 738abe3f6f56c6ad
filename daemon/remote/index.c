#include "daemon/remote/index.h"

#include "daemon/remote/web.h"

#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>

#define INDEX_ATTEMPTS 16
#define ITEM_OVERHEAD_BYTES 128

bool index_get(struct storage *storage, struct arena *arena, const char *name, struct index *index,
               struct stored_object *object, struct error *error)
{
    bool intact = storage->get(storage, arena, name, INDEX_MAX_BYTES, object, error) &&
                  (record_unwrap(arena, object->content, INDEX_MAX_BYTES, &index_schema, index) ||
                   FAIL(error, STATUS_INVALID, "%s/%s is damaged, or is not kcache's",
                        storage->remote->address, name));
    if (!intact)
        *index = (struct index){0};
    return intact;
}

bool error_is_fatal(const struct error *error)
{
    return error->status != STATUS_NOT_FOUND && error->status != STATUS_INVALID &&
           error->status != STATUS_UNTRUSTED;
}

uint64_t nonce_make(void)
{
    uint64_t nonce;
    if (RAND_bytes((uint8_t *)&nonce, sizeof nonce) != 1)
        abort();
    return nonce;
}

static size_t item_bytes(const struct index_item *item)
{
    return ITEM_OVERHEAD_BYTES + strlen(item->arch) + strlen(item->build) + strlen(item->name) +
           item->signer.size + item->marks.size;
}

/* Returns the index with the item first, and as many of the others as fit. `listed` says whether it
 * had the item already. */
static struct index index_extend(struct arena *arena, const struct index *index,
                                 const struct index_item *item, bool *listed)
{
    struct index updated = {.nonce = nonce_make()};
    size_t bytes = item_bytes(item);
    LIST_PUSH(arena, &updated.items, *item);
    *listed = false;
    LIST_EACH (other, &index->items) {
        bool same = hash_equal(other->key, item->key) && bytes_equal(other->signer, item->signer);
        *listed |= same;
        bytes += same ? 0 : item_bytes(other);
        if (!same && updated.items.count < MAX_INDEX_ITEMS && bytes < INDEX_MAX_BYTES / 8 * 7)
            LIST_PUSH(arena, &updated.items, *other);
    }
    return updated;
}

static bool item_write(struct storage *storage, struct arena *arena, const char *name,
                       const struct index_item *item, struct error *error)
{
    struct stored_object before = {0};
    bool refused = false;
    for (unsigned attempt = 0; attempt < INDEX_ATTEMPTS; attempt++) {
        struct index index;
        struct stored_object now;
        bool listed;
        if (!index_get(storage, arena, name, &index, &now, error) && error_is_fatal(error))
            return false;
        struct index updated = index_extend(arena, &index, item, &listed);
        /* A server that refuses a write to an unchanged index does not understand the condition. */
        bool lacks_conditions = refused && stored_objects_equal(&now, &before);
        /* The index is written at least once, even if it already lists the entry, so that the index
         * expires no sooner than the entry. */
        if (listed && attempt && !lacks_conditions)
            return true;
        before = now;
        refused = !storage->put(storage, arena, name, record_wrap(arena, &index_schema, &updated),
                                lacks_conditions ? NULL : &now, error);
        if (refused && error->status != STATUS_RETRY)
            return false;
        if (refused && attempt)
            web_retry_await(attempt, 0, 0);
    }
    return FAIL(error, STATUS_IO,
                refused ? "other machines kept changing an index of %s"
                        : "%s does not give back what is put there",
                storage->remote->address);
}

bool index_add(struct storage *storage, struct arena *arena, const char *name,
               const struct index_item *item, struct error *error)
{
    /* These locks keep this process's threads from racing to rewrite one index. */
    static pthread_mutex_t locks[16] = {[0 ... 15] = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_t *lock = &locks[hash_short_of(bytes_of_text(name)) % COUNT_OF(locks)];
    pthread_mutex_lock(lock);
    bool added = item_write(storage, arena, name, item, error);
    pthread_mutex_unlock(lock);
    return added;
}
