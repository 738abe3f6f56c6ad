#include "proto/match.h"

#include "proto/arch.h"

#include <limits.h>

#define RANK_EXACT UINT_MAX

static unsigned code_rank(const struct offer *offer, const struct wanted *wanted)
{
    const struct query *query = wanted->query;
    if (text_equal(offer->arch, query->arch))
        return RANK_EXACT;

    struct arch code;
    struct arch gpu;
    struct error ignored;
    if (!arch_parse(offer->arch, &code, &ignored) || !arch_parse(query->arch, &gpu, &ignored))
        return 0;
    /* For a GPU that the toolchain does not know, this PTX is what a compile would give. */
    bool stands_in =
        code.ptx_only && !code.suffix && code.number < gpu.number && gpu.number < offer->next_arch;
    if (query->native && stands_in && !wanted->compatible && !text_is_empty(query->build))
        return RANK_EXACT;
    if (!wanted->compatible || ((offer->lacks & LACKS_PTX) && !arch_cubin_runs(code, gpu.number)))
        return 0;
    return arch_rank(code, gpu.number);
}

uint64_t offer_rank(const struct offer *offer, const struct wanted *wanted)
{
    const struct query *query = wanted->query;
    bool foreign = build_is_foreign(offer->build, query);
    bool choosy = !wanted->compatible && !query->any_build && !text_is_empty(query->build);
    if ((foreign && !query->any_build) || (choosy && (offer->lacks & LACKS_OUTPUT)))
        return 0;
    LIST_EACH (rejection, wanted->rejections)
        if (hash_equal(rejection->key, offer->key))
            return 0;
    uint64_t rank = code_rank(offer, wanted);
    return rank ? 2 * rank + !foreign : 0;
}

bool manifest_is_ruled_out(struct bytes manifest, const struct wanted *wanted)
{
    if (!wanted->rejections->count)
        return false;
    struct arena arena = {0};
    struct manifest decoded;
    struct error ignored;
    bool out = !record_decode(&arena, &manifest_schema, manifest, &decoded, &ignored);
    LIST_EACH (rejection, wanted->rejections) {
        /* Another toolchain has other headers, and they are not checked. */
        if (wanted->query->any_build && text_after(rejection->seen.path, ROOT_TOOLKIT))
            continue;
        for (size_t i = 0; !out && i < decoded.dependencies.count; i++) {
            const struct dependency *dependency = &decoded.dependencies.items[i];
            out = text_equal(dependency->path, rejection->seen.path) &&
                  !dependency_agrees(dependency, &rejection->seen);
        }
    }
    arena_release(&arena);
    return out;
}
