/* Tests the daemon's remote client with an order of events that a test cannot force on a whole
 * daemon. */
#include "daemon/pool/remote_client.h"

#include "tests/support/test.h"

#include <signal.h>

static struct remote_call upload, fetch;
static const char *upload_error = "";

static void on_slot(struct remote_call *call)
{
    if (call == &upload)
        remote_call_send(call, &(struct remote_request){0});
}

static void on_ended(struct remote_call *call, const struct frame *reply, const struct error *error,
                     bool tried)
{
    ck_assert(!reply && tried);
    if (call == &upload)
        upload_error = arena_text(&scratch, error->text);
}

static void on_stopped(struct remote_client *client)
{
    ck_assert_uint_eq(client->queues[QUEUE_FETCHES].taken + client->queues[QUEUE_UPLOADS].taken, 0);
}

TEST(remote_request_of_a_dead_helper_fails_even_if_another_helper_has_started_since)
{
    signal(SIGPIPE, SIG_IGN);
    const struct remote_config remote = {
        .address = "remote", .credentials = "", .fetch_milliseconds = 60000};
    struct remote_client client = {uv_default_loop(), "true", &remote, .on_stopped = on_stopped};
    remote_client_start(&client);
    upload = fetch = (struct remote_call){on_slot, on_ended};
    remote_call_start(&upload, &client.queues[QUEUE_UPLOADS]);
    remote_call_start(&fetch, &client.queues[QUEUE_FETCHES]);
    while (!upload.id || client.helper)
        uv_run(client.loop, UV_RUN_NOWAIT);

    remote_call_send(&fetch, &(struct remote_request){0});
    uv_run(client.loop, UV_RUN_NOWAIT);
    assert_contains(upload_error, "died");
    remote_client_stop(&client);
    uv_run(client.loop, UV_RUN_DEFAULT);
}
