/* Errands, in an order of events that a whole daemon cannot be held to. */
#include "daemon/pool/remote_client.h"

#include "tests/support/test.h"

#include <signal.h>

static struct trip upload, fetch;
static const char *upload_error = "";

static void on_seated(struct trip *trip)
{
    if (trip == &upload)
        trip_send(trip, &(struct errand){0});
}

static void on_ended(struct trip *trip, const struct frame *reply, const struct error *error,
                     bool tried)
{
    ck_assert(!reply && tried);
    if (trip == &upload)
        upload_error = arena_text(&scratch, error->text);
}

static void on_stopped(struct courier *courier)
{
    ck_assert_uint_eq(courier->fetches.taken + courier->uploads.taken, 0);
}

TEST(errand_of_a_dead_helper_fails_even_if_another_helper_has_started_since)
{
    signal(SIGPIPE, SIG_IGN);
    const struct site site = {.address = "remote", .credentials = "", .fetch_milliseconds = 60000};
    struct courier courier = {uv_default_loop(), "true", &site, .on_stopped = on_stopped};
    courier_start(&courier);
    upload = fetch = (struct trip){on_seated, on_ended};
    trip_start(&upload, &courier.uploads);
    trip_start(&fetch, &courier.fetches);
    while (!upload.id || courier.helper)
        uv_run(courier.loop, UV_RUN_NOWAIT);

    trip_send(&fetch, &(struct errand){0});
    uv_run(courier.loop, UV_RUN_NOWAIT);
    assert_contains(upload_error, "died");
    courier_stop(&courier);
    uv_run(courier.loop, UV_RUN_DEFAULT);
}
