/* Implements remote storage on an HTTP server or in an S3 bucket, through libcurl. Each thread
 * keeps its own libcurl handle, and so reuses its connection. Redirects are not followed, so that
 * credentials go only to the configured server. */
#include "daemon/remote/credentials.h"
#include "daemon/remote/signature.h"
#include "daemon/remote/storage.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/quantity.h"
#include "lib/base/version.h"
#include "proto/limits.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#define S3_SCHEME "s3://"
#define ERROR_BODY_MAX_BYTES (64 * KIB)
#define MAX_ATTEMPTS 4
#define FIRST_RETRY_MILLISECONDS 50

/* An upload may take twice the fetch timeout, plus the time to send its body at this rate. */
#define SLOWEST_BYTES_PER_MILLISECOND 50

struct transfer {
    struct storage *storage;
    struct arena *arena;
    const char *name;
    const struct bytes *upload; /* The body of a PUT, or NULL for a GET. */
    size_t limit;

    struct credentials credentials;
    struct curl_slist *headers;
    struct buffer body;
    const char *refused_option; /* The first option that libcurl refused, or NULL. */
    uint64_t deadline;
    bool overflowed;
    CURLcode result;
    long status;
};

/* A request is sent only if libcurl accepted every option. A libcurl that ignored one might, for
 * example, trust the wrong certificates. */
#define OPTION_SET(transfer, option, value)                                                        \
    option_note(transfer, #option, curl_easy_setopt((transfer)->storage->connection, option, value))

static void option_note(struct transfer *transfer, const char *option, CURLcode result)
{
    if (result != CURLE_OK && !transfer->refused_option)
        transfer->refused_option = option;
}

static const char *getenv_either(const char *name, const char *other)
{
    return getenv(name) ? getenv(name) : getenv(other);
}

static const char *region_get(void)
{
    const char *region = getenv_either("AWS_REGION", "AWS_DEFAULT_REGION");
    return region ? region : "us-east-1";
}

/* The bucket's name normally goes in the host name, but goes in the path in two cases. AWS's
 * certificates do not cover a bucket with dots in its name. Other S3 servers seldom have a host
 * name for each bucket. */
static bool addressing_choose(const char *endpoint, const char *bucket, bool *hosted,
                              struct error *error)
{
    const char *style = getenv("AWS_S3_ADDRESSING_STYLE");
    bool automatic = !style || strcasecmp(style, "auto") == 0;
    *hosted = automatic ? !endpoint && !strchr(bucket, '.') : strcasecmp(style, "virtual") == 0;
    return automatic || *hosted || strcasecmp(style, "path") == 0 ||
           FAIL(error, STATUS_IO, "AWS_S3_ADDRESSING_STYLE takes auto, path or virtual, not '%s'",
                style);
}

/* Sets the host and the path of an object, given as "bucket/key", and tells libcurl its URL. */
static bool s3_locate(struct transfer *transfer, const char *object, struct signed_request *request,
                      struct error *error)
{
    struct arena *arena = transfer->arena;
    struct texts parts = text_split(arena, object, "/");
    const char *endpoint = getenv_either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    bool hosted;
    if (!addressing_choose(endpoint, parts.items[0], &hosted, error))
        return false;
    if (!endpoint)
        endpoint = arena_format(arena, "s3.%s.amazonaws.com%s", region_get(),
                                text_after(region_get(), "cn-") ? ".cn" : "");
    const char *mark = strstr(endpoint, "://");
    const char *scheme =
        mark ? arena_format(arena, "%.*s", (int)(mark - endpoint), endpoint) : "https";
    const char *host = mark ? mark + strlen("://") : endpoint;
    int length = (int)strcspn(host, "/");
    request->host = arena_format(arena, "%s%s%.*s", hosted ? parts.items[0] : "", hosted ? "." : "",
                                 length, host);
    request->path = arena_format(
        arena, "%.*s", (int)strlen(host + length) - text_ends_with(host, "/"), host + length);
    for (size_t i = hosted; i < parts.count; i++) {
        char *escaped = curl_easy_escape(transfer->storage->connection, parts.items[i], 0);
        request->path = arena_format(arena, "%s/%s", request->path, escaped);
        curl_free(escaped);
    }
    OPTION_SET(transfer, CURLOPT_URL,
               arena_format(arena, "%s://%s%s", scheme, request->host, request->path));
    return true;
}

static bool header_add(struct transfer *transfer, const char *name, const char *value,
                       struct error *error)
{
    if (strpbrk(value, "\r\n"))
        return FAIL(error, STATUS_IO, "the remote's token holds a line break");
    struct curl_slist *headers =
        curl_slist_append(transfer->headers, arena_format(transfer->arena, "%s: %s", name, value));
    if (headers)
        transfer->headers = headers;
    return headers || FAIL_MEMORY(error);
}

/* Returns true for a status that may mean that the credentials were revoked. */
static bool is_refusal(long status)
{
    return status == 400 || status == 401 || status == 403;
}

static bool s3_prepare(struct transfer *transfer, const char *object, struct error *error)
{
    struct signed_request request = {transfer->upload ? "PUT" : "GET", region_get()};
    struct credentials *credentials = &transfer->credentials;
    unsigned refused = is_refusal(transfer->status) ? credentials->generation : 0;
    uint64_t start = clock_microseconds();
    if (!s3_locate(transfer, object, &request, error) ||
        !credentials_get(transfer->storage->remote, transfer->arena, refused, credentials, error))
        return false;
    /* The time that the credentials command takes does not count against the remote's timeout. */
    uint64_t elapsed = clock_microseconds() - start;
    transfer->deadline += elapsed;
    transfer->storage->deadline += transfer->storage->deadline ? elapsed : 0;
    if (!*credentials->id)
        return true;
    request.time = time(NULL);
    struct pairs headers = signature_headers(transfer->arena, &request, credentials);
    LIST_EACH (header, &headers)
        if (!header_add(transfer, header->name, header->value, error))
            return false;
    return true;
}

static size_t on_data(char *data, size_t item_size, size_t size, void *argument)
{
    struct transfer *transfer = argument;
    (void)item_size;
    transfer->overflowed = transfer->body.size + size > transfer->limit;
    if (transfer->overflowed)
        return 0;
    buffer_append(&transfer->body, data, size);
    return size;
}

/* The libcurl in the tarball and the wheel knows only the certificates of the machine that built
 * it. So the host's are named, from the places where the distributions keep them. */
static const char *certificates_find(void)
{
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem"};
    const char *path = getenv_either("AWS_CA_BUNDLE", "SSL_CERT_FILE");
    path = path ? path : getenv("CURL_CA_BUNDLE");
    for (size_t i = 0; !path && i < COUNT_OF(bundles); i++)
        path = access(bundles[i], R_OK) == 0 ? bundles[i] : NULL;
    return path;
}

static void limits_set(struct transfer *transfer)
{
    long left = milliseconds_until(transfer->deadline);
    left += !left; /* libcurl treats 0 as no limit. */
    uint64_t connect = transfer->storage->remote->fetch_milliseconds;
    OPTION_SET(transfer, CURLOPT_CONNECTTIMEOUT_MS,
               connect < (uint64_t)left ? (long)connect : left);
    OPTION_SET(transfer, CURLOPT_TIMEOUT_MS, left);

    OPTION_SET(transfer, CURLOPT_NOSIGNAL, 1L);

    const char *certificates = certificates_find();
    if (certificates)
        OPTION_SET(transfer, CURLOPT_CAINFO, certificates);
    if (getenv("SSL_CERT_DIR"))
        OPTION_SET(transfer, CURLOPT_CAPATH, getenv("SSL_CERT_DIR"));
}

static bool request_prepare(struct transfer *transfer, struct error *error)
{
    CURL *curl = transfer->storage->connection;
    const struct remote_config *remote = transfer->storage->remote;
    const char *url = arena_format(transfer->arena, "%s/%s", remote->address, transfer->name);
    const char *s3_path = text_after(url, S3_SCHEME);
    curl_easy_reset(curl);
    if (!version_check("libcurl", curl_version_info(CURLVERSION_NOW)->version, MINIMUM_LIBCURL,
                       STATUS_IO, error))
        return false;
    if (!s3_path)
        OPTION_SET(transfer, CURLOPT_URL, url);
    OPTION_SET(transfer, CURLOPT_USERAGENT, "kcache/" KCACHE_RELEASE);
    OPTION_SET(transfer, CURLOPT_WRITEFUNCTION, on_data);
    OPTION_SET(transfer, CURLOPT_WRITEDATA, transfer);
    if (transfer->upload) {
        OPTION_SET(transfer, CURLOPT_CUSTOMREQUEST, "PUT");
        OPTION_SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->upload->size);
        OPTION_SET(transfer, CURLOPT_POSTFIELDS, transfer->upload->data);
        if (!header_add(transfer, "Content-Type", "application/octet-stream", error))
            return false;
    }
    const char *token = text_trim(transfer->arena, remote->token);
    bool ready =
        s3_path ? s3_prepare(transfer, s3_path, error)
                : !*token || header_add(transfer, "Authorization",
                                        arena_format(transfer->arena, "Bearer %s", token), error);
    OPTION_SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
    limits_set(transfer);
    return ready &&
           (!transfer->refused_option ||
            FAIL(error, STATUS_IO,
                 "nothing was sent to %s, because libcurl %s refuses %s: install a later libcurl",
                 remote->address, curl_version_info(CURLVERSION_NOW)->version,
                 transfer->refused_option));
}

static bool request_make(struct transfer *transfer, struct error *error)
{
    CURL *curl = transfer->storage->connection;
    bool ready = request_prepare(transfer, error);
    transfer->body.size = 0;
    CURLcode result = transfer->result = ready ? curl_easy_perform(curl) : CURLE_FAILED_INIT;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    curl_slist_free_all(transfer->headers);
    transfer->headers = NULL;

    const char *address = transfer->storage->remote->address;
    if (transfer->overflowed)
        return FAIL(error, STATUS_INVALID, "%s sent more than any object holds", address);
    return ready &&
           (result == CURLE_OK ||
            FAIL(error, STATUS_IO, "cannot reach %s: %s%s", address, curl_easy_strerror(result),
                 result == CURLE_PEER_FAILED_VERIFICATION ? "; SSL_CERT_FILE can name its authority"
                                                          : ""));
}

/* Returns S3's error code after a space, or "". The rest of the body is never shown, because it can
 * quote the request's credentials. */
static const char *error_code_of(struct transfer *transfer)
{
    const char *body =
        (const char *)arena_copy(transfer->arena, buffer_bytes(&transfer->body)).data;
    const char *code = strstr(body, "<Code>");
    int length = 0;
    for (code = code ? code + strlen("<Code>") : "";
         length < 40 && isalpha((unsigned char)code[length]);)
        length++;
    return code[length] == '<' ? arena_format(transfer->arena, " %.*s", length, code) : "";
}

static bool status_check(struct transfer *transfer, struct error *error)
{
    const char *address = transfer->storage->remote->address;
    if (transfer->status / 100 == 2)
        return true;
    const char *error_code = error_code_of(transfer);
    const char *advice = "";
    if (transfer->status == 401 || transfer->status == 403)
        advice = !text_after(address, S3_SCHEME)
                     ? "; check KCACHE_REMOTE_TOKEN"
                     : "; check the credentials, which need s3:GetObject, s3:ListBucket and, to "
                       "upload, s3:PutObject";
    else if (transfer->status / 100 == 3)
        advice = "; redirects are not followed, so check the address and AWS_REGION";
    bool absent =
        transfer->status == 404 && !transfer->upload && !text_equal(error_code, " NoSuchBucket");
    return FAIL(error, absent ? STATUS_NOT_FOUND : STATUS_IO, "%s answered a %s with HTTP %ld%s%s",
                address, transfer->upload ? "PUT" : "GET", transfer->status, error_code, advice);
}

/* Returns true if the server is overloaded or the connection was dropped. */
static bool is_transient(const struct transfer *transfer)
{
    static const CURLcode connection_errors[] = {
        CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR, CURLE_SEND_ERROR, CURLE_RECV_ERROR,
        CURLE_GOT_NOTHING,     CURLE_PARTIAL_FILE,      CURLE_HTTP2,      CURLE_HTTP2_STREAM};
    for (size_t i = 0; i < COUNT_OF(connection_errors); i++)
        if (transfer->result == connection_errors[i])
            return true;
    return transfer->result == CURLE_OK && (transfer->status == 429 || transfer->status / 100 == 5);
}

/* Sleeps before another attempt. The pause is random, so that many machines do not all retry at the
 * same moment. Returns false if there should be no further attempt. */
static bool retry_await(const struct transfer *transfer, unsigned attempt)
{
    if (transfer->result == CURLE_OK && is_refusal(transfer->status))
        return attempt == 1 && transfer->credentials.generation;
    if (attempt == MAX_ATTEMPTS || !is_transient(transfer))
        return false;

    uint32_t random = 0;
    curl_off_t asked_seconds = 0;
    uint64_t longest = (FIRST_RETRY_MILLISECONDS * MILLISECOND) << (attempt - 1);
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random = (uint32_t)clock_microseconds();
    curl_easy_getinfo(transfer->storage->connection, CURLINFO_RETRY_AFTER, &asked_seconds);
    uint64_t pause = longest / 2 + random % (longest / 2);
    if (asked_seconds > 0)
        pause += (uint64_t)(asked_seconds < INT32_MAX ? asked_seconds : INT32_MAX) * SECOND;
    if (clock_microseconds() + pause >= transfer->deadline)
        return false;
    nanosleep(&(struct timespec){(time_t)(pause / SECOND), (long)(pause % SECOND) * 1000}, NULL);
    return true;
}

static uint64_t deadline_choose(const struct transfer *transfer)
{
    uint64_t timeout = transfer->storage->remote->fetch_milliseconds;
    if (transfer->upload)
        return deadline_after(2 * timeout + transfer->upload->size / SLOWEST_BYTES_PER_MILLISECOND);
    return transfer->storage->deadline ? transfer->storage->deadline : deadline_after(timeout);
}

static bool transfer_run(struct transfer *transfer, struct bytes *body, struct error *error)
{
    bool answered;
    unsigned attempt = 0;
    transfer->deadline = deadline_choose(transfer);
    do
        answered = request_make(transfer, error);
    while (retry_await(transfer, ++attempt));
    bool done = answered && status_check(transfer, error);
    *body = buffer_finish(&transfer->body, transfer->arena);
    return done;
}

static bool http_get(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                     struct bytes *object, struct error *error)
{
    return transfer_run(&(struct transfer){storage, arena, name, NULL, limit}, object, error);
}

static bool http_put(struct storage *storage, struct arena *arena, const char *name,
                     struct bytes object, struct error *error)
{
    struct bytes ignored;
    return transfer_run(&(struct transfer){storage, arena, name, &object, ERROR_BODY_MAX_BYTES},
                        &ignored, error);
}

struct storage http_storage(const struct remote_config *remote)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        abort();
    return (struct storage){http_get, http_put, remote, curl};
}
