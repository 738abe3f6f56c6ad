#include "tests/support/manual_client.h"

#include "client/compile/dependencies.h"
#include "client/compile/planner.h"

struct hand *hand_submit(kcache_request request)
{
    struct hand *hand = arena_new(&scratch, 1, sizeof *hand);
    struct error error;
    struct groundwork groundwork = {.client = client_resolve(NULL, &error)};
    request = request_complete(request);
    ck_assert_msg(
        plan_make(&hand->plan, &groundwork, &(struct wish){.request = request}, NULL, &error), "%s",
        error.text);

    /* An idle connection may be to a daemon that the test has stopped since. */
    do {
        hand_vanish(hand);
        hand->connection = connection_take(groundwork.client, ROUTE_SHARED, 0, &error);
    } while (hand->connection && hand->connection->reused);
    ck_assert_msg(hand->connection, "%s", error.text);
    channel_send(&hand->connection->channel, MESSAGE_SUBMIT, 0, &hand->plan.submission);
    ck_assert(channel_flush(&hand->connection->channel, -1, &error));
    return hand;
}

/* Answers the question that is open, if any, and takes the next message. */
static unsigned hand_step(struct hand *hand, union message *message)
{
    struct channel *channel = &hand->connection->channel;
    if (hand->asked.path) {
        struct supply supply = survey_answer(&scratch, &hand->plan.roots, &hand->asked);
        channel_send(channel, MESSAGE_SUPPLY, 0, &supply);
    }
    struct frame frame;
    struct error error;
    ck_assert_int_eq(channel_receive(channel, -1, &frame, &error), CHANNEL_FRAME);
    ck_assert(frame_decode_copy(&scratch, &frame, message, &error));
    hand->asked = frame.type == MESSAGE_ASK ? message->as_ASK : (struct ask){0};
    hand->questions += frame.type == MESSAGE_ASK;
    return frame.type;
}

void hand_hold_at(struct hand *hand, const char *name)
{
    union message message;
    do
        ck_assert_uint_eq(hand_step(hand, &message), MESSAGE_ASK);
    while (!text_ends_with(message.as_ASK.path, name));
}

struct answer hand_finish(struct hand *hand)
{
    union message message;
    unsigned type;
    while ((type = hand_step(hand, &message)) == MESSAGE_ASK) {
    }
    return type == MESSAGE_ANSWER ? message.as_ANSWER
                                  : (struct answer){.failure = message.as_FAILURE};
}

void hand_vanish(struct hand *hand)
{
    connections_free(hand->connection);
    hand->connection = NULL;
}

const char *answer_ptx(const struct answer *answer)
{
    struct artifact artifact;
    struct error error;
    ck_assert(record_decode(&scratch, &artifact_schema, answer->artifact, &artifact, &error));
    ck_assert_msg(artifact.images.count == 1, "%s", answer->failure.text);
    return artifact.images.items[0].ptx;
}
