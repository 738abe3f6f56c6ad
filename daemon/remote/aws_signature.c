#include "daemon/remote/aws_signature.h"
#include "lib/base/hash.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define PAYLOAD "UNSIGNED-PAYLOAD"

static const char *hex_of(struct arena *arena, struct bytes bytes)
{
    char *text = arena_new(arena, 2 * bytes.size + 1, 1);
    hex_format(bytes, text);
    return text;
}

static struct bytes hmac_of(struct arena *arena, struct bytes key, const char *text)
{
    uint8_t *code = arena_new(arena, SHA256_DIGEST_LENGTH, 1);
    HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)text, strlen(text), code, NULL);
    return bytes_of(code, SHA256_DIGEST_LENGTH);
}

struct pairs signature_headers(struct arena *arena, const struct signed_request *request,
                               const struct credentials *credentials)
{
    char stamp[sizeof "YYYYMMDDTHHMMSSZ"];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&request->time, &(struct tm){0}));
    const char *day = arena_format(arena, "%.8s", stamp);

    /* The headers must be in alphabetical order. */
    struct pairs headers = {0};
    LIST_PUSH(arena, &headers, {"host", request->host});
    LIST_PUSH(arena, &headers, {"x-amz-content-sha256", PAYLOAD});
    LIST_PUSH(arena, &headers, {"x-amz-date", arena_text(arena, stamp)});
    if (*credentials->token)
        LIST_PUSH(arena, &headers, {"x-amz-security-token", credentials->token});
    const char *lines = "";
    const char *names = "";
    LIST_EACH (header, &headers) {
        lines = arena_format(arena, "%s%s:%s\n", lines, header->name, header->value);
        names = arena_format(arena, "%s%s%s", names, *names ? ";" : "", header->name);
    }
    const char *canonical = arena_format(arena, "%s\n%s\n%s\n%s\n%s\n" PAYLOAD, request->method,
                                         request->path, request->query, lines, names);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)canonical, strlen(canonical), digest);

    const char *scope = arena_format(arena, "%s/%s/s3/aws4_request", day, request->region);
    const char *const steps[] = {day, request->region, "s3", "aws4_request",
                                 arena_format(arena, ALGORITHM "\n%s\n%s\n%s", stamp, scope,
                                              hex_of(arena, bytes_of(digest, sizeof digest)))};
    struct bytes code = bytes_of_text(arena_format(arena, "AWS4%s", credentials->secret));
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        code = hmac_of(arena, code, steps[i]);
    LIST_PUSH(arena, &headers,
              {"Authorization",
               arena_format(arena, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                            credentials->id, scope, names, hex_of(arena, code))});
    return headers;
}
