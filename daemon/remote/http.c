/* Implements remote storage on an HTTP server or in an S3 bucket. Each thread keeps its own libcurl
 * handle, and so reuses its connection. */
#include "daemon/remote/aws_credentials.h"
#include "daemon/remote/s3.h"
#include "daemon/remote/storage.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/quantity.h"
#include "lib/base/size.h"

#include <stdlib.h>

#define ERROR_BODY_MAX_BYTES (64 * KIB)
#define PAGE_MAX_BYTES (16 * MIB)
#define MAX_ATTEMPTS 4
/* R2 and GCS take one write of a key a second, and do not say how long to wait. */
#define WRITE_INTERVAL_MILLISECONDS 1000
#define MAX_THROTTLED_ATTEMPTS 8
/* An upload may take twice the fetch timeout, plus the time to send its body at this rate. */
#define SLOWEST_BYTES_PER_MILLISECOND 50

/* One operation on one object, over all its attempts. */
struct operation {
    struct storage *storage;
    struct arena *arena;
    const char *method, *url;
    size_t limit;
    const struct bytes *upload;
    const char *query;     /* For a listing of S3, or NULL. */
    struct pair condition; /* A header, if its name is not NULL. */
    struct credentials credentials;
    struct web_reply reply;
    uint64_t deadline;
};

static bool is_s3(const struct operation *operation)
{
    return text_after(operation->url, S3_SCHEME);
}

/* Returns true for a status that may mean that the credentials were revoked. */
static bool is_refusal(long status)
{
    return status == 400 || status == 401 || status == 403;
}

static bool request_authorize(struct operation *operation, struct web_request *request,
                              struct error *error)
{
    struct storage *storage = operation->storage;
    struct arena *arena = operation->arena;
    const char *token = text_trim(arena, storage->remote->token);
    if (!is_s3(operation)) {
        request->secret = *token ? "KCACHE_REMOTE_TOKEN" : NULL;
        if (*token)
            LIST_PUSH(arena, &request->headers,
                      {"Authorization", arena_format(arena, "Bearer %s", token)});
        return true;
    }
    struct credentials *credentials = &operation->credentials;
    bool was_refused =
        is_refusal(operation->reply.status) && !web_reply_is_transient(arena, &operation->reply);
    uint64_t start = clock_microseconds();
    if (!credentials_get(storage->remote, arena, was_refused ? credentials->generation : 0,
                         credentials, error))
        return false;
    /* The time that getting the credentials takes does not count against the remote's timeout. */
    uint64_t elapsed = clock_microseconds() - start;
    operation->deadline += elapsed;
    return s3_request_prepare(arena, text_after(operation->url, S3_SCHEME),
                              operation->query ? operation->query : "", credentials, request,
                              error);
}

static void on_progress(void *storage)
{
    storage_progress(storage, 0);
}

static bool attempt_make(struct operation *operation, struct error *error)
{
    const struct remote_config *remote = operation->storage->remote;
    struct web_request request = {operation->storage->connection,
                                  remote->address,
                                  operation->method,
                                  operation->url,
                                  .body = operation->upload,
                                  .limit = operation->limit,
                                  .connect_milliseconds = remote->fetch_milliseconds,
                                  .on_progress = on_progress,
                                  .context = operation->storage};
    if (operation->upload)
        LIST_PUSH(operation->arena, &request.headers, {"Content-Type", "application/octet-stream"});
    if (operation->condition.name)
        LIST_PUSH(operation->arena, &request.headers, operation->condition);
    bool authorized = request_authorize(operation, &request, error);
    request.deadline = operation->deadline;
    operation->reply = (struct web_reply){CURLE_FAILED_INIT};
    return authorized && web_send(operation->arena, &request, &operation->reply, error);
}

static uint64_t deadline_choose(const struct operation *operation)
{
    const struct storage *storage = operation->storage;
    uint64_t timeout = storage->remote->fetch_milliseconds;
    if (operation->upload)
        return deadline_after(2 * timeout +
                              operation->upload->size / SLOWEST_BYTES_PER_MILLISECOND);
    return deadline_after(timeout);
}

/* Sleeps before another attempt. Returns false if there should be no further attempt. */
static bool retry_await(struct operation *operation, unsigned attempt)
{
    const struct web_reply *reply = &operation->reply;
    if (!web_reply_is_transient(operation->arena, reply))
        return is_refusal(reply->status) && attempt == 1 && operation->credentials.generation;
    bool throttled = operation->upload && (reply->status == 429 || reply->status == 503);
    uint64_t pause = reply->retry_after_seconds * 1000;
    if (throttled && pause < WRITE_INTERVAL_MILLISECONDS)
        pause = WRITE_INTERVAL_MILLISECONDS;
    /* Nobody waits for an upload. If the server answers at all, each attempt gets its full time. */
    bool renews = operation->upload && reply->status;
    if (attempt >= (reply->status == 429 && throttled ? MAX_THROTTLED_ATTEMPTS : MAX_ATTEMPTS) ||
        !web_retry_await(attempt, pause, renews ? deadline_choose(operation) : operation->deadline))
        return false;
    operation->deadline = renews ? deadline_choose(operation) : operation->deadline;
    return true;
}

/* Returns true if the server answered the last attempt, with any status. */
static bool operation_run(struct operation *operation, struct error *error)
{
    bool answered;
    unsigned attempt = 0;
    operation->deadline = deadline_choose(operation);
    do
        answered = attempt_make(operation, error);
    while (retry_await(operation, ++attempt));
    return answered;
}

static const char *advice_choose(const struct operation *operation)
{
    long status = operation->reply.status;
    if (status / 100 == 3)
        return "; redirects are not followed, so check the address and AWS_REGION";
    if (status == 409 && !is_s3(operation))
        return "; the server lacks a folder, and MKCOL did not make it";
    if (status != 401 && status != 403)
        return "";
    if (!is_s3(operation))
        return "; check KCACHE_REMOTE_TOKEN";
    return *operation->credentials.id
               ? "; check the credentials, which need s3:GetObject, s3:ListBucket and, to upload, "
                 "s3:PutObject, and for gc, s3:DeleteObject"
               : "; the request was unsigned, because no AWS variable gives keys or a role: set "
                 "them, or name a command in KCACHE_REMOTE_CREDENTIALS";
}

static bool status_check(const struct operation *operation, struct error *error)
{
    struct arena *arena = operation->arena;
    const struct web_reply *reply = &operation->reply;
    if (reply->status / 100 == 2)
        return true;
    bool absent = reply->status == 404 && !operation->upload &&
                  !text_equal(web_reply_field(arena, reply, "Code"), "NoSuchBucket");
    return FAIL(error,
                absent                 ? STATUS_NOT_FOUND
                : reply->status == 413 ? STATUS_LIMIT
                                       : STATUS_IO,
                "%s answered a %s with %s%s", operation->storage->remote->address,
                operation->method, web_reply_describe(arena, reply), advice_choose(operation));
}

static const char *url_of(const struct storage *storage, struct arena *arena, const char *name)
{
    return arena_format(arena, "%s/%s", storage->remote->address, name);
}

static bool http_get(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                     struct stored_object *object, struct error *error)
{
    struct operation get = {storage, arena, "GET", url_of(storage, arena, name), limit};
    bool found = operation_run(&get, error) && status_check(&get, error);
    storage->received += found ? get.reply.body.size : 0;
    if (found || error->status == STATUS_NOT_FOUND)
        storage_progress(storage, 0);
    *object = found ? (struct stored_object){true, get.reply.body, get.reply.etag}
                    : (struct stored_object){0};
    return found;
}

/* Makes the folders above a URL on a WebDAV server, which answers 409 while a folder's own parent
 * is missing, and 405 if the folder exists. Returns true if the folder may now be there. */
static bool collections_make(struct storage *storage, struct arena *arena, const char *url)
{
    struct texts missing = {0};
    struct error ignored;
    const char *host = strstr(url, "://") + strlen("://");
    struct operation make = {.reply.status = 409};
    for (int end = (int)(strrchr(url, '/') - url);
         make.reply.status == 409 && memchr(host, '/', (size_t)(url + end - host));) {
        make = (struct operation){storage, arena, "MKCOL", arena_format(arena, "%.*s/", end, url),
                                  ERROR_BODY_MAX_BYTES};
        operation_run(&make, &ignored);
        if (make.reply.status == 409)
            LIST_PUSH(arena, &missing, make.url);
        end = (int)((const char *)memrchr(url, '/', (size_t)end) - url);
    }
    while (missing.count && (make.reply.status == 201 || make.reply.status == 405)) {
        make.url = missing.items[--missing.count];
        operation_run(&make, &ignored);
    }
    return make.reply.status == 201 || make.reply.status == 405;
}

static bool http_put(struct storage *storage, struct arena *arena, const char *name,
                     struct bytes content, const struct stored_object *expected,
                     struct error *error)
{
    struct operation put = {
        storage, arena, "PUT", url_of(storage, arena, name), ERROR_BODY_MAX_BYTES, &content};
    if (expected && !expected->exists)
        put.condition = (struct pair){"If-None-Match", "*"};
    else if (expected && expected->etag)
        put.condition = (struct pair){"If-Match", expected->etag};
    if (storage->on_progress && content.size > MIB)
        storage->on_progress(storage, (uint64_t)milliseconds_until(deadline_choose(&put)));
    storage->sent += content.size;
    if (!operation_run(&put, error))
        return false;
    /* RFC 4918 has 409 for a missing folder. Apache may answer 403, and nginx answers 500. */
    long status = put.reply.status;
    if (!is_s3(&put) && (status == 403 || status == 404 || status == 409 || status == 500) &&
        collections_make(storage, arena, put.url) && !operation_run(&put, error))
        return false;
    /* S3 answers 404 if the object has gone. A server without conditions answers 400 or 501. */
    status = put.reply.status;
    if (status_check(&put, error))
        return true;
    if (put.condition.name && (status == 412 || status == 400 || status == 404 || status == 501))
        error->status = STATUS_RETRY;
    return false;
}

static bool http_remove(struct storage *storage, struct arena *arena, const char *name,
                        const struct stored_object *expected, struct error *error)
{
    struct operation removal = {storage, arena, "DELETE", url_of(storage, arena, name),
                                ERROR_BODY_MAX_BYTES};
    if (expected && expected->etag)
        removal.condition = (struct pair){"If-Match", expected->etag};
    if (!operation_run(&removal, error))
        return false;
    long status = removal.reply.status;
    if (status_check(&removal, error) || error->status == STATUS_NOT_FOUND)
        return true;
    if (removal.condition.name && (status == 412 || status == 400 || status == 501))
        error->status = STATUS_RETRY;
    return false;
}

static bool http_list(struct storage *storage, struct arena *arena, struct listed_objects *objects,
                      struct error *error)
{
    const char *address = storage->remote->address;
    const char *bucket = text_after(address, S3_SCHEME);
    if (!bucket)
        return FAIL(
            error, STATUS_IO,
            "HTTP has no way to list %s: on the server, set KCACHE_REMOTE to the folder that "
            "it serves",
            address);
    const char *url = arena_format(arena, S3_SCHEME "%.*s", (int)strcspn(bucket, "/"), bucket);
    const char *token = "";
    do {
        struct operation get = {
            storage,        arena,
            "GET",          url,
            PAGE_MAX_BYTES, .query = s3_listing_query(arena, storage->connection, address, token)};
        if (!operation_run(&get, error) || !status_check(&get, error))
            return false;
        if (!bytes_hold(get.reply.body, "ListBucketResult"))
            return FAIL(error, STATUS_IO, "%s did not answer with a listing", address);
        token = s3_listing_read(arena, get.reply.body, objects);
    } while (*token);
    return true;
}

struct storage http_storage(const struct remote_config *remote)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        abort();
    return (struct storage){http_get, http_put, http_remove, http_list, remote, curl};
}
