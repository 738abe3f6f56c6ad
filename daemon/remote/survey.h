/* Finds out what a remote holds, and when each object was last used. Other machines may be changing
 * the remote meanwhile. */
#pragma once

#include "daemon/remote/index.h"
#include "lib/base/clock.h"
#include "lib/base/table.h"

/* Nobody is still at work on an object that has not changed for this long, and every survey that is
 * under way has seen it. */
#define SETTLED_MICROSECONDS (3600 * SECOND)

struct surveyed_object {
    struct listed_object listed;
    enum object_kind kind; /* OBJECT_KIND_COUNT for a file that a killed writer has left. */
    struct hash hash;
    uint64_t used;
    uint64_t long_used;   /* The latest use that has been in the remote for SETTLED_MICROSECONDS. */
    struct arena arena;   /* Holds the members below. */
    struct index index;   /* For an index. Its items have no marks. */
    struct use_list list; /* For a list of uses. */
    const struct index_item *item; /* For an entry, unless no index lists it. */
    bool is_evicted;
    struct table_link link;
};

struct survey {
    struct surveyed_objects LIST_OF(struct surveyed_object) objects; /* Only kcache's own. */
    struct table by_hash;                                            /* The entries and the runs. */
};

/* Call survey_release whether or not this succeeds. */
bool survey_make(struct storage *storage, struct arena *arena, struct survey *survey,
                 struct error *error);
void survey_release(struct survey *survey);

/* Runs `visit` for each object, on several threads, each with a storage of its own. It stops at the
 * first failure. The arena lasts for one visit. */
typedef bool object_visitor(struct storage *storage, struct arena *arena,
                            const struct survey *survey, struct surveyed_object *object,
                            struct error *error);
bool survey_visit(const struct survey *survey, const struct remote_config *remote,
                  object_visitor *visit, struct error *error);

/* Returns the entry or the run that has this hash, or NULL. */
struct surveyed_object *survey_find(const struct survey *survey, struct hash hash);
