#include "daemon/remote/s3.h"

#include "daemon/remote/aws_role.h"
#include "daemon/remote/aws_signature.h"
#include "lib/base/path.h"

#include <stdlib.h>
#include <strings.h>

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

bool s3_request_prepare(struct arena *arena, const char *object,
                        const struct credentials *credentials, struct web_request *request,
                        struct error *error)
{
    struct texts parts = text_split(arena, object, "/");
    const char *endpoint = getenv_either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    bool hosted;
    if (!addressing_choose(endpoint, parts.items[0], &hosted, error))
        return false;
    endpoint = aws_endpoint(arena, "s3", endpoint);
    const char *host = strstr(endpoint, "://") + strlen("://");
    int length = (int)strcspn(host, "/");
    struct signed_request signing = {request->method, aws_region(),
                                     arena_format(arena, "%s%s%.*s", hosted ? parts.items[0] : "",
                                                  hosted ? "." : "", length, host),
                                     host + length, time(NULL)};
    for (size_t i = hosted; i < parts.count; i++)
        signing.path = arena_format(arena, "%s/%s", signing.path,
                                    web_escape(arena, request->curl, parts.items[i]));
    request->url = arena_format(arena, "%.*s%s%s", (int)(host - endpoint), endpoint, signing.host,
                                signing.path);
    if (!*credentials->id)
        return true;
    struct pairs headers = signature_headers(arena, &signing, credentials);
    LIST_EACH (header, &headers)
        LIST_PUSH(arena, &request->headers, *header);
    request->secret = *credentials->token ? "the S3 session token" : NULL;
    return true;
}
