/* Reads and writes the objects that say which entries were used. A run's record lets another
 * machine fetch them ahead, and a list of uses keeps them from `kcache remote gc`. Both hold only
 * hashes. */
#include "daemon/remote/index.h"
#include "daemon/remote/operations.h"
#include "lib/base/table.h"

/* Returns the hints with the signers under whose names the entries were uploaded. */
static bool hints_complete(const struct remote_config *remote, struct arena *arena,
                           const struct hints *given, struct hints *hints, struct error *error)
{
    EVP_PKEY *key = *remote->signing_key ? signing_key_load(remote->signing_key, error) : NULL;
    struct bytes own = signing_key_signer(arena, key);
    EVP_PKEY_free(key);
    LIST_EACH (hint, given)
        LIST_PUSH(arena, hints,
                  {hint->digest, hint->key, hint->is_own ? own : hint->signer, hint->size});
    return own.size || !*remote->signing_key;
}

bool run_read(struct storage *storage, struct arena *arena, const struct remote_request *message,
              struct remote_reply *reply, struct error *error)
{
    struct stored_object object;
    struct run_record record;
    if (!storage->get(storage, arena, object_name(arena, OBJECT_RUN, message->name), RUN_MAX_BYTES,
                      &object, error))
        return !error_is_fatal(error);
    if (record_unwrap(arena, object.content, RUN_MAX_BYTES, &run_record_schema, &record))
        reply->hints = record.hints;
    reply->bytes = storage->received;
    return true;
}

/* A thousand machines may end the same run at once, and then only read the record. */
bool run_write(struct storage *storage, struct arena *arena, const struct remote_request *message,
               struct remote_reply *reply, struct error *error)
{
    struct run_record record = {0};
    if (!hints_complete(storage->remote, arena, &message->hints, &record.hints, error) ||
        !run_read(storage, arena, message, reply, error))
        return false;
    struct table known = {0};
    LIST_EACH (hint, &reply->hints)
        table_add(&known, arena_new(arena, 1, sizeof(struct table_link)), KEY_OF(hint->key), hint);
    /* A record that has all of the hints stays, unless most of it has gone out of use. */
    bool is_same = message->is_partial || 2 * record.hints.count > reply->hints.count;
    LIST_EACH (hint, &record.hints) {
        const struct hint *old = table_find(&known, KEY_OF(hint->key));
        is_same &= old && bytes_equal(old->signer, hint->signer);
    }
    table_clear(&known);
    reply->hints.count = 0;
    return is_same || storage->put(storage, arena, object_name(arena, OBJECT_RUN, message->name),
                                   record_wrap(arena, &run_record_schema, &record), NULL, error);
}

/* The list is named by its content, so the machines of one rollout leave few lists between them. */
bool uses_write(struct storage *storage, struct arena *arena, const struct remote_request *message,
                struct remote_reply *reply, struct error *error)
{
    (void)reply;
    struct hints hints = {0};
    struct use_list list = {0};
    if (!hints_complete(storage->remote, arena, &message->hints, &hints, error))
        return false;
    LIST_EACH (hint, &hints)
        LIST_PUSH(arena, &list.objects, entry_object_hash(hint->key, hint->signer));
    struct bytes object = record_wrap(arena, &use_list_schema, &list);
    return storage->put(storage, arena, object_name(arena, OBJECT_USES, hash_of(object)), object,
                        NULL, error);
}
