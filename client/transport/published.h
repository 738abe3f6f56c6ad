/* Reads the answers that a daemon has published (proto/published.h), so that a hit
 * needs no daemon. Anything unexpected is a miss here, and the request then goes to the socket. */
#pragma once

#include "client/client.h"
#include "proto/published.h"

/* The state of a batch's use log. A zeroed struct is closed. Only one thread may use it. */
struct published_reader {
    enum {
        LOG_CLOSED,
        LOG_TRUSTED,
        LOG_UNUSABLE
    } state;
    kcache_client *client;
    struct handover *handover; /* If set, it takes the place of the log. */
    struct kept_file log;
    struct use_log_header header;
    struct published_use uses[USES_PER_WRITE];
    size_t use_count;
};

/* An open published answer. */
struct published {
    int fd;             /* -1 for an answer from a handover. */
    struct arena arena; /* Holds the file, from which the answer borrows. */
    struct published_header header;
    struct answer answer;
};

/* Sets the name under which the submission's answer is published, unless this client cannot read
 * it. */
void published_name_set(kcache_client *client, struct submission *submission);

/* Returns true if the client could read its daemon's answers only through a handover. */
bool published_needs_handover(kcache_client *client);

/* Returns false if there is no answer that can be trusted. Call published_close in either case. */
bool published_open(struct published_reader *reader, kcache_client *client,
                    const struct query *query, struct published *published);

/* Reports a hit on the answer. A stat cache that is not empty replaces the answer's, which
 * it must not for an answer from a handover. */
void published_use(struct published_reader *reader, const struct published *published,
                   struct bytes stat_cache);
void published_close(struct published *published);

/* Writes the hits to the use log, and gives its descriptor back to the client. Call this before any
 * long wait. */
void published_reader_flush(struct published_reader *reader);
