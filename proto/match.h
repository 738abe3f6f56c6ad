/* Whether an entry answers a search, wherever it is kept. */
#pragma once

#include "proto/messages.h"

struct search_criteria {
    const struct query *query;
    const struct rejections *rejections;
    bool compatible; /* Any code that the GPU can run will do, if none is for it exactly. */
};

/* What is known of an entry before it is read. */
struct entry_info {
    struct hash key;
    const char *arch, *build;
    uint64_t next_arch, lacks;
};

/* Whether the entry could answer, as far as can be told without reading it. */
enum entry_info_fit {
    ENTRY_INFO_UNFIT,
    ENTRY_INFO_OTHER_ARCH, /* It answers if artifact_rank finds code in it that the GPU can run. */
    ENTRY_INFO_EXACT,
};
enum entry_info_fit entry_info_fit(const struct entry_info *info,
                                   const struct search_criteria *wanted);

/* How well an entry that has been read answers. 0 is not at all. */
uint64_t entry_info_rank(const struct entry_info *info, const struct artifact *artifact,
                         const struct search_criteria *wanted);

/* Release 1 could read a `#pragma once` header twice, if it used a precompiled header and the
 * source reached that header again through a link. For an artifact that it may have made so, this
 * gives the content hash of each file that has a link in the manifest. Such an entry is not served
 * by source, unless those files turn out not to use the pragma. */
struct hashes links_in_doubt(struct arena *arena, const struct artifact *artifact,
                             struct bytes manifest);

#define OUTDATED_TEXT                                                                              \
    "kcache 1.0 made its entry, and may have read a header twice that has two paths"

static inline bool build_is_foreign(const char *build, const struct query *query)
{
    return !text_is_empty(query->build) && !text_equal(build, query->build);
}

/* What the client saw when it rejected one entry rules out most others, with no round trip. */
bool manifest_is_ruled_out(struct bytes manifest, const struct search_criteria *wanted);
