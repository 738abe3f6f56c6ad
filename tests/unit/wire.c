/* Tests the encoding and decoding of records and frames. */
#include "lib/base/reader.h"
#include "proto/frame.h"
#include "proto/limits.h"
#include "tests/support/test.h"

static struct bytes submission_frame(void)
{
    struct submission submission = {
        .query = {hash_of(bytes_of_text("digest")), "sm_90", "build", true},
        .request = bytes_of("a\0b", 3),
        .timeout_milliseconds = UINT64_MAX,
        .cause = {"header", "a.h changed"},
    };
    LIST_PUSH(&scratch, &submission.rejections, {.seen = {.path = "a.h", .kind = PATH_FILE}});
    LIST_PUSH(&scratch, &submission.rejections, {{{0}}});
    struct buffer buffer = {0};
    frame_append_message(&buffer, MESSAGE_SUBMIT, 0xfffffffe, &submission);
    return buffer_finish(&buffer, &scratch);
}

TEST(message_survives_the_round_trip)
{
    struct bytes bytes = submission_frame();
    struct frame frame;
    size_t size;
    ck_assert_int_eq(frame_scan(bytes, &frame, &size), FRAME_COMPLETE);
    ck_assert(size == bytes.size && frame.id == 0xfffffffe && frame.type == MESSAGE_SUBMIT);

    struct submission read;
    struct error error;
    ck_assert(frame_decode(&scratch, &frame, &read, &error));
    ck_assert(hash_equal(read.query.digest, hash_of(bytes_of_text("digest"))) && read.query.native);
    ck_assert(bytes_equal(read.request, bytes_of("a\0b", 3)));
    ck_assert(read.timeout_milliseconds == UINT64_MAX && read.rejections.count == 2);
    ck_assert_str_eq(read.rejections.items[0].seen.path, "a.h");
    ck_assert_str_eq(read.rejections.items[1].seen.path, "");
    ck_assert_str_eq(read.origin, "");
}

TEST(encoding_is_the_documented_one)
{
    static const char expected[] = "kc\x04\x00\x07\x00\x00\x00\x11\x00\x00\x00"
                                   "\x02\x06\x00\x00\x00sm_90\0"
                                   "\x04\x01\x00\x00\x00\x01";
    struct buffer buffer = {0};
    frame_append_message(&buffer, MESSAGE_LOOKUP, 7,
                         &(struct query){.arch = "sm_90", .native = true});
    ck_assert(
        bytes_equal(buffer_finish(&buffer, &scratch), bytes_of(expected, sizeof expected - 1)));
}

TEST(frame_cut_anywhere_is_partial)
{
    struct bytes bytes = submission_frame();
    for (size_t kept = 0; kept < bytes.size; kept++) {
        struct frame frame;
        size_t size;
        ck_assert_int_eq(frame_scan(bytes_of(bytes.data, kept), &frame, &size), FRAME_PARTIAL);
        ck_assert_uint_gt(size, kept);
    }
}

TEST(any_flipped_bit_is_refused_or_decodes_to_a_sound_message)
{
    struct bytes bytes = submission_frame();
    size_t refused = 0;
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        struct arena arena = {0};
        uint8_t *copy = (uint8_t *)arena_copy(&arena, bytes).data;
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
        struct frame frame;
        size_t size;
        union message message;
        struct error error;
        if (frame_scan(bytes_of(copy, bytes.size), &frame, &size) == FRAME_COMPLETE &&
            frame_decode(&arena, &frame, &message, &error))
            ck_assert_uint_le(record_encode(&arena, message_schema(frame.type), &message).size,
                              bytes.size);
        else
            refused++;
        arena_release(&arena);
    }
    ck_assert_uint_gt(refused, 0);
}

TEST(frame_past_the_limit_is_refused_by_its_head_alone)
{
    uint8_t head[FRAME_HEAD_BYTES] = {'k', 'c', MESSAGE_SUBMIT};
    number_put(head + 8, LIMIT_FRAME_BYTES + 1, 4);
    struct frame frame;
    size_t size;
    ck_assert_int_eq(frame_scan(bytes_of(head, sizeof head), &frame, &size), FRAME_INVALID);
}

TEST(unknown_field_is_skipped_unless_it_is_critical)
{
    uint8_t body[] = {99, 2, 0, 0, 0, 'h', 'i', 2, 2, 0, 0, 0, 'x', 0};
    struct query query;
    struct error error;
    ck_assert(record_decode(&scratch, &query_schema, bytes_of(body, sizeof body), &query, &error));
    ck_assert_str_eq(query.arch, "x");
    body[0] = 200;
    ck_assert(!record_decode(&scratch, &query_schema, bytes_of(body, sizeof body), &query, &error));
    ck_assert_int_eq(error.status, STATUS_UNSUPPORTED);
}

TEST(list_past_its_limit_is_refused)
{
    struct request request = {0};
    for (size_t i = 0; i <= LIMIT_EXPRESSIONS; i++)
        LIST_PUSH(&scratch, &request.expressions, "k");
    struct bytes encoded = record_encode(&scratch, &request_schema, &request);
    struct error error;
    ck_assert(!record_decode(&scratch, &request_schema, encoded, &request, &error));
    ck_assert_int_eq(error.status, STATUS_LIMIT);
}

TEST(options_that_are_split_differently_encode_differently)
{
    struct request one = {.options = {(const char *[]){"-DA", "B"}, 2}};
    struct request other = {.options = {(const char *[]){"-D", "AB"}, 2}};
    ck_assert(!bytes_equal(record_encode(&scratch, &request_schema, &one),
                           record_encode(&scratch, &request_schema, &other)));
}
