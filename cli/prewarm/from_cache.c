#include "cli/prewarm/from_cache.h"

#include "cli/output/print.h"

/* This tag marks the entries that a rebuild made. Such an entry is never rebuilt itself, and a
 * later rebuild may take its labels. */
#define REBUILT_TAG "from-cache"

/* Returns true if the label had not yet been claimed for this architecture. */
static bool label_claim(struct arena *arena, json_t *claimed, const char *label, const char *arch)
{
    const char *name = arena_format(arena, "%s %s", arch, label);
    return !json_object_get(claimed, name) &&
           json_object_set_new_nocheck(claimed, name, json_true()) == 0;
}

bool rebuilds_list(struct command *command, const struct targets *targets, struct shard shard,
                   struct rebuilds *rebuilds, struct error *error)
{
    struct arena *arena = &command->arena;
    const char *tag = flag_value(&command->arguments, FLAG_TAG);
    struct listing listing;
    if (!command_call(command, MESSAGE_LIST, &(struct filter){.own = true, .order = SORT_CREATED},
                      MESSAGE_LISTING, &listing, error))
        return false;

    json_t *claimed = json_object();
    size_t originals = 0;
    LIST_EACH (summary, &listing.entries)
        for (size_t i = 0; i < summary->labels.count && !texts_contain(&summary->tags, REBUILT_TAG);
             i++)
            label_claim(arena, claimed, summary->labels.items[i], summary->arch);
    LIST_EACH (summary, &listing.entries) {
        bool chosen = !texts_contain(&summary->tags, REBUILT_TAG) &&
                      (!tag || texts_contain(&summary->tags, tag));
        originals += chosen;
        for (size_t i = 0; chosen && i < targets->count; i++) {
            /* A program that asked for only PTX on one GPU will also ask for only PTX on another
             * GPU. */
            const char *arch = targets->items[i].arch;
            if (text_after(summary->arch, "compute_") && text_after(arch, "sm_"))
                arch = arena_format(arena, "compute_%s", text_after(arch, "sm_"));
            struct rebuild rebuild = {summary, arch};
            LIST_EACH (label, &summary->labels)
                if (text_equal(arch, summary->arch) || label_claim(arena, claimed, *label, arch))
                    LIST_PUSH(arena, &rebuild.labels, *label);
            if (hash_short_of(bytes_of(&summary->key, sizeof summary->key)) % shard.count ==
                shard.index)
                LIST_PUSH(arena, &rebuilds->list, rebuild);
        }
    }
    json_decref(claimed);
    return originals || FAIL(error, STATUS_NOT_CACHED,
                             "there are no entries%s%s to rebuild: `kcache ls` lists them",
                             tag ? " with the tag " : "", tag ? tag : "");
}

void rebuilds_release(struct rebuilds *rebuilds)
{
    toolchains_free(rebuilds->toolchains);
}

/* Finds the toolchain that compiled the original entry. Returns NULL if the client's own toolchain
 * is to be used. A program under `kcache exec` has its own NVRTC, and hits only the entries that
 * this NVRTC made. */
static const struct toolchain *original_toolchain_find(struct command *command,
                                                       struct rebuilds *rebuilds,
                                                       const struct rebuild *rebuild)
{
    const char *build = rebuild->recording.parts.artifact.build;
    struct error ignored;
    const struct toolchain *client_default = client_toolchain(command->client, &ignored);
    if (rebuild->recording.parts.request.kind != JOB_COMPILE ||
        (client_default && text_equal(client_default->build.text, build)))
        return NULL;
    for (const struct toolchain *each = rebuilds->toolchains; each; each = each->older)
        if (text_equal(each->build.text, build))
            return each;

    struct toolchain *found =
        *rebuild->packed.library ? toolchain_new(rebuild->packed.library, &ignored) : NULL;
    if (found && text_equal(found->build.text, build)) {
        found->older = rebuilds->toolchains;
        return rebuilds->toolchains = found;
    }
    toolchains_free(found);
    if (client_default)
        output_warning(
            "%s was made by a build of %s that is not here, so it is rebuilt for %s instead",
            rebuild->summary->name, rebuild->recording.parts.artifact.toolchain,
            client_default->library);
    return NULL;
}

static bool lacks_headers(const struct rebuild *rebuild)
{
    bool needs = false;
    LIST_EACH (dependency, &rebuild->recording.parts.manifest.dependencies)
        needs |= dependency->kind == PATH_FILE && !text_after(dependency->path, ROOT_TOOLKIT) &&
                 !text_after(dependency->path, ROOT_STANDARD);
    return needs && (rebuild->packed.lacks & STRIPPED_HEADERS);
}

static bool is_label_only(const struct manifest *manifest)
{
    const struct dependencies *all = &manifest->dependencies;
    return all->count && text_equal(all->items->path, LABEL_ONLY_PATH);
}

/* Returns why the entry cannot be rebuilt, or NULL. */
static const char *obstacle_find(const struct rebuild *rebuild)
{
    const struct request *request = &rebuild->recording.parts.request;
    if (request->kind == JOB_MEMOIZE)
        return "a program's own compiler made it, which kcache cannot run";
    if (request->kind >= JOB_NVCC)
        return "a tool such as nvcc made it, and not all that it read is stored";
    if (is_label_only(&rebuild->recording.parts.manifest))
        return "it was kept only for its label";
    if (request->inputs.count)
        return "it was linked or taken in, and its inputs are not stored";
    if (rebuild->packed.lacks & STRIPPED_SOURCE)
        return NO_SOURCE_TEXT;
    if (lacks_headers(rebuild))
        return "it came from the remote, which keeps no headers";
    return request->default_arch ? "its program names no architecture, so it serves every GPU"
                                 : NULL;
}

static bool label_is_trusted(const struct rebuild *rebuild, const char *label)
{
    return texts_contain(&rebuild->packed.labels, label) &&
           label_provenance(&rebuild->packed, label).is_trusted;
}

/* An unverified label is not passed on where it could be signed. Elsewhere it is marked as such. */
static void labels_drop_untrusted(const struct settings *settings, struct rebuild *rebuild)
{
    size_t kept = 0;
    LIST_EACH (label, &rebuild->labels)
        if (label_is_trusted(rebuild, *label) ||
            (!*settings->trusted_keys && !*settings->signing_key))
            rebuild->labels.items[kept++] = *label;
        else
            output_warning("@%s is not copied, because no trusted key has signed it", *label);
    rebuild->labels.count = kept;
}

bool rebuild_load(struct command *command, struct rebuilds *rebuilds, struct rebuild *rebuild,
                  struct pending_request *pending)
{
    struct recording *recording = &rebuild->recording;
    recording->packed = &rebuild->packed;
    if (!connection_call(command->client, ROUTE_SHARED, MESSAGE_PACK,
                         &(struct pack){rebuild->summary->key}, &rebuild->arena,
                         MESSAGE_PACKED_ENTRY, &rebuild->packed, &pending->error)) {
        if (pending->error.status == STATUS_UNTRUSTED)
            pending->error.status = STATUS_NOT_FOUND; /* The entry is skipped. */
        return false;
    }
    if (!packed_entry_unpack(&rebuild->arena, &rebuild->packed, &recording->parts, &pending->error))
        return false;
    const char *obstacle = obstacle_find(rebuild);
    if (obstacle)
        return FAIL(&pending->error, STATUS_NOT_FOUND, "%s", obstacle);
    labels_drop_untrusted(&command->client->settings, rebuild);
    if (rebuild->labels.count && label_is_trusted(rebuild, rebuild->labels.items[0]))
        pending->spec.request.label = rebuild->labels.items[0];
    recording->toolchain = original_toolchain_find(command, rebuilds, rebuild);
    pending->spec.recording = recording;
    return true;
}

void rebuild_unload(struct rebuild *rebuild)
{
    arena_release(&rebuild->arena);
}

bool rebuild_copy_labels_and_tags(struct command *command, struct rebuild *rebuild,
                                  const struct pending_request *pending, struct error *error)
{
    const struct texts own = {&(const char *){REBUILT_TAG},
                              pending->artifact->outcome != KCACHE_OUTCOME_HIT, 0};
    const struct texts *const lists[] = {&rebuild->labels, &rebuild->summary->tags, &own};
    for (size_t i = pending->spec.for_bundle; i < COUNT_OF(lists); i++)
        LIST_EACH (name, lists[i])
            if (!command_call(command, i ? MESSAGE_TAG : MESSAGE_LABEL,
                              &(struct labelling){*name, pending->key,
                                                  !i && !label_is_trusted(rebuild, *name)},
                              MESSAGE_DONE, &(struct nothing){0}, error))
                return false;
    return true;
}
