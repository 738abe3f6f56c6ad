/* kcache-remote: runs kcached's errands to one remote, so that the daemon neither waits for a
 * network nor loads libcurl. It is told its site on STARTER_FD, never by an argument or a variable
 * that another process could see, and ends when that closes. Each errand takes a thread. */
#include "daemon/remote/index.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "proto/channel.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <utlist.h>

/* More than the daemon has errands out, since it gives up on those that hang. */
#define MOST_THREADS 64

struct chore {
    struct arena arena;
    uint32_t id;
    struct errand errand;
    struct chore *prev, *next;
};

static struct {
    struct arena arena;
    struct site site;

    pthread_mutex_t lock; /* Guards the queue and the counts. */
    pthread_cond_t arrived;
    struct chore *queue;
    size_t threads, chores;

    pthread_mutex_t reply_lock;
    struct channel replies;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .arrived = PTHREAD_COND_INITIALIZER,
          .reply_lock = PTHREAD_MUTEX_INITIALIZER};

static void reply_send(enum message_type type, uint32_t id, const void *message)
{
    struct error ignored; /* The main thread finds the daemon gone. */
    pthread_mutex_lock(&self.lock);
    self.chores--;
    pthread_mutex_unlock(&self.lock);
    pthread_mutex_lock(&self.reply_lock);
    channel_send(&self.replies, type, id, message);
    channel_flush(&self.replies, -1, &ignored);
    pthread_mutex_unlock(&self.reply_lock);
}

static void chore_do(struct storage *storage, struct chore *chore)
{
    struct parcel parcel;
    struct error error;
    bool publishes = chore->errand.parcel.size;
    storage->deadline = publishes ? 0 : deadline_after(self.site.fetch_milliseconds);
    if (publishes ? entry_publish(storage, &chore->arena, &chore->errand, &error)
                  : entry_fetch(storage, &chore->arena, &chore->errand, &parcel, &error)) {
        reply_send(publishes ? MESSAGE_DONE : MESSAGE_PARCEL, chore->id, &parcel);
    } else if (!publishes &&
               (error.status == STATUS_NOT_FOUND || error.status == STATUS_NOT_CACHED)) {
        struct pairs reasons = {&(struct pair){"toolchain", error.text},
                                error.status == STATUS_NOT_CACHED, 0};
        reply_send(MESSAGE_ANSWER, chore->id, &(struct answer){.reasons = reasons});
    } else {
        struct failure failure = failure_of(&error);
        reply_send(MESSAGE_FAILURE, chore->id, &failure);
    }
}

static void *thread_run(void *unused)
{
    struct storage storage =
        (self.site.address[0] == '/' ? folder_storage : http_storage)(&self.site);
    for (;;) {
        pthread_mutex_lock(&self.lock);
        while (!self.queue)
            pthread_cond_wait(&self.arrived, &self.lock);
        struct chore *chore = self.queue;
        DL_DELETE(self.queue, chore);
        pthread_mutex_unlock(&self.lock);

        chore_do(&storage, chore);
        arena_release(&chore->arena);
        free(chore);
    }
    return unused;
}

static bool chore_queue(const struct frame *frame)
{
    struct chore *chore = memory_new(sizeof *chore);
    struct error ignored;
    pthread_t thread;
    chore->id = frame->id;
    bool decoded = frame_decode_copy(&chore->arena, frame, &chore->errand, &ignored);

    pthread_mutex_lock(&self.lock);
    DL_APPEND(self.queue, chore);
    if (decoded && ++self.chores > self.threads && self.threads < MOST_THREADS)
        self.threads += pthread_create(&thread, NULL, thread_run, NULL) == 0;
    pthread_mutex_unlock(&self.lock);
    pthread_cond_signal(&self.arrived);
    return decoded;
}

static bool site_take(const struct frame *frame)
{
    struct error ignored;
    if (self.site.address || !frame_decode_copy(&self.arena, frame, &self.site, &ignored))
        return false;
    LIST_EACH (variable, &self.site.environment)
        setenv(variable->name, variable->value, true);
    setenv("KCACHE_REMOTE_CREDENTIALS", self.site.credentials, true);
    return self.site.address[0] == '/' || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

int main(int argc, char **argv)
{
    if (!helper_begin(argc, argv))
        return 2;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    fcntl(STARTER_FD, F_SETFD, FD_CLOEXEC);

    struct channel errands;
    struct frame frame;
    channel_init(&errands, STARTER_FD);
    channel_init(&self.replies, STARTER_FD);
    while (channel_await(&errands, &frame) &&
           (frame.type == MESSAGE_SITE
                ? site_take(&frame)
                : frame.type == MESSAGE_ERRAND && self.site.address && chore_queue(&frame))) {
    }
    _Exit(EXIT_SUCCESS); /* Threads may be in mid-transfer. */
}
