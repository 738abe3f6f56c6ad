/* Tests the remote tier against real servers: nginx for HTTP, and SeaweedFS for S3. */
#include "lib/base/path.h"
#include "tests/support/farm.h"
#include "tests/support/server.h"

#include <stdlib.h>

#define ROLE "arn:aws:iam::role/job"
#define SECRET "s3cr3t/w0rd+"

const char *tests_skip_reason(void)
{
    setenv("PATH", FORMAT("%s:/usr/sbin", getenv("PATH")), true);
    const char *const programs[] = {"nginx", "weed", "openssl", "curl"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (!path_search(&scratch, programs[i]))
            return FORMAT("%s is not on PATH; scripts/test --all installs it", programs[i]);
    return NULL;
}

/* Starts nginx, and returns its port. `guard` holds nginx directives that refuse some requests. */
static int nginx_start(const char *guard, bool tls)
{
    int port = port_find();
    SHELL("mkdir www temporary");
    if (tls)
        SHELL("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
              " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem");
    file_write(
        "nginx.conf",
        FORMAT(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            "http { log_format brief '$connection $request_method $status "
            "$http_x_amz_security_token';\n"
            "  client_body_temp_path temporary; proxy_temp_path temporary; fastcgi_temp_path "
            "temporary;\n"
            "  uwsgi_temp_path temporary; scgi_temp_path temporary; access_log access.log brief;\n"
            "  server { listen 127.0.0.1:%d %s; root www; client_max_body_size 0;\n"
            "    dav_methods PUT; create_full_put_path on; %s } }\n",
            port, tls ? "ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem" : "",
            guard));
    server_start(WORDS("nginx", "-p", in_sandbox(""), "-c", "nginx.conf", "-e", "stderr"));
    port_await(port);
    return port;
}

static void http_start(bool tls)
{
    int port = nginx_start("if ($http_authorization != 'Bearer " SECRET "') { return 401; }", tls);
    setenv("KCACHE_REMOTE", FORMAT("http%s://127.0.0.1:%d/cache/", tls ? "s" : "", port), true);
    setenv("KCACHE_REMOTE_TOKEN", SECRET "\n", true);
}

static void s3_point(int port)
{
    const char *const others[] = {"AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID",
                                  "AWS_SECRET_ACCESS_KEY"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        unsetenv(others[i]);
    setenv("AWS_ENDPOINT_URL", FORMAT("http://127.0.0.1:%d", port), true);
    setenv("AWS_REGION", "eu-west-1", true);
    setenv("KCACHE_REMOTE", "s3://kernels/team a/ci", true);
}

static void s3_start(void)
{
    file_write("s3.json",
               "{\"identities\": [{\"name\": \"farm\", \"actions\": [\"Admin\", \"Read\", "
               "\"Write\", \"List\"],"
               " \"credentials\": [{\"accessKey\": \"FARM\", \"secretKey\": \"" SECRET "\"}]}]}");
    file_write(
        "iam.json",
        "{\"sts\": {\"tokenDuration\": \"1h\", \"maxSessionLength\": \"12h\", \"issuer\": \"test\","
        " \"signingKey\": \"MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=\"},"
        " \"policy\": {\"defaultEffect\": \"Deny\", \"storeType\": \"memory\"},"
        " \"roleStore\": {\"storeType\": \"memory\"},"
        " \"policies\": [{\"name\": \"all\", \"document\": {\"Version\": \"2012-10-17\", "
        "\"Statement\":"
        " [{\"Effect\": \"Allow\", \"Action\": [\"s3:*\"], \"Resource\": [\"*\"]}]}}],"
        " \"roles\": [{\"roleName\": \"job\", \"roleArn\": \"" ROLE
        "\", \"attachedPolicies\": [\"all\"],"
        " \"trustPolicy\": {\"Version\": \"2012-10-17\", \"Statement\": [{\"Effect\": \"Allow\","
        " \"Principal\": \"*\", \"Action\": [\"sts:AssumeRole\"]}]}}]}");
    int port = port_find();
    struct texts words = text_split(
        &scratch,
        "weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
        "-master.volumeSizeLimitMB=16"
        " -volume.max=32 -volume.minFreeSpace=0 -master.electionTimeout=200ms -s3 "
        "-s3.config=s3.json -s3.ip.bind=127.0.0.1 -s3.port.iceberg=0 -s3.domainName=s3.test"
        " -s3.iam.config=iam.json -filer.localSocket=filer.socket -s3.localSocket=s3.socket",
        " ");
    const char *const ports[] = {"master.port",      "master.port.grpc", "volume.port",
                                 "volume.port.grpc", "filer.port",       "filer.port.grpc",
                                 "s3.port.grpc"};
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        LIST_PUSH(&scratch, &words, FORMAT("-%s=%d", ports[i], port_find()));
    LIST_PUSH(&scratch, &words, FORMAT("-s3.port=%d", port));
    LIST_PUSH(&scratch, &words, NULL);
    server_start(words.items);
    port_await(port);

    /* Creates the bucket, and then an object, which makes SeaweedFS create its volumes. The curl
     * command must not get the old libcurl that kcache may be tested with. */
    const char *const paths[] = {"kernels", "kernels/ready"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        AWAIT(!process_run(WORDS("env", "-uLD_LIBRARY_PATH", "curl", "-sf", "-XPUT", "-d",
                                 i ? "x" : "", "--aws-sigv4", "aws:amz:eu-west-1:s3", "-u",
                                 "FARM:" SECRET, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD",
                                 FORMAT("http://127.0.0.1:%d/%s", port, paths[i])))
                   .status);
    s3_point(port);
    setenv("AWS_ACCESS_KEY_ID", "FARM", true);
    setenv("AWS_SECRET_ACCESS_KEY", SECRET, true);
}

/* Checks that the secret is absent from the commands' output, the logs, the store, and what /proc
 * shows of the daemon's processes. */
static void secret_assert_hidden(void)
{
    const char *script = FORMAT(
        "kcache status; kcache status --json; kcache config; kcache config --json; kcache doctor;"
        "for p in %d $(cat /proc/%d/task/*/children); do cat /proc/$p/cmdline /proc/$p/environ; "
        "done;"
        "cat \"$KCACHE_DIR\"/daemon.log \"$KCACHE_DIR\"/store.db* client.log; true",
        daemon_pid(), daemon_pid());
    struct process run = SHELL(FORMAT("set +e; { %s; } 2>&1 | tr '\\0' ' '", script));
    assert_contains(run.out, "kcache-remote");
    assert_lacks(run.out, "s3cr3t");
}

TEST(machine_with_no_toolkit_serves_all_from_nginx_over_tls)
{
    http_start(true);
    setenv("SSL_CERT_FILE", in_sandbox("certificate.pem"), true);
    second_machine_check("remote");
}

TEST(machine_with_no_toolkit_serves_all_from_s3_and_wrong_credentials_are_reported)
{
    s3_start();
    setenv("KCACHE_REMOTE_TIMEOUT", "30s", true);
    second_machine_check("remote");

    unsetenv("KCACHE_NVRTC");
    setenv("KCACHE_LOG", "client.log", true);
    project_write(100);
    setenv("AWS_SECRET_ACCESS_KEY", "s3cr3t, but wrong", true);
    assert_contains(KCACHE(1, "prewarm", "project/m.yaml").err, "HTTP 403 SignatureDoesNotMatch");
    secret_assert_hidden();

    unsetenv("AWS_SECRET_ACCESS_KEY");
    unsetenv("AWS_ACCESS_KEY_ID");
    assert_contains(KCACHE(1, "prewarm", "project/m.yaml").err, "HTTP 403");
    setenv("KCACHE_REMOTE_CREDENTIALS",
           "echo '{\"Version\": 1, \"AccessKeyId\": \"FARM\", \"SecretAccessKey\": \"" SECRET
           "\"}'",
           true);
    KCACHE(0, "prewarm", "project/m.yaml");
    secret_assert_hidden();
    setenv("KCACHE_REMOTE", "s3://no-such-bucket", true);
    assert_contains(KCACHE(1, "doctor").out, "NoSuchBucket");
    KCACHE(0, "stop");
}

static void element_export(const char *document, const char *element, const char *variable)
{
    assert_contains(document, FORMAT("<%s>", element));
    const char *value = strstr(document, FORMAT("<%s>", element)) + strlen(element) + 2;
    setenv(variable, FORMAT("%.*s", (int)strcspn(value, "<"), value), true);
}

TEST(session_token_from_the_server_is_signed)
{
    s3_start();
    const char *session =
        SHELL("env -uLD_LIBRARY_PATH curl -s --aws-sigv4 aws:amz:eu-west-1:sts -u 'FARM:" SECRET
              "' -d "
              "'Action=AssumeRole&Version=2011-06-15&RoleSessionName=test&RoleArn=" ROLE
              "' $AWS_ENDPOINT_URL/")
            .out;
    element_export(session, "AccessKeyId", "AWS_ACCESS_KEY_ID");
    element_export(session, "SecretAccessKey", "AWS_SECRET_ACCESS_KEY");
    element_export(session, "SessionToken", "AWS_SESSION_TOKEN");
    setenv("KCACHE_REMOTE_TIMEOUT", "30s", true);
    second_machine_check("remote");

    unsetenv("AWS_SESSION_TOKEN");
    assert_contains(KCACHE(1, "doctor").out, "HTTP 403");
    KCACHE(0, "stop");
}

/* The server acts as the proxy too, so that no name needs to be looked up. */
TEST(bucket_can_be_named_in_the_host)
{
    s3_start();
    setenv("KCACHE_REMOTE_TIMEOUT", "30s", true);
    const char *server = getenv("AWS_ENDPOINT_URL");
    ck_assert_ptr_nonnull(server);
    setenv("http_proxy", FORMAT("%s", server), true);
    setenv("AWS_ENDPOINT_URL_S3", "http://s3.test/", true);
    setenv("AWS_S3_ADDRESSING_STYLE", "Virtual", true);
    project_write(100);
    ck_assert_str_eq(project_outcome(100), "compiled");
    machine_switch("cache-b");
    setenv("AWS_S3_ADDRESSING_STYLE", "path", true);
    ck_assert_str_eq(project_outcome(100), "remote");
    setenv("AWS_S3_ADDRESSING_STYLE", "other", true);
    assert_contains(KCACHE(1, "doctor").out, "takes auto, path or virtual");
    KCACHE(0, "stop");
}

TEST(certificate_and_token_are_checked_and_the_token_stays_hidden)
{
    http_start(true);
    project_write(100);
    unsetenv("SSL_CERT_FILE");
    unsetenv("CURL_CA_BUNDLE");
    setenv("KCACHE_LOG", "client.log", true);
    assert_contains(KCACHE(1, "prewarm", "project/m.yaml").err, "certificate");
    setenv("SSL_CERT_FILE", in_sandbox("certificate.pem"), true);
    assert_contains(KCACHE(1, "prewarm", "project/m.yaml", "--set", "remote_token=wrong").err,
                    "HTTP 401; check KCACHE_REMOTE_TOKEN");
    ck_assert_str_eq(SHELL("ls www").out, "");
    KCACHE(0, "prewarm", "project/m.yaml");
    secret_assert_hidden();
}

TEST(batch_fetches_concurrently_over_reused_connections)
{
    http_start(false);
    project_write(100);
    file_write("project/m.yaml",
               "{archs: [80, 90], include: include, kernels: [{source: k.cu, defines: "
               "{N: [1, 2, 3, 4, 5, 6], M: [1, 2, 3, 4]}}]}");
    KCACHE(0, "prewarm", "project/m.yaml");
    machine_switch("cache-b");
    SHELL(": >access.log");
    ck_assert_uint_eq(
        outcomes_count(KCACHE(0, "prewarm", "project/m.yaml", "--json").out, "remote"), 48);
    AWAIT(text_equal(SHELL("grep -c 'GET 200' access.log").out, "96\n"));
    long connections = strtol(SHELL("cut -d' ' -f1 access.log | sort -u | wc -l").out, NULL, 10);
    ck_assert_int_gt(connections, 1);
    ck_assert_int_le(connections, 16);
    KCACHE(0, "stop");
}

static const struct {
    const char *expiration;
    bool renewed;
} leases[] = {{"2001-01-01T00:00:00Z", true}, {"2999-01-01T00:00:00.5+02:00", false}};

TEST_ROWS(credentials_command_runs_again_on_expiry_or_refusal_and_its_session_token_is_signed,
          COUNT_OF(leases))
{
    s3_point(nginx_start("if ($http_authorization !~ "
                         "'Credential=ID/.*eu-west-1.*x-amz-security-token') { return 400; }"
                         "if ($http_x_amz_security_token = t1) { return 403; }",
                         false));
    file_write(
        "credentials",
        FORMAT("echo >>\"$HOME/runs\"; echo '{\"Version\": 1, \"AccessKeyId\": \"ID\", "
               "\"SecretAccessKey\": \"x\","
               " \"Expiration\": \"%s\", \"SessionToken\": \"t'$(wc -l <\"$HOME/runs\")'\"}'",
               leases[row].expiration));
    setenv("HOME", in_sandbox(""), true);
    setenv("KCACHE_REMOTE_CREDENTIALS", "sh ~/credentials", true);
    project_write(100);
    KCACHE(0, "prewarm", "project/m.yaml", "-j", "1");
    ck_assert(file_exists("www/kernels/team a/ci/v1"));
    ck_assert_int_eq(file_read("runs").size > 2, leases[row].renewed);

    setenv("KCACHE_REMOTE_CREDENTIALS", "echo s3cr3t; exit 3", true);
    const char *err = KCACHE(1, "prewarm", "project/m.yaml").err;
    assert_contains(err, "failed with status 3");
    assert_lacks(err, "s3cr3t");
}
