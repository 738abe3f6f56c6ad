/* Addresses and signs a request to an S3 bucket, as AWS's environment variables say. */
#pragma once

#include "daemon/remote/aws_keys.h"
#include "daemon/remote/storage.h"
#include "daemon/remote/web.h"

#define S3_SCHEME "s3://"

/* Sets the request's URL for an object, given as "bucket/key". Adds the headers that sign it,
 * unless the credentials are empty. `query` is empty, or is from s3_listing_query. */
bool s3_request_prepare(struct arena *arena, const char *object, const char *query,
                        const struct credentials *credentials, struct web_request *request,
                        struct error *error);

/* Returns the query for one page of the remote's objects. `token` is empty for the first page. */
const char *s3_listing_query(struct arena *arena, CURL *curl, const char *address,
                             const char *token);

/* Adds the objects of a page, which a NUL follows. Returns the next page's token, or "". */
const char *s3_listing_read(struct arena *arena, struct bytes page, struct listed_objects *objects);
