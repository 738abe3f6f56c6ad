/* Fuzzes the decoding of messages. The input is one byte for the type, and then a body. A message
 * that decodes must encode to bytes that another decode and encode leave unchanged. */
#include "proto/match.h"
#include "proto/stripping.h"
#include "tests/fuzz/target.h"

static bool record_try(struct arena *arena, const struct schema *schema, struct bytes bytes,
                       void *record)
{
    struct error error;
    if (!record_decode(arena, schema, bytes, record, &error))
        return false;
    struct bytes first = record_encode(arena, schema, record);
    REQUIRE(record_decode(arena, schema, first, record, &error));
    REQUIRE(bytes_equal(record_encode(arena, schema, record), first));
    return true;
}

void target_run(struct arena *arena, struct bytes input)
{
    union message message;
    struct unpacked_entry parts;
    struct error error;
    const struct schema *schema = input.size ? message_schema(input.data[0]) : NULL;
    if (!schema || !record_try(arena, schema, bytes_of(input.data + 1, input.size - 1), &message))
        return;
    if (schema == &packed_entry_schema) {
        packed_entry_strip(arena, &message.as_PACKED_ENTRY,
                           STRIPPED_SOURCE | STRIPPED_HEADERS | STRIPPED_OUTPUT, &error);
    } else if (schema == &submission_schema) {
        record_try(arena, &request_schema, message.as_SUBMIT.request, &parts.request);
    } else if (schema == &answer_schema) {
        record_try(arena, &manifest_schema, message.as_ANSWER.manifest, &parts.manifest);
        record_try(arena, &artifact_schema, message.as_ANSWER.artifact, &parts.artifact);
    }
}
