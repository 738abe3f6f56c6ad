#include "daemon/remote/s3.h"

#include "daemon/remote/aws_role.h"
#include "daemon/remote/aws_signature.h"
#include "lib/base/clock.h"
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

bool s3_request_prepare(struct arena *arena, const char *object, const char *query,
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
    struct signed_request signing = {request->method,
                                     aws_region(),
                                     arena_format(arena, "%s%s%.*s", hosted ? parts.items[0] : "",
                                                  hosted ? "." : "", length, host),
                                     host + length,
                                     time(NULL),
                                     query};
    for (size_t i = hosted; i < parts.count; i++)
        signing.path = arena_format(arena, "%s/%s", signing.path,
                                    web_escape(arena, request->curl, parts.items[i]));
    signing.path = *signing.path ? signing.path : "/";
    request->url = arena_format(arena, "%.*s%s%s%s%s", (int)(host - endpoint), endpoint,
                                signing.host, signing.path, *query ? "?" : "", query);
    if (!*credentials->id)
        return true;
    struct pairs headers = signature_headers(arena, &signing, credentials);
    LIST_EACH (header, &headers)
        LIST_PUSH(arena, &request->headers, *header);
    request->secret = *credentials->token ? "the S3 session token" : NULL;
    return true;
}

const char *s3_listing_query(struct arena *arena, CURL *curl, const char *address,
                             const char *token)
{
    struct texts parts = text_split(arena, address + strlen(S3_SCHEME), "/");
    const char *prefix = "";
    for (size_t i = 1; i < parts.count; i++)
        prefix = arena_format(arena, "%s%s/", prefix, parts.items[i]);
    return arena_format(arena, "%s%s%slist-type=2&prefix=%s", *token ? "continuation-token=" : "",
                        web_escape(arena, curl, token), *token ? "&" : "",
                        web_escape(arena, curl, arena_format(arena, "%s" STORAGE_FOLDER, prefix)));
}

/* The prefix in a key may have XML's escapes, so the name is found from the key's end. */
static const char *key_name_find(const char *key)
{
    const char *name = NULL;
    for (const char *found = key; (found = strstr(found, STORAGE_FOLDER)); found++)
        name = found == key || found[-1] == '/' ? found : name;
    return name;
}

const char *s3_listing_read(struct arena *arena, struct bytes page, struct listed_objects *objects)
{
    const char *text = (const char *)page.data;
    for (const char *item = text; (item = strstr(item, "<Contents>")); item++) {
        const char *end = strstr(item, "</Contents>");
        if (!end)
            break;
        struct web_reply part = {.body = arena_copy(arena, bytes_of(item, (size_t)(end - item)))};
        const char *name = key_name_find(web_reply_field(arena, &part, "Key"));
        struct tm date = {0};
        bool has_date = strptime(web_reply_field(arena, &part, "LastModified"), "%FT%T", &date);
        if (name && has_date)
            LIST_PUSH(arena, objects,
                      {name, strtoull(web_reply_field(arena, &part, "Size"), NULL, 10),
                       (uint64_t)timegm(&date) * SECOND});
        item = end;
    }
    return web_reply_field(arena, &(struct web_reply){.body = page}, "NextContinuationToken");
}
