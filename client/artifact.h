/* An artifact holds the code and the symbol names of one cache entry, in the application's memory.
 * It never changes once the application has it. It is reference counted, because each module that
 * is loaded from it keeps it alive. */
#pragma once

#include "client/api.h"
#include "proto/messages.h"

struct kcache_artifact {
    struct arena arena;
    struct artifact record;
    struct hash_text key;
    kcache_outcome outcome;
    const char *log; /* The compiler's log, with the user's own paths in it. */
    size_t holders;
    /* For a result of kcache_artifact_select, the artifact whose memory it borrows. */
    kcache_artifact *whole;
};

/* Makes an artifact from the daemon's answer. If `owner` is the arena that holds the answer, the
 * artifact takes over that arena's memory, which must have a spare byte after the answer. If it is
 * NULL, the answer is copied. Returns NULL on failure. */
kcache_artifact *artifact_new(const struct answer *answer, struct arena *owner,
                              struct error *error);

/* Drops the code that `arch` cannot run. A cached-only request or a label may be served another
 * architecture's entry, for the sake of its PTX alone. An empty `arch` drops nothing. */
void artifact_restrict(struct artifact *artifact, const char *arch);

/* Adds a reference, which kcache_artifact_free drops. */
kcache_artifact *artifact_retain(const kcache_artifact *artifact);
