#include "daemon/remote/index.h"

#include "daemon/remote/object.h"
#include "daemon/remote/web.h"
#include "lib/cuda/arch.h"

#include <pthread.h>

#define MAX_INDEX_ENTRIES 64
#define INDEX_ATTEMPTS 16

static bool damage_raise(const struct storage *storage, const char *name, struct error *error)
{
    return FAIL(error, STATUS_INVALID, "%s/%s is damaged, or is not kcache's",
                storage->remote->address, name);
}

/* If the index is absent or damaged, this function fails and leaves `index` empty. */
static bool index_get(struct storage *storage, struct arena *arena, const char *name,
                      struct index *index, struct stored_object *object, struct error *error)
{
    bool intact =
        storage->get(storage, arena, name, INDEX_MAX_BYTES, object, error) &&
        (index_unwrap(arena, object->content, index) || damage_raise(storage, name, error));
    if (!intact)
        *index = (struct index){0};
    return intact;
}

static bool error_is_fatal(const struct error *error)
{
    return error->status != STATUS_NOT_FOUND && error->status != STATUS_NOT_CACHED &&
           error->status != STATUS_INVALID;
}

static bool entry_download(struct storage *storage, struct arena *arena,
                           const struct search_criteria *wanted, const struct entry_info *info,
                           struct packed_entry *packed, struct error *error)
{
    const char *name = entry_name(arena, info->key);
    struct stored_object object;
    struct unpacked_entry parts;
    if (!storage->get(storage, arena, name, OBJECT_MAX_BYTES, &object, error))
        return false;
    const struct artifact *artifact = &parts.artifact;
    if (!entry_unwrap(arena, object.content, packed, &parts) ||
        !hash_equal(packed->key, info->key) ||
        !hash_equal(artifact->digest, wanted->query->digest) ||
        !text_equal(artifact->arch, info->arch) || !text_equal(artifact->build, info->build))
        return damage_raise(storage, name, error);
    struct entry_info actual = {info->key, artifact->arch, artifact->build, artifact->next_arch};
    if (!entry_info_rank(&actual, artifact, wanted))
        return FAIL(error, STATUS_NOT_FOUND, "it holds no code for this GPU");
    if (artifact_suspect_links(arena, artifact, packed->manifest).count)
        return FAIL(error, STATUS_NOT_FOUND, OUTDATED_TEXT);
    return !manifest_is_ruled_out(packed->manifest, wanted) ||
           FAIL(error, STATUS_NOT_FOUND, "it was made from other headers");
}

/* Searches the index of one architecture. A failure other than STATUS_NOT_FOUND replaces `error`,
 * so that `error` holds the most serious failure. */
static bool index_search(struct storage *storage, struct arena *arena,
                         const struct search_criteria *wanted, const char *arch,
                         struct packed_entry *packed, struct error *error)
{
    struct index index;
    struct error step_error;
    if (!index_get(storage, arena, index_name(arena, wanted->query->digest, arch), &index,
                   &(struct stored_object){0}, &step_error) &&
        step_error.status != STATUS_NOT_FOUND)
        *error = step_error;
    LIST_EACH (info, &index.infos)
        if (build_is_foreign(info->build, wanted->query) && !wanted->query->any_build &&
            error->status == STATUS_NOT_FOUND)
            error_set(
                error, STATUS_NOT_CACHED,
                "the remote has it from another build of NVRTC; KCACHE_ANY_NVRTC=1 accepts that");
    for (int foreign = 0; foreign < 2; foreign++) {
        LIST_EACH (info, &index.infos) {
            if (error_is_fatal(error) || !entry_info_fit(info, wanted) ||
                build_is_foreign(info->build, wanted->query) != foreign)
                continue;
            if (entry_download(storage, arena, wanted, info, packed, &step_error))
                return true;
            if (step_error.status != STATUS_NOT_FOUND)
                *error = step_error;
        }
    }
    return false;
}

bool entry_fetch(struct storage *storage, struct arena *arena, const struct remote_request *message,
                 struct packed_entry *packed, struct error *error)
{
    struct search_criteria wanted = {&message->query, &message->rejections, message->compatible};
    struct arch gpu = {0}; /* A tool's entry may be for several architectures, or for none. */
    if (message->compatible && !arch_parse(message->query.arch, &gpu, error))
        return false;
    error_set(error, STATUS_NOT_FOUND, "the remote does not have it");
    if (index_search(storage, arena, &wanted, message->query.arch, packed, error))
        return true;

    /* The remote cannot be listed, so only the architectures of the GPU's own family are tried. */
    for (unsigned number = gpu.number + 1;
         message->compatible && number-- > gpu.number / 10 * 10;) {
        struct arch code = {number};
        struct arch_text name = arch_format(code);
        if (!error_is_fatal(error) && arch_runs(code, gpu.number) &&
            !text_equal(name.text, message->query.arch) &&
            index_search(storage, arena, &wanted, name.text, packed, error))
            return true;
    }
    return false;
}

/* Returns the index with the entry first. `listed` says whether it had the entry already. */
static struct index index_extend(struct arena *arena, const struct index *index,
                                 const struct entry_info *info, bool *listed)
{
    struct index updated = {0};
    LIST_PUSH(arena, &updated.infos, *info);
    *listed = false;
    LIST_EACH (other, &index->infos) {
        bool same = hash_equal(other->key, info->key);
        *listed |= same;
        if (!same && updated.infos.count < MAX_INDEX_ENTRIES)
            LIST_PUSH(arena, &updated.infos, *other);
    }
    return updated;
}

static bool index_add(struct storage *storage, struct arena *arena, const char *name,
                      const struct entry_info *info, struct error *error)
{
    struct stored_object before;
    bool refused = false;
    for (unsigned attempt = 0; attempt < INDEX_ATTEMPTS; attempt++) {
        struct index index;
        struct stored_object now;
        bool listed;
        if (!index_get(storage, arena, name, &index, &now, error) && error_is_fatal(error))
            return false;
        struct index updated = index_extend(arena, &index, info, &listed);
        /* A server that refuses a write to an unchanged index does not understand the condition. */
        bool lacks_conditions = refused && stored_objects_equal(&now, &before);
        /* The index is written at least once, even if it already lists the entry, so that the index
         * expires no sooner than the entry. */
        if (listed && attempt && !lacks_conditions)
            return true;
        before = now;
        refused = !storage->put(storage, arena, name, index_wrap(arena, &updated),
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

bool entry_publish(struct storage *storage, struct arena *arena,
                   const struct remote_request *message, struct error *error)
{
    /* These locks keep this process's threads from racing to rewrite one index. */
    static pthread_mutex_t locks[16] = {[0 ... 15] = PTHREAD_MUTEX_INITIALIZER};
    struct packed_entry packed;
    struct artifact artifact;
    if (!record_decode(arena, &packed_entry_schema, message->packed, &packed, error) ||
        !record_decode(arena, &artifact_schema, packed.artifact, &artifact, error))
        return false;
    /* An entry that came from a stripped bundle must not replace one that has what it lacks. */
    if (packed.lacks & (STRIPPED_OUTPUT | STRIPPED_TOOL_OUTPUT |
                        (storage->remote->takes_sources ? STRIPPED_SOURCE : 0)))
        return true;

    /* A get detects an unreachable remote sooner than a put would. */
    const char *name = index_name(arena, artifact.digest, message->query.arch);
    struct index index;
    if ((!index_get(storage, arena, name, &index, &(struct stored_object){0}, error) &&
         error_is_fatal(error)) ||
        !storage->put(storage, arena, entry_name(arena, packed.key),
                      entry_wrap(arena, message->packed), NULL, error))
        return false;

    pthread_mutex_t *lock = &locks[hash_short_of(bytes_of_text(name)) % COUNT_OF(locks)];
    pthread_mutex_lock(lock);
    bool added = index_add(
        storage, arena, name,
        &(struct entry_info){packed.key, artifact.arch, artifact.build, artifact.next_arch}, error);
    pthread_mutex_unlock(lock);
    return added;
}
