/* Fetches entries from a remote, and publishes entries to it. */
#include "daemon/remote/index.h"
#include "daemon/remote/marks.h"
#include "daemon/remote/operations.h"
#include "lib/cuda/arch.h"

#include <stdlib.h>

/* An index of release 1 has this many entries at most, and no marks by which to rule them out. */
#define MAX_DOWNLOADS 64

struct fetch {
    struct storage *storage;
    struct arena *arena;
    const struct remote_request *message;
    struct search_criteria wanted;
    struct remote_reply *reply;
    size_t downloads;
};

struct candidate {
    const struct index_item *item;
    bool is_foreign;
    size_t distance;
};
struct candidates LIST_OF(struct candidate);

/* The reply keeps the first reason of each kind. */
static void reason_add(struct fetch *fetch, const char *kind, const char *detail)
{
    LIST_EACH (reason, &fetch->reply->reasons)
        if (text_equal(reason->name, kind))
            return;
    LIST_PUSH(fetch->arena, &fetch->reply->reasons, {kind, arena_text(fetch->arena, detail)});
}

static void untrusted_note(struct fetch *fetch, const char *fault)
{
    reason_add(fetch, "untrusted", arena_format(fetch->arena, "its entry in the remote %s", fault));
}

/* Returns false if the error is fatal. */
static bool error_note(struct fetch *fetch, const struct error *error)
{
    if (error->status == STATUS_UNTRUSTED)
        untrusted_note(fetch, error->text);
    if (error->status == STATUS_INVALID)
        reason_add(fetch, "remote", error->text);
    return !error_is_fatal(error);
}

static int candidate_compare(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->is_foreign != b->is_foreign)
        return a->is_foreign ? 1 : -1;
    if (a->distance != b->distance)
        return a->distance > b->distance ? 1 : -1;
    return (a->item > b->item) - (a->item < b->item);
}

static struct known_files known_files_of(struct fetch *fetch, const struct index *index)
{
    struct contents rejected = {0};
    const struct hash *previous = NULL;
    LIST_EACH (rejection, fetch->wanted.rejections) {
        for (size_t i = 0;
             i < index->items.count && !(previous && hash_equal(*previous, rejection->key)); i++) {
            if (hash_equal(index->items.items[i].key, rejection->key)) {
                LIST_PUSH(fetch->arena, &rejected, index->items.items[i].marks);
                previous = &rejection->key;
            }
        }
    }
    return known_files_make(fetch->arena, &fetch->wanted, &rejected);
}

/* Returns the items that may suit the client, with the likeliest first. */
static struct candidates candidates_list(struct fetch *fetch, const struct index *index)
{
    const struct query *query = fetch->wanted.query;
    const struct trust *trust = &fetch->storage->remote->trust;
    struct known_files known = known_files_of(fetch, index);
    struct candidates list = {0};
    LIST_EACH (item, &index->items) {
        struct entry_info info = {item->key, item->arch, item->build, item->next_arch};
        struct candidate candidate = {item, build_is_foreign(item->build, query),
                                      marks_distance(item->marks, &known)};
        if (candidate.is_foreign && !query->any_build)
            reason_add(
                fetch, "toolchain",
                "the remote has it from another build of NVRTC; KCACHE_ANY_NVRTC=1 accepts that");
        if (candidate.distance == SIZE_MAX || !entry_info_fit(&info, &fetch->wanted))
            continue;
        if (trust->is_required && !trust_accepts(trust, item->signer))
            untrusted_note(fetch, item->signer.size ? OTHER_KEY_TEXT : UNSIGNED_TEXT);
        else
            LIST_PUSH(fetch->arena, &list, candidate);
    }
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, candidate_compare);
    return list;
}

/* Gets the object, and checks that it holds the entry that the hint names. */
static bool entry_download(struct storage *storage, struct arena *arena, const struct hint *hint,
                           size_t limit, struct packed_entry *packed, struct unpacked_entry *parts,
                           struct error *error)
{
    const struct trust *trust = &storage->remote->trust;
    const char *name = object_name(arena, OBJECT_ENTRY, entry_object_hash(hint->key, hint->signer));
    struct stored_object object;
    if (!storage->get(storage, arena, name, limit, &object, error))
        return false;
    const size_t usual_ratio = 8; /* Of an entry's size to that of its object. */
    storage_progress(storage, usual_ratio * object.content.size);
    bool is_read = entry_unwrap(arena, object.content, trust, packed, parts, error);
    if (is_read && hash_equal(packed->key, hint->key) &&
        hash_equal(parts->artifact.digest, hint->digest))
        return true;
    if (!trust->is_required)
        return FAIL(error, STATUS_INVALID, "%s/%s is damaged, or is not kcache's",
                    storage->remote->address, name);
    return is_read && FAIL(error, STATUS_UNTRUSTED, "was signed for another request");
}

static bool entry_suits(const struct fetch *fetch, struct arena *arena,
                        const struct packed_entry *packed, const struct artifact *artifact,
                        struct error *error)
{
    struct signature signature;
    const char *fault = NULL;
    if (packed->provenance.is_trusted) {
        memcpy(&signature, packed->provenance.signature.data, sizeof signature);
        fault = signature_check_request(&signature, fetch->message->request);
    }
    if (fault)
        return FAIL(error, STATUS_UNTRUSTED, "%s", fault);
    struct entry_info actual = {packed->key, artifact->arch, artifact->build, artifact->next_arch};
    return (entry_info_rank(&actual, artifact, &fetch->wanted) &&
            !artifact_suspect_links(arena, artifact, packed->manifest).count &&
            !manifest_is_ruled_out(packed->manifest, &fetch->wanted)) ||
           FAIL(error, STATUS_NOT_FOUND, "it is for another GPU or other headers, or is outdated");
}

static bool candidate_try(struct fetch *fetch, const struct index_item *item, struct error *error)
{
    struct arena scratch = {0};
    struct packed_entry packed;
    struct unpacked_entry parts;
    struct hint hint = {fetch->wanted.query->digest, item->key, item->signer};
    bool found =
        entry_download(fetch->storage, &scratch, &hint, OBJECT_MAX_BYTES, &packed, &parts, error) &&
        entry_suits(fetch, &scratch, &packed, &parts.artifact, error);
    if (found) {
        fetch->reply->packed = record_encode(fetch->arena, &packed_entry_schema, &packed);
        fetch->reply->run = item->run;
    }
    arena_release(&scratch);
    return found || error_note(fetch, error);
}

/* Searches the index of one architecture, unless an entry has been found. */
static bool index_search(struct fetch *fetch, const char *arch, struct error *error)
{
    struct index index;
    if (fetch->reply->packed.size)
        return true;
    if (!index_get(fetch->storage, fetch->arena,
                   index_name(fetch->arena, fetch->wanted.query->digest, arch), &index,
                   &(struct stored_object){0}, error))
        return error_note(fetch, error);
    struct candidates candidates = candidates_list(fetch, &index);
    LIST_EACH (candidate, &candidates)
        if (!fetch->reply->packed.size && fetch->downloads++ < MAX_DOWNLOADS &&
            !candidate_try(fetch, candidate->item, error))
            return false;
    return true;
}

static struct fetch fetch_of(struct storage *storage, struct arena *arena,
                             const struct remote_request *message, struct remote_reply *reply)
{
    return (struct fetch){storage,
                          arena,
                          message,
                          {&message->query, &message->rejections, message->compatible},
                          reply};
}

bool entry_fetch(struct storage *storage, struct arena *arena, const struct remote_request *message,
                 struct remote_reply *reply, struct error *error)
{
    struct fetch fetch = fetch_of(storage, arena, message, reply);
    struct arch gpu = {0}; /* A tool's entry may be for several architectures, or for none. */
    bool ok = (!message->compatible || arch_parse(message->query.arch, &gpu, error)) &&
              index_search(&fetch, message->query.arch, error);

    /* A reader may be unable to list, so only the architectures of the GPU's own family are tried.
     */
    for (unsigned number = gpu.number + 1;
         ok && message->compatible && number-- > gpu.number / 10 * 10;) {
        struct arch code = {number};
        struct arch_text name = arch_format(code);
        if (arch_runs(code, gpu.number) && !text_equal(name.text, message->query.arch))
            ok = index_search(&fetch, name.text, error);
    }
    reply->bytes = storage->received;
    if (reply->packed.size)
        reply->reasons.count = 0;
    return ok;
}

bool entry_is_listed(struct storage *storage, struct arena *arena,
                     const struct remote_request *message)
{
    struct fetch fetch = fetch_of(storage, arena, message, &(struct remote_reply){0});
    struct index index;
    struct error ignored;
    return index_get(storage, arena, index_name(arena, message->query.digest, message->query.arch),
                     &index, &(struct stored_object){0}, &ignored) &&
           candidates_list(&fetch, &index).count;
}

bool entry_prefetch(struct storage *storage, struct arena *arena,
                    const struct remote_request *message, struct remote_reply *reply,
                    struct error *error)
{
    const struct hint *hint = message->hints.items;
    struct packed_entry packed;
    struct unpacked_entry parts;
    /* The hint's size is the artifact's, and the manifest and the source come on top of that. */
    bool found = entry_download(storage, arena, hint, hint->size + 2 * MIB, &packed, &parts, error);
    if (found)
        reply->packed = record_encode(arena, &packed_entry_schema, &packed);
    reply->bytes = storage->received;
    return found || !error_is_fatal(error);
}

bool entry_publish(struct storage *storage, struct arena *arena,
                   const struct remote_request *message, struct remote_reply *reply,
                   struct error *error)
{
    struct packed_entry packed;
    struct unpacked_entry parts;
    if (!record_decode(arena, &packed_entry_schema, message->packed, &packed, error) ||
        !packed_entry_unpack(arena, &packed, &parts, error) ||
        !packed_entry_sign(arena, &packed, storage->remote->signing_key, error))
        return false;
    /* An entry that came from a stripped bundle must not replace one that has what it lacks. */
    if (packed.lacks & (STRIPPED_OUTPUT | STRIPPED_TOOL_OUTPUT |
                        (storage->remote->takes_sources ? STRIPPED_SOURCE : 0)))
        return true;

    const struct artifact *artifact = &parts.artifact;
    struct index_item item = {packed.key,
                              artifact->arch,
                              artifact->build,
                              artifact->next_arch,
                              arena_format(arena, "%.200s", artifact->name),
                              signature_signer(packed.provenance.signature),
                              marks_make(arena, &parts.manifest),
                              message->name};
    const char *name = index_name(arena, artifact->digest, message->query.arch);
    struct index index;
    /* A get detects an unreachable remote sooner than a put would. */
    bool published =
        (index_get(storage, arena, name, &index, &(struct stored_object){0}, error) ||
         !error_is_fatal(error)) &&
        storage->put(storage, arena,
                     object_name(arena, OBJECT_ENTRY, entry_object_hash(item.key, item.signer)),
                     entry_wrap(arena, &packed), NULL, error) &&
        index_add(storage, arena, name, &item, error);
    reply->bytes = storage->sent;
    return published;
}
