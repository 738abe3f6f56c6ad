/* Tests that the daemon serves normal clients while others stall, flood, never read or send
 * garbage. */
#include "client/transport/connect.h"
#include "lib/base/reader.h"
#include "lib/base/socket.h"
#include "proto/limits.h"
#include "tests/support/manual_client.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>

#define SMALL .source = "#define VALUE 101\n" PROBE

static struct channel raw_connect(void)
{
    struct channel channel;
    struct welcome welcome;
    struct error error;
    channel_init(&channel, socket_connect_to("cache/socket"));
    channel_send(&channel, MESSAGE_HELLO, 0, &(struct hello){KCACHE_RELEASE_NUMBER});
    ck_assert_msg(startup_await(&channel, WAIT_FOREVER, "kcached", &scratch, MESSAGE_WELCOME,
                                &welcome, &error),
                  "%s", error.text);
    return channel;
}

/* Checks that a hit and a miss are served. The counter proves that the shared daemon served the
 * hit, and not a private daemon. */
static void service_check(int number)
{
    long long hits = counted("hits");
    COMPILE(HIT, SMALL);
    COMPILE(COMPILED, .source = FORMAT("#define VALUE %d\n" PROBE, number));
    ck_assert_int_gt(counted("hits"), hits);
}

static struct submission submission_of(kcache_request request)
{
    struct manual_client *manual = manual_submit(request);
    manual_finish(manual);
    manual_disconnect(manual);
    return manual->plan.submission;
}

TEST_ROWS(client_that_floods_and_never_reads_is_held_back_and_delays_nobody, 3)
{
    struct submission submission = submission_of((kcache_request){SMALL});
    long long before = process_status_field(daemon_pid(), "VmRSS");
    struct channel rogue = raw_connect();
    struct error error;
    size_t sent = 0;
    do {
        sent += 1000;
        for (uint32_t i = 0; i < 1000; i++)
            if (row == 2)
                channel_send(&rogue, MESSAGE_LIST, i, &(struct filter){0});
            else
                channel_send(&rogue, MESSAGE_LOOKUP, i,
                             row ? &(struct query){.arch = "sm_80"} : &submission.query);
    } while (channel_flush(&rogue, 500, &error) && sent < 10000000);
    ck_assert_int_eq(error.status, STATUS_HUNG);
    service_check(1);
#ifndef __SANITIZE_ADDRESS__ /* ASan holds on to freed memory. */
    ck_assert_int_lt(process_status_field(daemon_pid(), "VmRSS"), before + 16 * (long long)KIB);
#endif
    ck_assert_int_gt(before, 0);
    channel_release(&rogue);
}

TEST(flood_of_compiles_is_refused_past_a_bound_and_ends_with_its_client)
{
    struct submission submission = submission_of((kcache_request){SMALL});
    struct channel rogue = raw_connect();
    for (uint32_t i = 0; i < 1100; i++) {
        submission.request =
            record_encode(&scratch, &request_schema, &(struct request){FORMAT("k%u", i), ENDLESS});
        channel_send(&rogue, MESSAGE_SUBMIT, i, &submission);
    }
    struct frame frame;
    struct failure failure;
    struct error error;
    AWAIT(channel_await(&rogue, &frame) && frame.type == MESSAGE_FAILURE);
    ck_assert(frame_decode(&scratch, &frame, &failure, &error));
    ck_assert_uint_eq(failure.status, STATUS_BUSY);
    COMPILE(HIT, SMALL);
    channel_release(&rogue);
    AWAIT(number_field(status_now(), "compiling") == 0);
    service_check(1);
}

TEST(batch_larger_than_the_bound_on_pending_compiles_is_served_in_full)
{
    enum {
        COUNT = 1500
    };
    kcache_request *requests = arena_new(&scratch, COUNT, sizeof *requests);
    kcache_artifact **artifacts = arena_new(&scratch, COUNT, sizeof *artifacts);
    for (int i = 0; i < COUNT; i++)
        requests[i] = request_complete(
            (kcache_request){.source = FORMAT("#define VALUE %d\n" PROBE, 100 + i % 2)});
    ck_assert_int_eq(kcache_compile_many(NULL, requests, COUNT, artifacts, NULL), KCACHE_OK);
    for (int i = 0; i < COUNT; i++) {
        assert_value(artifacts[i], 100 + i % 2);
        kcache_artifact_free(artifacts[i]);
    }
    ck_assert_int_eq(counted("compiles"), 2);
}

static const struct {
    unsigned type;
    size_t size;
} oversized[] = {{MESSAGE_LOOKUP, 2 * MIB},
                 {MESSAGE_FILE_REPLY, 2 * LIMIT_FILE_BYTES},
                 {MESSAGE_SUBMIT, LIMIT_FRAME_BYTES + 1},
                 {999, 2 * MIB}};

static struct channel head_send(unsigned type, size_t size)
{
    struct channel rogue = raw_connect();
    struct error error;
    frame_append(&rogue.output, &(struct frame){type});
    number_put(rogue.output.data + 8, size, 4);
    ck_assert(channel_flush(&rogue, -1, &error));
    return rogue;
}

TEST_ROWS(frame_past_its_limit_is_refused_from_its_head_alone, COUNT_OF(oversized))
{
    COMPILE(COMPILED, SMALL);
    struct channel rogue = head_send(oversized[row].type, oversized[row].size);
    struct frame frame;
    struct error error;
    ck_assert_int_eq(channel_receive(&rogue, 20000, &frame, &error), CHANNEL_LOST);
    channel_release(&rogue);
}

TEST(clients_that_stall_in_mid_frame_delay_nobody_and_share_one_budget)
{
    COMPILE(COMPILED, SMALL);
    struct channel rogues[3];
    struct pollfd ends[COUNT_OF(rogues)];
    for (size_t i = 0; i < COUNT_OF(rogues); i++) {
        rogues[i] = head_send(MESSAGE_SUBMIT, 1000 * MIB);
        ends[i] = (struct pollfd){rogues[i].fd, POLLIN, 0};
    }
    ck_assert_int_eq(poll(ends, COUNT_OF(ends), -1), 1);
    service_check(1);
    for (size_t i = 0; i < COUNT_OF(rogues); i++)
        channel_release(&rogues[i]);
}

TEST(many_small_frames_that_stall_share_one_memory_budget)
{
    COMPILE(COMPILED, SMALL);
    struct channel rogues[65];
    struct pollfd ends[COUNT_OF(rogues)];
    for (size_t i = 0; i < COUNT_OF(rogues); i++) {
        rogues[i] = head_send(MESSAGE_LIST, MIB - FRAME_HEAD_BYTES);
        ends[i] = (struct pollfd){rogues[i].fd, POLLIN, 0};
    }
    ck_assert_int_eq(poll(ends, COUNT_OF(ends), -1), 1);
    service_check(1);
    for (size_t i = 0; i < COUNT_OF(rogues); i++)
        channel_release(&rogues[i]);
}

TEST_ROWS(valid_messages_with_flipped_bits_harm_nothing, 4)
{
    file_write("v.h", "#define VALUE 7\n");
    struct submission submission =
        submission_of((kcache_request){.source = "#include \"v.h\"\n" PROBE, .label = "l"});
    COMPILE(COMPILED, SMALL);
    pid_t daemon = daemon_pid();
    uint64_t state = (uint64_t)row;
    struct channel rogue = raw_connect();
    const struct bytes bodies[] = {record_encode(&scratch, &submission_schema, &submission),
                                   record_encode(&scratch, &query_schema, &submission.query),
                                   bytes_of("", 0)};
    for (uint32_t i = 0; i < 3000; i++) {
        struct bytes body = arena_copy(&scratch, bodies[random_below(&state, COUNT_OF(bodies))]);
        unsigned type = random_below(&state, 48);
        if (body.size)
            ((uint8_t *)body.data)[random_below(&state, (unsigned)body.size)] ^=
                (uint8_t)(1U << random_below(&state, 8));
        if (type != MESSAGE_STOP && type != MESSAGE_RETIRE && type != MESSAGE_REMOVE)
            frame_append(&rogue.output, &(struct frame){type, i % 8, body});
    }
    channel_send(&rogue, MESSAGE_STATUS, 99, NULL);
    for (struct frame frame = {0}; frame.id != 99;)
        ck_assert(channel_await(&rogue, &frame));
    channel_release(&rogue);
    service_check(1);
    ck_assert_int_eq(daemon_pid(), daemon);
    KCACHE(0, "verify");
}

TEST(daemon_that_is_short_of_descriptors_drops_idle_clients_and_goes_on)
{
    struct process daemon = daemon_start(WORDS("sh", "-c", "ulimit -n 96 && exec kcached"));
    COMPILE(COMPILED, SMALL);
    for (int i = 0; i < 300; i++)
        ck_assert_int_ge(socket_connect_to("cache/socket"), 0);
    service_check(1);
    KCACHE(0, "stop");
    ck_assert_int_eq(process_finish(daemon).status, 0);
}

TEST_ROWS(application_that_is_out_of_descriptors_gets_an_error_and_then_recovers, 2)
{
    file_write("v.h", "#define VALUE 101\n");
    kcache_request request =
        request_complete((kcache_request){.source = "#include \"v.h\"\n" PROBE});
    struct error error;
    client_resolve(NULL, &error);
    if (row) /* In row 0, NVRTC is not open yet, and must not be reported as missing. */
        compile_any(request);
    file_write("v.h", "#define VALUE 102\n");
    struct rlimit before;
    kcache_artifact *artifact;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max});
    kcache_status status = kcache_compile(NULL, &request, &artifact, NULL);
    setrlimit(RLIMIT_NOFILE, &before);
    ck_assert_int_eq(status, KCACHE_ERROR_IO);
    assert_value(compile_any(request), 102);
}
