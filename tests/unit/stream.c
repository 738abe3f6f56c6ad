/* The daemon's frames over a socket. */
#include "daemon/stream.h"

#include "tests/support/test.h"

static void on_closed(struct link *link)
{
    ++*(int *)link->pipe.loop->data;
}

/* A worker's link may close some time before the pool hears that the worker has exited. */
TEST(link_that_has_closed_keeps_nothing_that_is_sent_to_it)
{
    int closings = 0;
    int ends[2];
    uv_loop_t loop = {.data = &closings};
    struct link link = {.on_closed = on_closed};
    ck_assert(uv_loop_init(&loop) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    link_init(&link, &loop);
    ck_assert_int_eq(uv_pipe_open(&link.pipe, ends[0]), 0);
    link_start(&link);
    close(ends[1]);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(closings, 1);

    link_send(&link, MESSAGE_PONG, 1, NULL);
    link_send_frame(&link, &(struct frame){.type = MESSAGE_SUPPLY});
    ck_assert_ptr_null(link.output.data);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}
