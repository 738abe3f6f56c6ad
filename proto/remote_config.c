#include "proto/remote_config.h"

#include <fnmatch.h>
#include <unistd.h>

/* Jobs with the same site share a helper, its connections and its back-off, so a variable that
 * differs from one job to the next must stay out. */
static bool is_needed(const struct remote_config *remote, const char *name)
{
    static const char *const for_network[] = {"*_proxy", "SSL_CERT_*", "CURL_CA_BUNDLE"};
    static const char *const for_command[] = {"PATH", "HOME", "USER", "XDG_*_HOME", "VAULT_*"};
    bool needed = text_after(remote->address, "s3:") && text_after(name, "AWS_");
    for (size_t i = 0; i < COUNT_OF(for_network); i++)
        needed |= fnmatch(for_network[i], name, FNM_CASEFOLD) == 0;
    for (size_t i = 0; *remote->credentials && i < COUNT_OF(for_command); i++)
        needed |= fnmatch(for_command[i], name, 0) == 0;
    return needed;
}

struct remote_config remote_config_of(const struct settings *settings, struct arena *arena)
{
    if (!*settings->remote)
        return (struct remote_config){.address = ""};
    struct remote_config remote = {
        .address = settings->remote,
        .read_only = settings->remote_read_only,
        .token = settings->remote_token,
        .credentials = settings->remote_credentials,
        .fetch_milliseconds = settings->remote_milliseconds,
        .drain_milliseconds = settings->upload_milliseconds,
    };
    for (char **each = environ; remote.address[0] != '/' && each && *each; each++) {
        size_t length = strcspn(*each, "=");
        const char *name = arena_format(arena, "%.*s", (int)length, *each);
        const char *value = *each + length + ((*each)[length] == '=');
        bool is_path = text_ends_with(name, "_FILE") || text_ends_with(name, "_CA_BUNDLE");
        if (*value && is_needed(&remote, name))
            LIST_PUSH(arena, &remote.environment,
                      {name, (is_path ? path_expand : arena_text)(arena, value)});
    }
    return remote;
}
