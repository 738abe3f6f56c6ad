#include "daemon/remote/index.h"

#include "daemon/remote/object.h"
#include "lib/cuda/arch.h"

#include <pthread.h>

#define KEPT_ENTRY_INFOS 64
#define INDEX_ATTEMPTS 4

static bool garbage_report(const struct storage *storage, const char *name, struct error *error)
{
    return FAIL(error, STATUS_INVALID, "%s/%s is damaged, or is not kcache's",
                storage->remote->address, name);
}

/* An index that is absent or garbage is left empty. */
static bool index_get(struct storage *storage, struct arena *arena, const char *name,
                      struct index *index, struct error *error)
{
    struct bytes object;
    bool whole = storage->get(storage, arena, name, INDEX_MAX_BYTES, &object, error) &&
                 (index_unwrap(arena, object, index) || garbage_report(storage, name, error));
    if (!whole)
        *index = (struct index){0};
    return whole;
}

static bool is_final(const struct error *error)
{
    return error->status != STATUS_NOT_FOUND && error->status != STATUS_NOT_CACHED &&
           error->status != STATUS_INVALID;
}

static bool entry_info_take(struct storage *storage, struct arena *arena,
                            const struct search_criteria *wanted, const struct entry_info *info,
                            struct packed_entry *packed, struct error *error)
{
    const char *name = entry_name(arena, info->key);
    struct bytes object;
    struct unpacked_entry parts;
    if (!storage->get(storage, arena, name, OBJECT_MAX_BYTES, &object, error))
        return false;
    const struct artifact *artifact = &parts.artifact;
    if (!entry_unwrap(arena, object, packed, &parts) || !hash_equal(packed->key, info->key) ||
        !hash_equal(artifact->digest, wanted->query->digest) ||
        !text_equal(artifact->arch, info->arch) || !text_equal(artifact->build, info->build))
        return garbage_report(storage, name, error);
    struct entry_info actual = {info->key, artifact->arch, artifact->build, artifact->next_arch};
    if (!entry_info_rank(&actual, artifact, wanted))
        return FAIL(error, STATUS_NOT_FOUND, "it holds no code for this GPU");
    if (links_in_doubt(arena, artifact, packed->manifest).count)
        return FAIL(error, STATUS_NOT_FOUND, OUTDATED_TEXT);
    return !manifest_is_ruled_out(packed->manifest, wanted) ||
           FAIL(error, STATUS_NOT_FOUND, "it was made from other headers");
}

/* Leaves in `error` the worst that it met. */
static bool index_search(struct storage *storage, struct arena *arena,
                         const struct search_criteria *wanted, const char *arch,
                         struct packed_entry *packed, struct error *error)
{
    struct index index;
    struct error here;
    if (!index_get(storage, arena, index_name(arena, wanted->query->digest, arch), &index, &here) &&
        here.status != STATUS_NOT_FOUND)
        *error = here;
    LIST_EACH (info, &index.infos)
        if (build_is_foreign(info->build, wanted->query) && !wanted->query->any_build &&
            error->status == STATUS_NOT_FOUND)
            error_set(
                error, STATUS_NOT_CACHED,
                "the remote has it from another build of NVRTC; KCACHE_ANY_NVRTC=1 accepts that");
    for (int foreign = 0; foreign < 2; foreign++) {
        LIST_EACH (info, &index.infos) {
            if (is_final(error) || !entry_info_fit(info, wanted) ||
                build_is_foreign(info->build, wanted->query) != foreign)
                continue;
            if (entry_info_take(storage, arena, wanted, info, packed, &here))
                return true;
            if (here.status != STATUS_NOT_FOUND)
                *error = here;
        }
    }
    return false;
}

bool entry_fetch(struct storage *storage, struct arena *arena, const struct remote_request *message,
                 struct packed_entry *packed, struct error *error)
{
    struct search_criteria wanted = {&message->query, &message->rejections, message->compatible};
    struct arch gpu;
    if (!arch_parse(message->query.arch, &gpu, error))
        return false;
    error_set(error, STATUS_NOT_FOUND, "the remote does not have it");
    if (index_search(storage, arena, &wanted, message->query.arch, packed, error))
        return true;

    /* With no listing to go by, only the GPU's own family is tried. */
    for (unsigned number = gpu.number + 1;
         message->compatible && number-- > gpu.number / 10 * 10;) {
        struct arch code = {number};
        struct arch_text name = arch_format(code);
        if (!is_final(error) && arch_runs(code, gpu.number) &&
            !text_equal(name.text, message->query.arch) &&
            index_search(storage, arena, &wanted, name.text, packed, error))
            return true;
    }
    return false;
}

static bool index_join(struct storage *storage, struct arena *arena, const char *name,
                       const struct entry_info *info, struct error *error)
{
    for (int attempt = 0; attempt < INDEX_ATTEMPTS; attempt++) {
        struct index index;
        struct index grown = {0};
        if (!index_get(storage, arena, name, &index, error) && is_final(error))
            return false;
        LIST_PUSH(arena, &grown.infos, *info);
        bool listed = false;
        LIST_EACH (other, &index.infos) {
            bool same = hash_equal(other->key, info->key);
            listed |= same;
            if (!same && grown.infos.count < KEPT_ENTRY_INFOS)
                LIST_PUSH(arena, &grown.infos, *other);
        }
        /* It is written once in any case, so that it expires no sooner than the entry. */
        if (listed && attempt)
            return true;
        if (!storage->put(storage, arena, name, index_wrap(arena, &grown), error))
            return false;
    }
    return FAIL(error, STATUS_IO, "%s does not give back what is put there",
                storage->remote->address);
}

bool entry_publish(struct storage *storage, struct arena *arena,
                   const struct remote_request *message, struct error *error)
{
    /* Our own threads need not race. */
    static pthread_mutex_t locks[16] = {[0 ... 15] = PTHREAD_MUTEX_INITIALIZER};
    struct packed_entry packed;
    struct artifact artifact;
    if (!record_decode(arena, &packed_entry_schema, message->packed, &packed, error) ||
        !record_decode(arena, &artifact_schema, packed.artifact, &artifact, error))
        return false;
    if (packed.lacks & (LACKS_OUTPUT | LACKS_SOURCE)) /* It must not take a whole one's place. */
        return true;

    /* A get finds out that the remote is down sooner than a put would. */
    const char *name = index_name(arena, artifact.digest, message->query.arch);
    struct index index;
    if ((!index_get(storage, arena, name, &index, error) && is_final(error)) ||
        !storage->put(storage, arena, entry_name(arena, packed.key),
                      entry_wrap(arena, message->packed), error))
        return false;

    pthread_mutex_t *lock = &locks[hash_short_of(bytes_of_text(name)) % COUNT_OF(locks)];
    pthread_mutex_lock(lock);
    bool joined = index_join(
        storage, arena, name,
        &(struct entry_info){packed.key, artifact.arch, artifact.build, artifact.next_arch}, error);
    pthread_mutex_unlock(lock);
    return joined;
}
