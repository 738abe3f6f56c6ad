#include "tests/support/manual_client.h"

#include "client/files/dependencies.h"
#include "client/plan/planner.h"

struct manual_client *manual_submit(kcache_request request)
{
    struct manual_client *manual = arena_new(&scratch, 1, sizeof *manual);
    struct error error;
    struct plan_context planning = {.client = client_resolve(NULL, &error)};
    request = request_complete(request);
    ck_assert_msg(
        plan_make(&manual->plan, &planning, &(struct job_spec){.request = request}, NULL, &error),
        "%s", error.text);

    /* Insists on a new connection, because an idle one may lead to a daemon that has stopped. */
    do {
        manual_disconnect(manual);
        /* A running daemon is used as it is, even if it is of another release. */
        manual->connection = connection_take(planning.client, ROUTE_RUNNING, 0, &error);
        if (!manual->connection)
            manual->connection = connection_take(planning.client, ROUTE_SHARED, 0, &error);
    } while (manual->connection && manual->connection->reused);
    ck_assert_msg(manual->connection, "%s", error.text);
    channel_send(&manual->connection->channel, MESSAGE_SUBMIT, 0, &manual->plan.submission);
    ck_assert(channel_flush(&manual->connection->channel, -1, &error));
    return manual;
}

/* Answers the pending file request, if any. Then receives the next message and returns its type. */
static unsigned manual_step(struct manual_client *manual, union message *message)
{
    struct channel *channel = &manual->connection->channel;
    if (manual->asked.path) {
        struct file_reply file_reply =
            dependencies_answer(&scratch, &manual->plan.paths, &manual->asked);
        channel_send(channel, MESSAGE_FILE_REPLY, 0, &file_reply);
    }
    struct frame frame;
    struct error error;
    ck_assert_int_eq(channel_receive(channel, -1, &frame, &error), CHANNEL_FRAME);
    ck_assert(frame_decode_copy(&scratch, &frame, message, &error));
    manual->asked =
        frame.type == MESSAGE_FILE_REQUEST ? message->as_FILE_REQUEST : (struct file_request){0};
    manual->questions += frame.type == MESSAGE_FILE_REQUEST;
    return frame.type;
}

void manual_hold_at(struct manual_client *manual, const char *name)
{
    union message message;
    do
        ck_assert_uint_eq(manual_step(manual, &message), MESSAGE_FILE_REQUEST);
    while (!text_ends_with(message.as_FILE_REQUEST.path, name));
}

struct answer manual_finish(struct manual_client *manual)
{
    union message message;
    unsigned type;
    while ((type = manual_step(manual, &message)) == MESSAGE_FILE_REQUEST) {
    }
    return type == MESSAGE_ANSWER ? message.as_ANSWER
                                  : (struct answer){.failure = message.as_FAILURE};
}

void manual_disconnect(struct manual_client *manual)
{
    connections_free(manual->connection);
    manual->connection = NULL;
}

const char *answer_ptx(const struct answer *answer)
{
    struct artifact artifact;
    struct error error;
    ck_assert(record_decode(&scratch, &artifact_schema, answer->artifact, &artifact, &error));
    ck_assert_msg(artifact.images.count == 1, "%s", answer->failure.text);
    return artifact.images.items[0].ptx;
}
