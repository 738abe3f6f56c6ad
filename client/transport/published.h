/* Reads the answers that the user's own daemon has published (proto/published.h), so that a hit
 * needs no daemon. Anything unexpected is a miss here, and the request then goes to the socket. */
#pragma once

#include "client/client.h"
#include "proto/published.h"

#define USES_PER_WRITE 64

/* The state of a batch's use log. A zeroed struct is closed. Only one thread may use it. */
struct published_reader {
    enum {
        LOG_CLOSED,
        LOG_TRUSTED,
        LOG_UNUSABLE
    } state;
    kcache_client *client;
    struct kept_file log;
    struct use_log_header header;
    struct published_use uses[USES_PER_WRITE];
    size_t use_count;
};

/* An open published answer. */
struct published {
    int fd;
    struct arena arena; /* Holds the file, from which the answer borrows. */
    struct published_header header;
    struct answer answer;
};

/* Returns the name under which the submission's answer is published, or zero if this client uses no
 * published answers. */
struct hash published_name(kcache_client *client, const struct submission *submission);

/* Returns false if there is no answer that can be trusted. Call published_close in either case. */
bool published_open(struct published_reader *reader, kcache_client *client, struct hash name,
                    struct published *published);

/* Reports a hit on the answer. A stat cache that is not empty replaces the answer's. */
void published_use(struct published_reader *reader, const struct published *published,
                   struct bytes stat_cache);
void published_close(struct published *published);

/* Writes the hits to the use log, and gives its descriptor back to the client. Call this before any
 * long wait. */
void published_reader_flush(struct published_reader *reader);
