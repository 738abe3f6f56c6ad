/* Tests compatibility with the files and messages of each release, which tests/formats/freeze.py
 * recorded. The NVRTC that made them need not be installed. */
#include "client/transport/route.h"
#include "lib/base/socket.h"
#include "tests/support/database.h"
#include "tests/support/farm.h"
#include "tests/support/manual_client.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#define FROZEN_ENTRIES 2

static const char *const releases[] = {"1", "1.1"};

/* A test has each of its rows once for each release. This copies that release's fixtures, and
 * returns the row within the release. */
static size_t fixtures_copy(int test_row)
{
    size_t row = (size_t)test_row;
    SHELL(FORMAT("cp -r '%s/%s'/* . && chmod -R u+w .", in_source("tests/formats"),
                 releases[row % COUNT_OF(releases)]));
    return row / COUNT_OF(releases);
}

static void store_adopt(void)
{
    static const char *const tables[] = {"blobs", "entries", "labels", "counters"};
    SHELL("mkdir -m 700 cache && mv store.db cache");
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        database_query("cache/store.db", FORMAT("UPDATE %s SET owner = %u", tables[i], geteuid()));
}

static const struct holder {
    const char *file, *setting, *outcome;
    bool has_labels, has_headers;
} holders[] = {
    {"store.db", NULL, "hit", true, true},
    {"whole.kcache", NULL, "hit", true, true},
    {"whole.kcache", "KCACHE_SEEDS", "seed", true, true},
    {"stripped.kcache", NULL, "hit", true},
    {"stripped.kcache", "KCACHE_SEEDS", "seed", true},
    {"remote", "KCACHE_REMOTE", "remote"},
};

TEST_ROWS(store_bundle_seed_and_remote_of_each_release_are_still_served,
          COUNT_OF(holders) * COUNT_OF(releases))
{
    const struct holder *holder = &holders[fixtures_copy(row)];
    setenv("KCACHE_NVRTC", "none", true);
    if (holder->setting)
        setenv(holder->setting, holder->file, true);
    else if (holder != holders)
        KCACHE(0, "import", holder->file);
    else
        store_adopt();

    ck_assert_str_eq(project_outcome(100), holder->outcome);
    KCACHE(0, "compile", PROJECT_COMPILE, "-o", "served.cubin");
    ck_assert(bytes_equal(file_read("served.cubin"), file_read("k-1.cubin")));
    if (holder->has_labels) {
        assert_contains(KCACHE(0, "get", "@k-2", "-a", "80", "--emit", "ptx").out, ", 102;");
        ck_assert_uint_eq(json_array_size(json_lines(KCACHE(0, "ls", "--json").out)),
                          FROZEN_ENTRIES);
    }
    file_write("project/include/v.h", "#define VALUE 0\n");
    const char *reason = KCACHE(3, "compile", PROJECT_COMPILE).err;
    assert_contains(reason, "v.h changed");
    if (holder->has_headers)
        assert_contains(KCACHE(0, "why", PROJECT_COMPILE).out, "-#define VALUE (100 + N)");
    KCACHE(0, "verify");
}

#define RELEASE_1_FLAGS                                                                            \
    "-a", "80", "--emit", "ptx", "--", "-O3", "-Xcompiler", "-fPIC,-DUNUSED", "-Wreorder",         \
        "--expt-relaxed-constexpr", "--extended-lambda", "-Xptxas", "-O2,-maxrregcount,32",        \
        "-Xcudafe", "--diag_suppress=177,550", "--default-stream", "per-thread", "-lcudart"

/* Release 1 made the bundle with these flags, and ignored some of them. */
TEST_ROWS(entry_of_release_1_is_not_served_by_source_for_flags_that_it_ignored, 2)
{
    const char *source = in_source("tests/formats/1-rewrite/k.cu");
    setenv("KCACHE_SEEDS", in_source("tests/formats/1-rewrite/flags.kcache"), true);
    setenv("KCACHE_ANY_NVRTC", "1", true);
    setenv(row ? "KCACHE_NVRTC" : "KCACHE_CACHED_ONLY", row ? "none" : "1", true);
    assert_contains(KCACHE(3, "compile", source, RELEASE_1_FLAGS).err, "kcache 1.0 made the entry");
    ck_assert_int_eq(counted("misses"), 1);
    const char *key = text_field(json_only(KCACHE(0, "ls", "--json").out), "key");
    assert_contains(KCACHE(0, "get", key, "--emit", "ptx").out, ", 101;");
}

/* A machine whose system headers are not those of the fixture's maker must say so. */
TEST(entries_of_nvcc_and_of_another_compiler_are_still_served)
{
    fixtures_copy(1);
    setenv("KCACHE_SEEDS", "tools.kcache", true);
    setenv("KCACHE_NVCC", "none", true);
    assert_contains(KCACHE(0, "get", "@by-nvcc", "--emit", "ptx").out, ", 104;");
    struct process run =
        process_run(WORDS("kcache", "compile", "project/k.cu", "-Iproject/include", "-DN=4", "-a",
                          "80", "--compiler", "nvcc", "--emit=ptx"));
    assert_contains(run.status ? run.err : run.out, run.status ? "/usr/" : ", 104;");
    ck_assert_str_eq(SHELL(in_build("examples/example_memoize")).out, "frozen\n");
    KCACHE(0, "verify", "tools.kcache");
}

/* Stores the entry of `request` again, as release 1.1 would have, and with `log` as its log. */
static void earlier_entry_put(kcache_request request, const char *log)
{
    struct manual_client *manual = manual_submit(request);
    struct answer answer = manual_finish(manual);
    struct artifact artifact;
    struct error error;
    ck_assert(record_decode(&scratch, &artifact_schema, answer.artifact, &artifact, &error));
    artifact.revision = 1;
    artifact.log = log;
    struct packed_entry packed = {.key = answer.key,
                                  .manifest = answer.manifest,
                                  .artifact = record_encode(&scratch, &artifact_schema, &artifact),
                                  .lacks = STRIPPED_HEADERS};
    ck_assert(
        packed_entry_take_request(&scratch, &packed, manual->plan.submission.request, &error));
    manual_disconnect(manual);
    KCACHE(0, "clear", "--all");
    ck_assert_msg(connection_call(client_resolve(NULL, &error), ROUTE_SHARED, MESSAGE_PUT, &packed,
                                  &scratch, MESSAGE_REPORT, &(struct report){0}, &error),
                  "%s", error.text);
}

TEST(entry_of_release_1_1_is_compiled_again_only_if_it_may_be_wrong)
{
    const char *sound = "#include <math.h>\n#define VALUE sqrt(4.)\n" PROBE;
    earlier_entry_put((kcache_request){.source = sound}, "earlier");
    ck_assert_str_eq(kcache_artifact_log(COMPILE(HIT, .source = sound)), "earlier");

    const char *doubtful = "#include <math.h>\n#define VALUE pow(2.F, 2)\n" PROBE;
    earlier_entry_put((kcache_request){.source = doubtful}, "earlier");
    assert_contains(kcache_error_message(REFUSED(KCACHE_ERROR_NOT_CACHED, .source = doubtful,
                                                 .flags = KCACHE_CACHED_ONLY)),
                    "may have compiled pow wrongly");
    COMPILE(COMPILED, .source = doubtful);
    ck_assert_str_eq(kcache_artifact_log(COMPILE(HIT, .source = doubtful)), "");

    const char *wide = "#include <stdint.h>\n#define VALUE sizeof(int64_t)\n" PROBE;
    earlier_entry_put((kcache_request){.source = wide}, "earlier");
    COMPILE(COMPILED, .source = wide);
}

static const struct exchange {
    const char *file, *command;
    int status;
    const char *output;
} exchanges[] = {
    {"hit.frames", "KCACHE_NVRTC=none kcache compile $k -DN=1 --emit ptx", 0, ", 101;"},
    {"miss.frames", "KCACHE_NVRTC=none kcache compile $k -DN=3 2>&1", 3, "-DN=3"},
    {"compile.frames", "kcache compile $k -DN=3 --emit ptx", 0, ", 103;"},
    {"show.frames", "kcache show @k-1 -a 80", 0, "probe"},
    {"list.frames", "kcache ls", 0, "@k-2"},
};

struct turn {
    bool is_from_client;
    struct frame frame;
    union message message;
};

static union message message_of(const struct frame *frame)
{
    union message message;
    struct error error;
    ck_assert_msg(frame_decode_copy(&scratch, frame, &message, &error), "%s", error.text);
    return message;
}

/* Takes the next frame from the recording. Every field of the frame must still be known, under the
 * same tag and with the same type. */
static struct turn turn_take(struct bytes *recording)
{
    struct turn turn = {.is_from_client = recording->data[0] == '>'};
    size_t size;
    ck_assert_int_eq(
        frame_scan(bytes_of(recording->data + 1, recording->size - 1), &turn.frame, &size),
        FRAME_COMPLETE);
    *recording = bytes_of(recording->data + 1 + size, recording->size - 1 - size);
    turn.message = message_of(&turn.frame);
    ck_assert(bytes_equal(record_encode(&scratch, message_schema(turn.frame.type), &turn.message),
                          turn.frame.body));
    return turn;
}

/* Receives the peer's next frame, which must be of the type that was recorded. */
static struct frame frame_expect(struct channel *channel, const struct turn *turn)
{
    struct frame frame;
    ck_assert(channel_await(channel, &frame));
    ck_assert_uint_eq(frame.type, turn->frame.type);
    return frame;
}

static void toolchain_replace(struct submission *old)
{
    struct manual_client *manual =
        manual_submit((kcache_request){.source = PROBE, OPTIONS("-DVALUE=0")});
    manual_finish(manual);
    manual_disconnect(manual);
    old->query.build = manual->plan.submission.query.build;
    old->library = manual->plan.submission.library;
    old->builtins = manual->plan.submission.builtins;
}

static void replies_compare(unsigned type, const union message *now, const union message *then)
{
    if (type == MESSAGE_WELCOME) {
        ck_assert_uint_eq(now->as_WELCOME.version, 1);
    } else if (type == MESSAGE_LISTING) {
        ck_assert_uint_eq(now->as_LISTING.entries.count, then->as_LISTING.entries.count);
    } else if (type == MESSAGE_PACKED_ENTRY) {
        ck_assert(bytes_equal(now->as_PACKED_ENTRY.artifact, then->as_PACKED_ENTRY.artifact));
    } else if (type == MESSAGE_FILE_REQUEST) {
        ck_assert_str_eq(now->as_FILE_REQUEST.path, then->as_FILE_REQUEST.path);
    } else if (then->as_ANSWER.outcome == OUTCOME_COMPILED) {
        assert_contains(answer_ptx(&now->as_ANSWER), ", 103;");
    } else {
        ck_assert_uint_eq(now->as_ANSWER.outcome, then->as_ANSWER.outcome);
        ck_assert(bytes_equal(now->as_ANSWER.artifact, then->as_ANSWER.artifact));
        ck_assert(bytes_equal(now->as_ANSWER.manifest, then->as_ANSWER.manifest));
    }
}

TEST_ROWS(daemon_serves_the_recorded_client, COUNT_OF(exchanges) * COUNT_OF(releases))
{
    const struct exchange *exchange = &exchanges[fixtures_copy(row)];
    store_adopt();
    KCACHE(0, "stats");
    struct channel channel;
    channel_init(&channel, socket_connect_to("cache/socket"));
    for (struct bytes recording = file_read(exchange->file); recording.size;) {
        struct turn turn = turn_take(&recording);
        if (!turn.is_from_client) {
            struct frame frame = frame_expect(&channel, &turn);
            union message reply = message_of(&frame);
            replies_compare(frame.type, &reply, &turn.message);
            continue;
        }
        if (turn.frame.type == MESSAGE_SUBMIT && turn.message.as_SUBMIT.mode == SUBMIT_COMPILE)
            toolchain_replace(&turn.message.as_SUBMIT);
        channel_send(&channel, turn.frame.type, turn.frame.id, &turn.message);
    }
    channel_release(&channel);
}

static void daemon_replay(struct channel *channel, const char *file, bool greeted)
{
    uint32_t id = 0;
    for (struct bytes recording = file_read(file); recording.size;) {
        struct turn turn = turn_take(&recording);
        if (greeted && (turn.frame.type == MESSAGE_HELLO || turn.frame.type == MESSAGE_WELCOME))
            continue;
        if (turn.is_from_client)
            id = frame_expect(channel, &turn).id;
        else
            frame_append(&channel->output, &(struct frame){turn.frame.type, id, turn.frame.body});
    }
}

TEST_ROWS(client_is_served_by_the_recorded_daemon, COUNT_OF(exchanges) * COUNT_OF(releases))
{
    const struct exchange *exchange = &exchanges[fixtures_copy(row)];
    struct pollfd listener = {socket_listen("socket"), POLLIN};
    struct process client = process_start(
        WORDS("sh", "-c",
              FORMAT("export KCACHE_SOCKET=socket; k='project/k.cu -Iproject/include -a 80'; %s",
                     exchange->command)));
    ck_assert_int_eq(poll(&listener, 1, -1), 1);

    struct channel channel;
    struct error error;
    channel_init(&channel, accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    daemon_replay(&channel, exchange->file, false);
    /* After a miss, the client asks again as release 1 would have. Later recordings have both. */
    if (exchange->status && (size_t)row % COUNT_OF(releases) == 0)
        daemon_replay(&channel, exchange->file, true);
    ck_assert(channel_flush(&channel, -1, &error));
    client = process_finish(client);
    ck_assert_msg(client.status == exchange->status, "%d: %s", client.status, client.err);
    assert_contains(client.out, exchange->output);
    channel_release(&channel);
}
