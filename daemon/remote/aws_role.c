#include "daemon/remote/aws_role.h"

#include "daemon/remote/web.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/quantity.h"
#include "lib/base/size.h"
#include "lib/base/url.h"

#include <jansson.h>
#include <stdlib.h>

#define IDENTITY_VARIABLE "AWS_WEB_IDENTITY_TOKEN_FILE"
#define RELATIVE_VARIABLE "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_VARIABLE "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define ECS_AGENT "169.254.170.2"
#define ROLE_MILLISECONDS 8000
#define MAX_ATTEMPTS 4
#define MAX_REPLY_BYTES (64 * KIB)

const char *aws_region(void)
{
    const char *region = getenv_either("AWS_REGION", "AWS_DEFAULT_REGION");
    return region ? region : "us-east-1";
}

const char *aws_endpoint(struct arena *arena, const char *service, const char *named)
{
    if (!named)
        return arena_format(arena, "https://%s.%s.amazonaws.com%s", service, aws_region(),
                            text_after(aws_region(), "cn-") ? ".cn" : "");
    return arena_format(
        arena, "%s%.*s", strstr(named, "://") ? "" : "https://",
        (int)strlen(named) - (text_ends_with(named, "/") && !text_ends_with(named, "://")), named);
}

const char *role_agent_url(struct arena *arena)
{
    const char *path = getenv(RELATIVE_VARIABLE);
    return path ? arena_format(arena, "http://" ECS_AGENT "/%s", path + (*path == '/'))
                : getenv(FULL_VARIABLE);
}

bool role_is_named(void)
{
    return getenv(IDENTITY_VARIABLE) || getenv_either(RELATIVE_VARIABLE, FULL_VARIABLE);
}

/* The platform replaces the file before its token expires, so it is read each time. */
static bool token_read(struct arena *arena, const char *variable, const char **token,
                       struct error *error)
{
    struct loaded_file file;
    struct error cause;
    if (!file_load(arena, getenv(variable), MAX_REPLY_BYTES, NULL, &file, &cause))
        return FAIL(error, STATUS_IO, "%s: %s", variable, cause.text);
    *token = text_trim(arena, text_skip_bom((const char *)file.content.data));
    return true;
}

static bool service_ask(struct arena *arena, struct web_request *request, struct web_reply *reply,
                        struct error *error)
{
    request->limit = MAX_REPLY_BYTES;
    request->connect_milliseconds = ROLE_MILLISECONDS;
    request->deadline = deadline_after(ROLE_MILLISECONDS);
    bool answered;
    unsigned attempt = 0;
    do
        answered = web_send(arena, request, reply, error);
    while (++attempt < MAX_ATTEMPTS && web_reply_is_transient(arena, reply) &&
           web_retry_await(attempt, 0, request->deadline));
    if (!answered)
        error->status = STATUS_IO;
    return answered &&
           (reply->status == 200 || FAIL(error, STATUS_IO, "%s gave no credentials, but %s",
                                         request->server, web_reply_describe(arena, reply)));
}

static bool identity_exchange(struct arena *arena, CURL *curl, struct credentials *credentials,
                              const char **expiration, struct error *error)
{
    const char *role = getenv("AWS_ROLE_ARN");
    const char *session = getenv("AWS_ROLE_SESSION_NAME");
    const char *token;
    if (!role)
        return FAIL(error, STATUS_IO, IDENTITY_VARIABLE " is set, but AWS_ROLE_ARN is not");
    if (!token_read(arena, IDENTITY_VARIABLE, &token, error))
        return false;
    struct bytes form = bytes_of_text(arena_format(
        arena,
        "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=%s"
        "&RoleSessionName=%s&WebIdentityToken=%s",
        web_escape(arena, curl, role), web_escape(arena, curl, session ? session : "kcache"),
        web_escape(arena, curl, token)));
    const char *endpoint =
        aws_endpoint(arena, "sts", getenv_either("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"));
    struct web_request request = {curl,          "STS, for the role in AWS_ROLE_ARN,",
                                  "POST",        arena_format(arena, "%s/", endpoint),
                                  .body = &form, .secret = "the token in " IDENTITY_VARIABLE};
    struct web_reply reply;
    if (!service_ask(arena, &request, &reply, error))
        return false;
    *credentials = (struct credentials){web_reply_field(arena, &reply, "AccessKeyId"),
                                        web_reply_field(arena, &reply, "SecretAccessKey"),
                                        web_reply_field(arena, &reply, "SessionToken")};
    *expiration = web_reply_field(arena, &reply, "Expiration");
    return true;
}

static bool agent_ask(struct arena *arena, CURL *curl, struct credentials *credentials,
                      const char **expiration, struct error *error)
{
    /* The addresses at which ECS and EKS answer in plain HTTP, from the job's own node. */
    static const char *const agents[] = {ECS_AGENT, "169.254.170.23", "fd00:ec2::23"};
    static const char token_file[] = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
    const char *url = role_agent_url(arena);
    const char *token = getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (getenv(token_file) && !token_read(arena, token_file, &token, error))
        return false;
    struct web_request request = {
        curl,
        getenv(RELATIVE_VARIABLE) ? "the agent at " RELATIVE_VARIABLE
                                  : "the agent at " FULL_VARIABLE,
        "GET",
        url,
        .secret = "the credentials of " FULL_VARIABLE,
        .is_to_platform = text_matches_any(url_host(arena, url), agents, COUNT_OF(agents))};
    if (token)
        LIST_PUSH(arena, &request.headers, {"Authorization", token});
    struct web_reply reply;
    if (!service_ask(arena, &request, &reply, error))
        return false;
    json_t *document = json_loadb((const char *)reply.body.data, reply.body.size, 0, NULL);
    *credentials = credentials_of_json(arena, document, "Token", expiration);
    json_decref(document);
    return true;
}

bool role_assume(struct arena *arena, struct credentials *credentials, const char **expiration,
                 struct error *error)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return FAIL_MEMORY(error);
    bool answered = (getenv(IDENTITY_VARIABLE) ? identity_exchange : agent_ask)(
        arena, curl, credentials, expiration, error);
    curl_easy_cleanup(curl);
    return answered;
}
