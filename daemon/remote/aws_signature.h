/* Signs an S3 request with AWS Signature Version 4. libcurl can do that too, but signs S3's own
 * headers wrongly before release 7.87, and long-lived distributions have older releases. */
#pragma once

#include "daemon/remote/aws_keys.h"

#include <time.h>

struct signed_request {
    const char *method, *region;
    const char *host; /* As in the Host header. */
    const char *path; /* Percent-encoded, with no query. */
    time_t time;
    const char *query; /* Percent-encoded, with its parameters in alphabetical order. */
};

/* Returns the headers to send, the Host header among them. Objects carry their own checksum, so the
 * signature does not cover the body. */
struct pairs signature_headers(struct arena *arena, const struct signed_request *request,
                               const struct credentials *credentials);
