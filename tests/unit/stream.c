/* Tests the daemon's stream, which carries frames over a socket. */
#include "daemon/stream.h"

#include "tests/support/test.h"

static void on_closed(struct stream *stream)
{
    ++*(int *)stream->pipe.loop->data;
}

/* A worker's stream may close some time before the pool learns that the worker has exited. */
TEST(stream_that_has_closed_keeps_nothing_that_is_sent_to_it)
{
    int closings = 0;
    int ends[2];
    uv_loop_t loop = {.data = &closings};
    struct stream stream = {.on_closed = on_closed};
    ck_assert(uv_loop_init(&loop) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    stream_init(&stream, &loop);
    ck_assert_int_eq(uv_pipe_open(&stream.pipe, ends[0]), 0);
    stream_start(&stream);
    close(ends[1]);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(closings, 1);

    stream_send(&stream, MESSAGE_PONG, 1, NULL);
    stream_send_frame(&stream, &(struct frame){.type = MESSAGE_FILE_REPLY});
    ck_assert_ptr_null(stream.output.data);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}
