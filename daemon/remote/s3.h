/* Addresses and signs a request to an S3 bucket, as AWS's environment variables say. */
#pragma once

#include "daemon/remote/aws_keys.h"
#include "daemon/remote/web.h"

#define S3_SCHEME "s3://"

/* Sets the request's URL for an object, given as "bucket/key". Adds the headers that sign it,
 * unless the credentials are empty. */
bool s3_request_prepare(struct arena *arena, const char *object,
                        const struct credentials *credentials, struct web_request *request,
                        struct error *error);
