#include "lib/base/url.h"

#include <arpa/inet.h>
#include <strings.h>

const char *url_host(struct arena *arena, const char *url)
{
    const char *mark = strstr(url, "://");
    const char *host = mark ? mark + strlen("://") : url;
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    host = at ? at + 1 : host;
    bool bracketed = *host == '[';
    return arena_format(arena, "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":/?#"),
                        host + bracketed);
}

bool url_is_https(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

bool url_is_loopback(struct arena *arena, const char *url)
{
    const char *host = url_host(arena, url);
    struct in_addr four;
    struct in6_addr six;
    return strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &four) == 1 && ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six));
}
