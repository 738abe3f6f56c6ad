/* The keys that sign an S3 request. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <jansson.h>

struct credentials {
    const char *id, *secret, *token; /* All empty for a public bucket. */
    unsigned generation;             /* Goes up each time that the credentials are fetched. */
};

static inline const char *json_field_copy(struct arena *arena, const json_t *document,
                                          const char *name)
{
    const char *text = json_string_value(json_object_get(document, name));
    return arena_text(arena, text ? text : "");
}

/* Copies credentials from JSON, whose sources differ in what they call the token. A field that is
 * missing is empty. */
static inline struct credentials credentials_of_json(struct arena *arena, const json_t *document,
                                                     const char *token_name,
                                                     const char **expiration)
{
    *expiration = json_field_copy(arena, document, "Expiration");
    return (struct credentials){json_field_copy(arena, document, "AccessKeyId"),
                                json_field_copy(arena, document, "SecretAccessKey"),
                                json_field_copy(arena, document, token_name)};
}
