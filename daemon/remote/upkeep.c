/* Lists a remote's entries, and evicts those that were least recently used.
 *
 * An entry's object goes before its item in the index. So a reader at worst misses, and a gc that
 * is killed leaves only items that the next one removes. */
#include "daemon/remote/operations.h"
#include "daemon/remote/survey.h"
#include "lib/base/clock.h"

#include <stdlib.h>

#define PRUNE_ATTEMPTS 4

static void entry_describe(struct arena *arena, const struct surveyed_object *entry,
                           struct listing *listing)
{
    const struct index_item *item = entry->item;
    LIST_PUSH(arena, &listing->entries,
              {item ? item->key : entry->hash, arena_text(arena, item ? item->name : ""),
               arena_text(arena, item ? item->arch : ""), .bytes = entry->listed.size,
               .created = entry->listed.modified, .used = entry->used, .arrival = ARRIVAL_REMOTE,
               .signer = item ? signer_format(arena, item->signer) : ""});
}

struct object_order LIST_OF(struct surveyed_object *);

static int use_compare(const void *left, const void *right)
{
    const struct surveyed_object *a = *(struct surveyed_object *const *)left;
    const struct surveyed_object *b = *(struct surveyed_object *const *)right;
    return (a->used > b->used) - (a->used < b->used);
}

/* Returns the entries and the runs, with the least recently used first. */
static struct object_order objects_order(struct arena *arena, const struct survey *survey)
{
    struct object_order order = {0};
    LIST_EACH (object, &survey->objects)
        if (object->kind == OBJECT_ENTRY || object->kind == OBJECT_RUN)
            LIST_PUSH(arena, &order, object);
    if (order.count)
        qsort(order.items, order.count, sizeof(struct surveyed_object *), use_compare);
    return order;
}

bool remote_list(struct storage *storage, struct arena *arena, const struct remote_request *message,
                 struct remote_reply *reply, struct error *error)
{
    (void)message;
    struct survey survey;
    bool listed = survey_make(storage, arena, &survey, error);
    struct object_order order = objects_order(arena, &survey);
    for (size_t i = order.count; listed && i-- > 0;)
        if (order.items[i]->kind == OBJECT_ENTRY)
            entry_describe(arena, order.items[i], &reply->listing);
    LIST_EACH (object, &survey.objects)
        reply->bytes += object->listed.size;
    survey_release(&survey);
    return listed;
}

/* Each entry is charged an equal part of the indexes and the lists of uses, which shrink with it.
 */
static void evictions_choose(struct arena *arena, const struct survey *survey,
                             const struct gc_request *gc, struct remote_reply *reply)
{
    uint64_t now = clock_date();
    uint64_t shared = 0;
    uint64_t entries = 0;
    LIST_EACH (object, &survey->objects) {
        object->is_evicted = (object->kind == OBJECT_LEASE || object->kind == OBJECT_KIND_COUNT) &&
                             object->used + SETTLED_MICROSECONDS < now;
        reply->bytes += object->is_evicted ? 0 : object->listed.size;
        shared +=
            object->kind == OBJECT_INDEX || object->kind == OBJECT_USES ? object->listed.size : 0;
        entries += object->kind == OBJECT_ENTRY;
    }
    struct object_order order = objects_order(arena, survey);
    LIST_EACH (each, &order) {
        struct surveyed_object *object = *each;
        uint64_t age = now > object->used ? (now - object->used) / MILLISECOND : 0;
        object->is_evicted =
            (gc->by_size && reply->bytes > gc->max_bytes) || (gc->by_age && age > gc->max_age);
        if (!object->is_evicted)
            break;
        reply->bytes -= object->listed.size;
        if (object->kind == OBJECT_ENTRY && entries) {
            reply->bytes -= shared / entries;
            shared -= shared / entries--;
            entry_describe(arena, object, &reply->listing);
        }
    }
}

static bool object_evict(struct storage *storage, struct arena *arena, const struct survey *survey,
                         struct surveyed_object *object, struct error *error)
{
    (void)survey;
    return !object->is_evicted || storage->remove(storage, arena, object->listed.name, NULL, error);
}

static bool item_seems_gone(const struct survey *survey, const struct index_item *item)
{
    const struct surveyed_object *entry =
        survey_find(survey, entry_object_hash(item->key, item->signer));
    return !entry || entry->is_evicted;
}

/* The entry may have been uploaded since the survey, so the remote is asked. A writer puts its
 * entry before it rewrites the index, so a later upload fails the condition on the index. */
static bool item_is_gone(struct storage *storage, struct arena *arena, const struct survey *survey,
                         const struct index_item *item)
{
    struct error error;
    const char *name = object_name(arena, OBJECT_ENTRY, entry_object_hash(item->key, item->signer));
    return item_seems_gone(survey, item) &&
           !storage->get(storage, arena, name, LEASE_MAX_BYTES, &(struct stored_object){0},
                         &error) &&
           error.status == STATUS_NOT_FOUND;
}

/* An index that others keep changing is left for the next gc. A damaged one is removed. */
static bool index_prune(struct storage *storage, struct arena *arena, const struct survey *survey,
                        struct surveyed_object *object, struct error *error)
{
    const char *name = object->listed.name;
    bool is_needed = object->kind == OBJECT_INDEX && !object->index.items.count;
    LIST_EACH (item, &object->index.items)
        is_needed |= item_seems_gone(survey, item);
    struct stored_object before = {0};
    for (unsigned attempt = 0; is_needed && attempt < PRUNE_ATTEMPTS; attempt++) {
        struct index index;
        struct stored_object now;
        if (!index_get(storage, arena, name, &index, &now, error) && !now.exists)
            return !error_is_fatal(error);
        struct index kept = {.nonce = nonce_make()};
        LIST_EACH (item, &index.items)
            if (!item_is_gone(storage, arena, survey, item))
                LIST_PUSH(arena, &kept.items, *item);
        /* A server that refuses a change to an unchanged index does not understand the condition.
         */
        const struct stored_object *expected = stored_objects_equal(&now, &before) ? NULL : &now;
        if (kept.items.count
                ? storage->put(storage, arena, name, record_wrap(arena, &index_schema, &kept),
                               expected, error)
                : storage->remove(storage, arena, name, expected, error))
            return true;
        if (error->status != STATUS_RETRY)
            return false;
        before = now;
    }
    return true;
}

/* A list of uses goes only when settled lists have later uses of all that it names. Another gc may
 * be listing the remote, and must not find an entry unused. */
static void lists_choose(const struct survey *survey)
{
    LIST_EACH (object, &survey->objects) {
        object->is_evicted |= object->kind == OBJECT_USES;
        LIST_EACH (hash, &object->list.objects) {
            const struct surveyed_object *used = survey_find(survey, *hash);
            object->is_evicted &=
                !used || used->is_evicted || used->long_used > object->listed.modified;
        }
    }
}

bool remote_evict(struct storage *storage, struct arena *arena,
                  const struct remote_request *message, struct remote_reply *reply,
                  struct error *error)
{
    struct survey survey;
    bool done = survey_make(storage, arena, &survey, error);
    if (done) {
        evictions_choose(arena, &survey, &message->gc, reply);
        lists_choose(&survey);
    }
    done = done && (message->gc.is_dry_run ||
                    (survey_visit(&survey, storage->remote, object_evict, error) &&
                     survey_visit(&survey, storage->remote, index_prune, error)));
    survey_release(&survey);
    return done;
}
