/* Whether an entry answers a search, wherever it is kept. */
#pragma once

#include "proto/messages.h"

struct wanted {
    const struct query *query;
    const struct rejections *rejections;
    bool compatible; /* Any code that the GPU can run will do, if none is for it exactly. */
};

/* What is known of an entry before it is read. */
struct offer {
    struct hash key;
    const char *arch, *build;
    uint64_t next_arch, lacks;
};

/* How well it answers. 0 is not at all. */
uint64_t offer_rank(const struct offer *offer, const struct wanted *wanted);

static inline bool build_is_foreign(const char *build, const struct query *query)
{
    return !text_is_empty(query->build) && !text_equal(build, query->build);
}

/* What the client saw when it rejected one entry rules out most others, with no round trip. */
bool manifest_is_ruled_out(struct bytes manifest, const struct wanted *wanted);
