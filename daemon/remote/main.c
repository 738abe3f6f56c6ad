/* kcache-remote runs the requests of kcached or of `kcache remote` to one remote, so that neither
 * waits for a network nor loads libcurl. The remote config arrives on STARTER_FD, and never in an
 * argument or a variable that another process could see. The process exits when STARTER_FD closes.
 * Each running request occupies one thread. */
#include "daemon/remote/operations.h"
#include "lib/base/clock.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "proto/channel.h"
#include "proto/remote_config.h"
#include "signing/keys.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* This is more than the number of requests that the daemon has outstanding. A request that hangs
 * keeps its thread after the daemon has given up on it. */
#define MAX_THREADS 160
/* Progress is reported only once it has earned this much more time. */
#define PROGRESS_MICROSECONDS (100 * MILLISECOND)

struct queued_request {
    struct arena arena;
    uint32_t id;
    struct remote_request message;
    struct queued_request *prev, *next;
};

static struct {
    struct arena arena;
    struct remote_config remote;

    pthread_mutex_t lock; /* Guards the queue and the counts. */
    pthread_cond_t arrived;
    struct queued_request *queue;
    size_t threads, queued_count;

    pthread_mutex_t reply_lock;
    struct channel replies;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .arrived = PTHREAD_COND_INITIALIZER,
          .reply_lock = PTHREAD_MUTEX_INITIALIZER};

struct thread {
    struct storage storage;
    uint32_t id;       /* Of the request that is running. */
    uint64_t deadline; /* What the daemon takes to be its deadline. */
};

static void reply_send(enum message_type type, uint32_t id, const void *message)
{
    struct error ignored; /* If the daemon is gone, the main thread notices. */
    pthread_mutex_lock(&self.reply_lock);
    channel_send(&self.replies, type, id, message);
    channel_flush(&self.replies, -1, &ignored);
    pthread_mutex_unlock(&self.reply_lock);
}

static void on_progress(struct storage *storage, uint64_t milliseconds)
{
    struct thread *thread = CONTAINER_OF(storage, struct thread, storage);
    if (deadline_after(milliseconds) < thread->deadline + PROGRESS_MICROSECONDS)
        return;
    thread->deadline = deadline_after(milliseconds);
    reply_send(MESSAGE_PROGRESS, thread->id, &(struct remote_progress){milliseconds});
}

static void request_run(struct thread *thread, struct queued_request *queued)
{
    static operation_function *const operations[] = {
        [REMOTE_FETCH] = entry_fetch,       [REMOTE_UPLOAD] = entry_publish,
        [REMOTE_PREFETCH] = entry_prefetch, [REMOTE_RUN_READ] = run_read,
        [REMOTE_RUN_WRITE] = run_write,     [REMOTE_USE_WRITE] = uses_write,
        [REMOTE_LEASE] = lease_step,        [REMOTE_LIST] = remote_list,
        [REMOTE_GC] = remote_evict};
    const struct remote_request *message = &queued->message;
    struct remote_reply reply = {0};
    struct error error;
    thread->id = queued->id;
    thread->deadline = deadline_after(self.remote.fetch_milliseconds);
    thread->storage.received = thread->storage.sent = 0;
    bool done =
        (message->operation < COUNT_OF(operations) ||
         FAIL(&error, STATUS_UNSUPPORTED, "kcache-remote is of another release")) &&
        remote_config_check(&self.remote, &queued->arena, &error) &&
        operations[message->operation](&thread->storage, &queued->arena, message, &reply, &error);

    pthread_mutex_lock(&self.lock);
    self.queued_count--;
    pthread_mutex_unlock(&self.lock);
    if (done) {
        storage_progress(&thread->storage, reply.packed.size);
        reply_send(MESSAGE_REMOTE_REPLY, queued->id, &reply);
    } else {
        struct failure failure = failure_of(&error);
        reply_send(MESSAGE_FAILURE, queued->id, &failure);
    }
}

static void *thread_run(void *unused)
{
    struct thread thread = {storage_of(&self.remote)};
    thread.storage.on_progress = on_progress;
    for (;;) {
        pthread_mutex_lock(&self.lock);
        while (!self.queue)
            pthread_cond_wait(&self.arrived, &self.lock);
        struct queued_request *queued = self.queue;
        LINKED_REMOVE(self.queue, queued);
        pthread_mutex_unlock(&self.lock);

        request_run(&thread, queued);
        arena_release(&queued->arena);
        free(queued);
    }
    return unused;
}

static bool request_enqueue(const struct frame *frame)
{
    struct queued_request *queued = memory_new(sizeof *queued);
    struct error ignored;
    pthread_t thread;
    queued->id = frame->id;
    bool decoded = frame_decode_copy(&queued->arena, frame, &queued->message, &ignored);

    pthread_mutex_lock(&self.lock);
    if (decoded)
        LINKED_APPEND(self.queue, queued);
    if (decoded && ++self.queued_count > self.threads && self.threads < MAX_THREADS)
        self.threads += pthread_create(&thread, NULL, thread_run, NULL) == 0;
    pthread_mutex_unlock(&self.lock);
    pthread_cond_signal(&self.arrived);
    return decoded;
}

static bool remote_config_take(const struct frame *frame)
{
    struct error ignored;
    if (self.remote.address || !frame_decode_copy(&self.arena, frame, &self.remote, &ignored))
        return false;
    LIST_EACH (variable, &self.remote.environment)
        setenv(variable->name, variable->value, true);
    setenv("KCACHE_REMOTE_CREDENTIALS", self.remote.credentials, true);
    crypto_start();
    return self.remote.address[0] == '/' || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

int main(int argc, char **argv)
{
    if (!helper_begin(argc, argv))
        return 2;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    fcntl(STARTER_FD, F_SETFD, FD_CLOEXEC);

    struct channel requests;
    struct frame frame;
    channel_init(&requests, STARTER_FD);
    channel_init(&self.replies, STARTER_FD);
    while (channel_await(&requests, &frame) &&
           (frame.type == MESSAGE_REMOTE_CONFIG
                ? remote_config_take(&frame)
                : frame.type == MESSAGE_REMOTE_REQUEST && self.remote.address &&
                      request_enqueue(&frame))) {
    }
    _Exit(EXIT_SUCCESS); /* Other threads may be in the middle of a transfer. */
}
