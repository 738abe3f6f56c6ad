#include "proto/remote_config.h"
#include "lib/base/url.h"

#include <fnmatch.h>
#include <sys/stat.h>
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
        .takes_sources = settings->remote_sources,
        .public_variables = settings->public_variables,
        .signing_key = settings->signing_key,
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

bool remote_path_check(const struct remote_config *remote, const char *path, struct error *error)
{
    struct stat status;
    return stat(path, &status) != 0 || !(status.st_mode & S_IWOTH) ||
           FAIL(error, STATUS_IO,
                "the remote is refused, because %s is writable by every user, who could put code "
                "in it: name another folder, or run chmod -R o-w %s",
                path, remote->address);
}

bool remote_config_check(const struct remote_config *remote, struct arena *arena,
                         struct error *error)
{
    if (*remote->address == '/')
        return remote_path_check(remote, remote->address, error);
    return !text_after(remote->address, "http://") || text_is_empty(remote->token) ||
           url_is_loopback(arena, remote->address) ||
           FAIL(error, STATUS_IO,
                "the remote is refused, because KCACHE_REMOTE_TOKEN would reach %s in clear: use "
                "an https:// address",
                remote->address);
}

bool remote_config_fetches_credentials(const struct remote_config *remote)
{
    LIST_EACH (variable, &remote->environment)
        if (text_equal(variable->name, "AWS_WEB_IDENTITY_TOKEN_FILE") ||
            text_after(variable->name, "AWS_CONTAINER_CREDENTIALS_"))
            return true;
    return *remote->credentials;
}
