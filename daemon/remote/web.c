#include "daemon/remote/web.h"

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/quantity.h"
#include "lib/base/url.h"
#include "lib/base/version.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#define FIRST_RETRY_MILLISECONDS 50
#define MAX_DOUBLINGS 5
#define MAX_CODE_LETTERS 40
/* A server that only drips its reply must not hold a program up for ever. */
#define SLOWEST_BYTES_PER_MILLISECOND 8

struct transfer {
    struct arena *arena;
    const struct web_request *request;
    struct web_reply *reply;
    struct curl_slist *headers;
    struct buffer body;
    uint64_t deadline;
    const char *refused_option; /* The first option that libcurl refused, or NULL. */
    bool overflowed;
};

/* A request is sent only if libcurl accepted every option. A libcurl that ignored one might, for
 * example, trust the wrong certificates. */
#define OPTION_SET(transfer, option, value)                                                        \
    option_note(transfer, #option, curl_easy_setopt((transfer)->request->curl, option, value))

static void option_note(struct transfer *transfer, const char *option, CURLcode result)
{
    if (result != CURLE_OK && !transfer->refused_option)
        transfer->refused_option = option;
}

const char *getenv_either(const char *name, const char *other)
{
    return getenv(name) ? getenv(name) : getenv(other);
}

static size_t on_data(char *data, size_t item_size, size_t size, void *argument)
{
    struct transfer *transfer = argument;
    (void)item_size;
    transfer->overflowed = transfer->body.size + size > transfer->request->limit;
    if (transfer->overflowed)
        return 0;
    buffer_append(&transfer->body, data, size);

    const struct web_request *request = transfer->request;
    uint64_t later = deadline_after(request->connect_milliseconds);
    uint64_t earned = transfer->body.size / SLOWEST_BYTES_PER_MILLISECOND * MILLISECOND;
    if (later <= request->deadline + earned && later > transfer->deadline) {
        transfer->deadline = later;
        if (request->on_progress)
            request->on_progress(request->context);
    }
    return size;
}

/* libcurl calls this at least once a second. */
static int on_tick(void *argument, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                   curl_off_t sent)
{
    (void)expected, (void)received, (void)to_send, (void)sent;
    return !milliseconds_until(((const struct transfer *)argument)->deadline);
}

static size_t on_header(char *data, size_t item_size, size_t size, void *argument)
{
    static const char name[] = "etag:";
    struct transfer *transfer = argument;
    (void)item_size;
    if (size < sizeof name || strncasecmp(data, name, strlen(name)) != 0)
        return size;
    const char *line = (const char *)arena_copy(transfer->arena, bytes_of(data, size)).data;
    const char *value = text_trim(transfer->arena, line + strlen(name));
    transfer->reply->etag = *value == '"' ? value : NULL;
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

static void connection_options_set(struct transfer *transfer)
{
    const struct web_request *request = transfer->request;
    long left = milliseconds_until(request->deadline);
    left += !left; /* libcurl treats 0 as no limit. */
    uint64_t connect = request->connect_milliseconds;
    OPTION_SET(transfer, CURLOPT_CONNECTTIMEOUT_MS,
               connect < (uint64_t)left ? (long)connect : left);
    OPTION_SET(transfer, CURLOPT_NOPROGRESS, 0L);
    OPTION_SET(transfer, CURLOPT_XFERINFOFUNCTION, on_tick);
    OPTION_SET(transfer, CURLOPT_XFERINFODATA, transfer);
    OPTION_SET(transfer, CURLOPT_NOSIGNAL, 1L);
    const char *certificates = certificates_find();
    if (certificates)
        OPTION_SET(transfer, CURLOPT_CAINFO, certificates);
    if (getenv("SSL_CERT_DIR"))
        OPTION_SET(transfer, CURLOPT_CAPATH, getenv("SSL_CERT_DIR"));
    /* A proxy would read a secret that is not encrypted. */
    if (request->is_to_platform || (request->secret && !url_is_https(request->url)))
        OPTION_SET(transfer, CURLOPT_PROXY, "");
}

static bool headers_set(struct transfer *transfer, struct error *error)
{
    LIST_EACH (header, &transfer->request->headers) {
        if (strpbrk(header->value, "\r\n"))
            return FAIL(error, STATUS_IO, "the remote's token holds a line break");
        struct curl_slist *headers =
            curl_slist_append(transfer->headers,
                              arena_format(transfer->arena, "%s: %s", header->name, header->value));
        if (!headers)
            return FAIL_MEMORY(error);
        transfer->headers = headers;
    }
    OPTION_SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
    return true;
}

static bool transfer_prepare(struct transfer *transfer, struct error *error)
{
    const struct web_request *request = transfer->request;
    const char *release = curl_version_info(CURLVERSION_NOW)->version;
    curl_easy_reset(request->curl);
    if (!version_check("libcurl", release, MINIMUM_LIBCURL, STATUS_IO, error))
        return false;
    if (request->secret && !url_is_https(request->url) && !request->is_to_platform &&
        !url_is_loopback(transfer->arena, request->url))
        return FAIL(error, STATUS_IO,
                    "nothing was sent, because %s would reach %s in clear: use an https:// address",
                    request->secret, url_host(transfer->arena, request->url));
    OPTION_SET(transfer, CURLOPT_URL, request->url);
    OPTION_SET(transfer, CURLOPT_CUSTOMREQUEST, request->method);
    OPTION_SET(transfer, CURLOPT_USERAGENT, "kcache/" KCACHE_RELEASE);
    OPTION_SET(transfer, CURLOPT_WRITEFUNCTION, on_data);
    OPTION_SET(transfer, CURLOPT_WRITEDATA, transfer);
    OPTION_SET(transfer, CURLOPT_HEADERFUNCTION, on_header);
    OPTION_SET(transfer, CURLOPT_HEADERDATA, transfer);
    if (request->body) {
        OPTION_SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
        OPTION_SET(transfer, CURLOPT_POSTFIELDS, request->body->data);
    }
    connection_options_set(transfer);
    return headers_set(transfer, error) &&
           (!transfer->refused_option ||
            FAIL(error, STATUS_IO,
                 "nothing was sent to %s, because libcurl %s refuses %s: install a later libcurl",
                 request->server, release, transfer->refused_option));
}

bool web_send(struct arena *arena, const struct web_request *request, struct web_reply *reply,
              struct error *error)
{
    struct transfer transfer = {arena, request, reply, .deadline = request->deadline};
    curl_off_t retry_after = 0;
    *reply = (struct web_reply){CURLE_FAILED_INIT};
    bool ready = transfer_prepare(&transfer, error);
    if (ready)
        reply->result = curl_easy_perform(request->curl);
    if (reply->result == CURLE_ABORTED_BY_CALLBACK)
        reply->result = CURLE_OPERATION_TIMEDOUT;
    if (reply->result == CURLE_OK) {
        curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &reply->status);
        curl_easy_getinfo(request->curl, CURLINFO_RETRY_AFTER, &retry_after);
    }
    reply->retry_after_seconds = retry_after < 0           ? 0
                                 : retry_after < INT32_MAX ? (uint64_t)retry_after
                                                           : INT32_MAX;
    reply->body = buffer_finish(&transfer.body, arena);
    curl_slist_free_all(transfer.headers);
    if (transfer.overflowed)
        return FAIL(error, STATUS_INVALID, "%s sent more than any object holds", request->server);
    return ready &&
           (reply->result == CURLE_OK || FAIL(error, STATUS_IO, "cannot reach %s: %s%s",
                                              request->server, curl_easy_strerror(reply->result),
                                              reply->result == CURLE_PEER_FAILED_VERIFICATION
                                                  ? "; SSL_CERT_FILE can name its authority"
                                                  : ""));
}

bool web_reply_is_transient(struct arena *arena, const struct web_reply *reply)
{
    static const CURLcode connection_errors[] = {
        CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR, CURLE_SEND_ERROR, CURLE_RECV_ERROR,
        CURLE_GOT_NOTHING,     CURLE_PARTIAL_FILE,      CURLE_HTTP2,      CURLE_HTTP2_STREAM};
    static const char *const codes[] = {"RequestTimeout", "ConditionalRequestConflict",
                                        "OperationAborted", "IDPCommunicationError", "Throttling"};
    for (size_t i = 0; i < COUNT_OF(connection_errors); i++)
        if (reply->result == connection_errors[i])
            return true;
    long status = reply->status;
    return status == 408 || status == 423 || status == 429 ||
           (status / 100 == 5 && status != 501) ||
           (status / 100 == 4 &&
            text_matches_any(web_reply_field(arena, reply, "Code"), codes, COUNT_OF(codes)));
}

bool web_retry_await(unsigned attempt, uint64_t min_milliseconds, uint64_t deadline)
{
    uint32_t random = 0;
    uint64_t longest = (FIRST_RETRY_MILLISECONDS * MILLISECOND)
                       << (attempt <= MAX_DOUBLINGS ? attempt - 1 : MAX_DOUBLINGS);
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random = (uint32_t)clock_microseconds();
    uint64_t pause = min_milliseconds * MILLISECOND + longest / 2 + random % (longest / 2);
    if (deadline && clock_microseconds() + pause >= deadline)
        return false;
    nanosleep(&(struct timespec){(time_t)(pause / SECOND), (long)(pause % SECOND) * 1000}, NULL);
    return true;
}

const char *web_reply_field(struct arena *arena, const struct web_reply *reply, const char *name)
{
    const char *tag = arena_format(arena, "<%s>", name);
    const char *text = reply->body.size ? strstr((const char *)reply->body.data, tag) : NULL;
    if (!text)
        return "";
    text += strlen(tag);
    return text_trim(arena, arena_format(arena, "%.*s", (int)strcspn(text, "<"), text));
}

const char *web_reply_describe(struct arena *arena, const struct web_reply *reply)
{
    const char *code = web_reply_field(arena, reply, "Code");
    bool is_word = *code && strlen(code) <= MAX_CODE_LETTERS &&
                   !code[strspn(code, WORD_CHARACTERS)] && !strpbrk(code, "0123456789_");
    return arena_format(arena, "HTTP %ld%s%s", reply->status, is_word ? " " : "",
                        is_word ? code : "");
}

const char *web_escape(struct arena *arena, CURL *curl, const char *text)
{
    char *escaped = curl_easy_escape(curl, text, 0);
    const char *copy = arena_text(arena, escaped ? escaped : "");
    arena->failed |= !escaped;
    curl_free(escaped);
    return copy;
}
