#include "proto/match.h"

#include "lib/cuda/arch.h"

#include <limits.h>

static enum entry_info_fit arch_fit(const struct entry_info *info,
                                    const struct search_criteria *wanted)
{
    const struct query *query = wanted->query;
    if (text_equal(info->arch, query->arch))
        return ENTRY_INFO_EXACT;

    struct arch code;
    struct arch gpu;
    struct error ignored;
    if (!arch_parse(info->arch, &code, &ignored) || !arch_parse(query->arch, &gpu, &ignored))
        return ENTRY_INFO_UNFIT;
    if (wanted->compatible)
        return ENTRY_INFO_OTHER_ARCH;

    /* For a GPU that the toolchain does not know, a compile would produce this same PTX. */
    bool is_fallback_ptx =
        code.ptx_only && !code.suffix && code.number < gpu.number && gpu.number < info->next_arch;
    return query->native && is_fallback_ptx && !text_is_empty(query->build) ? ENTRY_INFO_EXACT
                                                                            : ENTRY_INFO_UNFIT;
}

enum entry_info_fit entry_info_fit(const struct entry_info *info,
                                   const struct search_criteria *wanted)
{
    const struct query *query = wanted->query;
    bool foreign = build_is_foreign(info->build, query);
    bool strict = !wanted->compatible && !query->any_build && !text_is_empty(query->build);
    if ((foreign && !query->any_build) || (strict && (info->lacks & STRIPPED_OUTPUT)))
        return ENTRY_INFO_UNFIT;
    LIST_EACH (rejection, wanted->rejections)
        if (hash_equal(rejection->key, info->key))
            return ENTRY_INFO_UNFIT;
    return arch_fit(info, wanted);
}

uint64_t entry_info_rank(const struct entry_info *info, const struct artifact *artifact,
                         const struct search_criteria *wanted)
{
    enum entry_info_fit fit = entry_info_fit(info, wanted);
    uint64_t rank = fit == ENTRY_INFO_EXACT ? UINT_MAX : 0;
    struct arch gpu;
    struct error ignored;
    if (fit == ENTRY_INFO_OTHER_ARCH && arch_parse(wanted->query->arch, &gpu, &ignored))
        rank = artifact_rank(artifact, gpu.number);
    return rank ? 2 * rank + !build_is_foreign(info->build, wanted->query) : 0;
}

struct hashes artifact_suspect_links(struct arena *arena, const struct artifact *artifact,
                                     struct bytes manifest)
{
    struct hashes links = {0};
    struct manifest decoded;
    struct error ignored;
    const char *version = text_after(artifact->toolchain, "NVRTC ");
    if (artifact->revision || !version || strverscmp(version, "12.8") < 0 ||
        artifact_image(artifact)->ltoir.size ||
        !record_decode(arena, &manifest_schema, manifest, &decoded, &ignored))
        return links;
    LIST_EACH (dependency, &decoded.dependencies)
        if (dependency_is_link(arena, &decoded, dependency))
            LIST_PUSH(arena, &links, dependency->content);
    return links;
}

bool manifest_is_ruled_out(struct bytes manifest, const struct search_criteria *wanted)
{
    if (!wanted->rejections->count)
        return false;
    struct arena arena = {0};
    struct manifest decoded;
    struct error ignored;
    bool ruled_out = !record_decode(&arena, &manifest_schema, manifest, &decoded, &ignored);
    LIST_EACH (rejection, wanted->rejections) {
        /* Another toolchain has different toolkit headers, so those headers are not checked. */
        if (wanted->query->any_build && text_after(rejection->seen.path, ROOT_TOOLKIT))
            continue;
        for (size_t i = 0; !ruled_out && i < decoded.dependencies.count; i++) {
            const struct dependency *dependency = &decoded.dependencies.items[i];
            ruled_out = text_equal(dependency->path, rejection->seen.path) &&
                        dependencies_conflict(dependency, &rejection->seen);
        }
    }
    arena_release(&arena);
    return ruled_out;
}
