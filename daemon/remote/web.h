/* Sends one HTTP request through libcurl, and decides whether to send it again. Redirects are not
 * followed, so that credentials go only to the server that was named. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <curl/curl.h>

struct web_request {
    CURL *curl;
    const char *server; /* Names the server in errors. */
    const char *method, *url;
    struct pairs headers;
    const struct bytes *body; /* NULL if there is none. */
    size_t limit;             /* The largest body that the reply may have. */
    /* The reply may go on past the deadline, for as long as it is never silent for longer than it
     * may take to connect. */
    uint64_t deadline, connect_milliseconds;
    /* What the request holds that nobody else may see, for an error, or NULL. Such a request needs
     * https, unless the server is on this machine. */
    const char *secret;
    bool is_to_platform; /* The server is a container's agent, which is reached with no proxy. */
    void (*on_progress)(void *context); /* If set, this runs as more of the reply arrives. */
    void *context;
};

struct web_reply {
    CURLcode result;
    long status; /* 0 if the server did not answer. */
    struct bytes body;
    const char *etag; /* NULL unless the reply has a strong ETag. */
    uint64_t retry_after_seconds;
};

/* Returns true if the server answered, with any status. */
bool web_send(struct arena *arena, const struct web_request *request, struct web_reply *reply,
              struct error *error);

/* Returns true if the server is overloaded or gave up waiting, or the connection was dropped. */
bool web_reply_is_transient(struct arena *arena, const struct web_reply *reply);

/* Sleeps before the attempt after `attempt`, and at least for `min_milliseconds`. The pause is
 * random, so that many machines do not all retry at the same moment. Returns false at once if the
 * pause would pass the deadline. */
bool web_retry_await(unsigned attempt, uint64_t min_milliseconds, uint64_t deadline);

/* Returns the text of the first XML element with this name in the reply, or "". */
const char *web_reply_field(struct arena *arena, const struct web_reply *reply, const char *name);

/* Returns "HTTP 403", with AWS's error code if the reply has one. The rest of the body is never
 * shown, because it can quote the request's credentials. */
const char *web_reply_describe(struct arena *arena, const struct web_reply *reply);

/* Returns the text with percent-encoding. */
const char *web_escape(struct arena *arena, CURL *curl, const char *text);

/* Returns the first of two variables that is set, or NULL. */
const char *getenv_either(const char *name, const char *other);
