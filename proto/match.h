/* Decides whether a cache entry matches a query, and how well. The same rules apply to the store,
 * to seeds and to the remote. */
#pragma once

#include "proto/messages.h"

struct search_criteria {
    const struct query *query;
    const struct rejections *rejections;
    /* If no entry has the exact architecture, accept any code that the GPU can run. */
    bool compatible;
};

/* The facts about an entry that are known before the entry is read. */
struct entry_info {
    struct hash key;
    const char *arch, *build;
    uint64_t next_arch, lacks;
};

/* Whether an entry could match, as far as its entry_info tells. */
enum entry_info_fit {
    ENTRY_INFO_UNFIT,
    ENTRY_INFO_OTHER_ARCH, /* The entry matches if artifact_rank finds code that the GPU can run. */
    ENTRY_INFO_EXACT,
};
enum entry_info_fit entry_info_fit(const struct entry_info *info,
                                   const struct search_criteria *wanted);

/* Ranks how well an entry matches, once its artifact has been read. Returns 0 for no match. */
uint64_t entry_info_rank(const struct entry_info *info, const struct artifact *artifact,
                         const struct search_criteria *wanted);

/* Release 1 could read a `#pragma once` header twice, if it used a precompiled header and the
 * source reached the header again through a link. If the artifact may have that bug, returns the
 * content hash of each file that the manifest reaches through a link. Such an entry is not served
 * to a request for its source, unless none of those files uses the pragma. */
struct hashes artifact_suspect_links(struct arena *arena, const struct artifact *artifact,
                                     struct bytes manifest);

#define OUTDATED_TEXT                                                                              \
    "kcache 1.0 made its entry, and may have read a header twice that has two paths"

static inline bool build_is_foreign(const char *build, const struct query *query)
{
    return !text_is_empty(query->build) && !text_equal(build, query->build);
}

/* Returns true if the manifest contradicts a file state that the client reported when it rejected
 * another entry. This check rules out most entries without a round trip. */
bool manifest_is_ruled_out(struct bytes manifest, const struct search_criteria *wanted);
