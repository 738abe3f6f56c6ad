#include "proto/remote_config.h"

#include <fnmatch.h>
#include <unistd.h>

/* Returns true if the remote helper needs this environment variable. Clients with equal remote
 * configs share a helper, its connections and its back-off. So a variable that differs from one
 * batch job to the next must be left out. */
static bool variable_is_needed(const struct remote_config *remote, const char *name)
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
        if (*value && variable_is_needed(&remote, name))
            LIST_PUSH(arena, &remote.environment,
                      {name, (is_path ? path_expand : arena_text)(arena, value)});
    }
    return remote;
}
