/* Defines the files by which a daemon lets clients hit without asking it. They lie in a
 * folder beside the store, and are a disposable copy of what the daemon has served.
 *
 * A published answer is one file. The use log is another, to which clients append their hits. The
 * log's header says whether the answers may be trusted: either a daemon holds a lock on the log, or
 * the store is as the last daemon left it. An answer that involves a label needs the latter. So the
 * answers become void when any other program, such as a daemon of release 1, changes the store. The
 * files never leave their machine, so numbers are in its byte order.
 *
 * A client that cannot reach the folder by its path gets a handover, which is two descriptors. The
 * first is read-only, and is for a file with no name that holds one user's answers behind an index.
 * It is not for a folder, because `..` would lead from there out of the client's container. The
 * second is a socket that stands in for the use log. The daemon closes its end when the answers
 * become void. */
#pragma once

#include "proto/messages.h"

#include <sys/types.h>

#define STORE_FILE_NAME "store.db"
#define PUBLISHED_FOLDER_NAME "published"
#define USE_LOG_NAME "uses"

/* An answer takes a whole number of these blocks on the disk. */
#define PUBLISHED_BLOCK_BYTES ((size_t)4096)

struct use_log_header {
    uint64_t epoch;       /* An answer is valid only if it has this number too. */
    uint64_t store_stamp; /* The published_store_stamp after the daemon's latest write. */
    uint64_t capacity;    /* Clients use the socket while the log is this large. */
    uint64_t collected;   /* The offset of the first use that the daemon has not counted. */
    /* This changes whenever a label does. So an answer that involves a label stays void, even if
     * its deleted file comes back from a backup. */
    uint64_t label_epoch;
    uint64_t unused[3]; /* The header is as long as a whole number of uses. */
};

enum {
    HANDOVER_ANSWERS,
    HANDOVER_USES,
    HANDOVER_FILES,
};

#define USES_PER_WRITE 64

struct published_use {
    struct hash key;
    uint64_t time, outcome;
};

/* An encoded struct answer follows this header, and then the entry's stat cache. Clients update the
 * stat cache in place. It needs no checksum, because a wrong stat hash only costs a read. */
struct published_header {
    uint64_t checksum; /* Covers the rest of the header, and the answer. */
    uint64_t epoch;
    uint64_t label_epoch; /* 0 if the answer involves no label. */
    struct hash name;
    uint64_t padding; /* The answer starts this much later, so that its code is aligned. */
    uint64_t answer_bytes;
};

static inline size_t published_stat_cache_offset(const struct published_header *header)
{
    return sizeof *header + header->padding + header->answer_bytes;
}

/* A handover's file starts with a hash table of these slots. No later answer reuses an answer's
 * bytes, and an answer that is removed while a client reads it fails its checksum. */
struct index_slot {
    struct hash name; /* Zero if the slot is free. */
    uint64_t offset, size;
};

#define INDEX_BUCKETS ((size_t)2048)
#define INDEX_WAYS ((size_t)8)
#define INDEX_BYTES (INDEX_BUCKETS * INDEX_WAYS * sizeof(struct index_slot))

/* Looks for `wanted` in the bucket of the answer with this name. Pass the name again to find the
 * answer's slot, or zero to find a free one. Returns the slot's offset in the file, or -1. */
off_t index_find(int fd, struct hash name, struct hash wanted, struct index_slot *slot);

/* The caller sets the header's name and epochs. */
struct bytes published_encode(struct arena *arena, struct published_header header,
                              const struct answer *answer);

/* Returns false if the file is damaged, or is not the answer with this name. The answer borrows
 * from the file. */
bool published_decode(struct arena *arena, struct bytes file, struct hash name,
                      struct published_header *header, struct answer *answer);

/* Returns a hash that changes whenever the store in this folder is written, or 0 if the file system
 * cannot show that. */
uint64_t published_store_stamp(const char *folder);
