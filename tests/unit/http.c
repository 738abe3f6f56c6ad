/* Tests the HTTP remote with a libcurl that refuses an option, as old releases of libcurl do. */
#include "daemon/remote/aws_role.h"
#include "daemon/remote/storage.h"
#include "lib/base/url.h"
#include "tests/support/server.h"

#include <curl/curl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>

static int options_left; /* How many options are accepted before the refusal. */
static CURLoption refused;

/* The linker redirects curl_easy_setopt to our_setopt. Every option's value fits in a word. */
CURLcode real_setopt(CURL *curl, CURLoption option, ...) __asm__("__real_curl_easy_setopt");
CURLcode our_setopt(CURL *curl, CURLoption option, ...) __asm__("__wrap_curl_easy_setopt");
CURLcode our_setopt(CURL *curl, CURLoption option, ...)
{
    va_list rest;
    va_start(rest, option);
    uintptr_t value = va_arg(rest, uintptr_t);
    va_end(rest);
    if (options_left-- != 0)
        return real_setopt(curl, option, value);
    refused = option;
    return CURLE_UNKNOWN_OPTION;
}

TEST(request_is_not_sent_if_libcurl_refuses_any_option)
{
    int port;
    struct pollfd listener = {.fd = port_listen(&port), .events = POLLIN};
    setenv("AWS_ENDPOINT_URL_S3", FORMAT("http://127.0.0.1:%d", port), true);
    setenv("AWS_ACCESS_KEY_ID", "id", true);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", true);
    setenv("AWS_CA_BUNDLE", "authorities.pem", true);
    const struct remote_config remote = {"s3://bucket", .token = "", .credentials = "",
                                         .fetch_milliseconds = 100};
    struct storage storage = http_storage(&remote);

    bool certificates_were_refused = false;
    for (int turn = 0;; turn++) {
        struct error error;
        options_left = turn;
        ck_assert(!storage.put(&storage, &scratch, "name", bytes_of_text("object"), NULL, &error));
        if (options_left >= 0)
            break;
        assert_contains(error.text, "refuses CURLOPT_");
        ck_assert_int_eq(poll(&listener, 1, 0), 0);
        certificates_were_refused |= refused == CURLOPT_CAINFO;
    }
    ck_assert(certificates_were_refused);
    ck_assert_int_eq(poll(&listener, 1, 0), 1);
    curl_easy_cleanup(storage.connection);
}

TEST(relative_uri_names_the_agent_of_ecs_and_no_variable_names_none)
{
    unsetenv("AWS_WEB_IDENTITY_TOKEN_FILE");
    unsetenv("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    unsetenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    ck_assert(!role_is_named());
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://localhost/later", true);
    setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/credentials/id", true);
    ck_assert_str_eq(role_agent_url(&scratch), "http://169.254.170.2/v2/credentials/id");
}

TEST(only_this_machine_counts_as_loopback)
{
    static const char *const own[] = {"http://localhost", "http://LOCALHOST:80/a",
                                      "http://127.8.0.1:9/", "http://[::1]:80/"};
    static const char *const others[] = {"http://localhost.example/", "http://127.0.0.1.example/",
                                         "http://localhost:1@example/", "http://example/@localhost",
                                         "http://[::2]/"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        ck_assert_msg(url_is_loopback(&scratch, own[i]), "%s", own[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert_msg(!url_is_loopback(&scratch, others[i]), "%s", others[i]);
}
