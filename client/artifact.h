/* An artifact: one entry's code and names, in the application's memory. It never changes once it is
 * handed out, and its modules share it by count. */
#pragma once

#include "client/api.h"
#include "proto/messages.h"

struct kcache_artifact {
    struct arena arena;
    struct artifact record;
    struct hash_text key;
    kcache_outcome outcome;
    const char *log; /* With the user's own paths. */
    size_t holders;
    kcache_artifact *whole; /* For one that was selected, the one whose memory it borrows. */
};

/* Copies what it needs from the answer. NULL on failure. */
kcache_artifact *artifact_new(const struct answer *answer, struct error *error);

/* A cached-only request or a label may be served another architecture's entry, for its PTX alone.
 * This drops the code that `arch` cannot run. An empty one drops nothing. */
void artifact_restrict(struct artifact *artifact, const char *arch);

/* Each hold ends with a kcache_artifact_free. */
kcache_artifact *artifact_hold(const kcache_artifact *artifact);
