/* kcache_prefetch: compiles requests on a background thread. */
#include "client/gpu/detect_arch.h"
#include "client/gpu/driver.h"
#include "client/request/batch.h"
#include "client/transport/lock.h"
#include "lib/base/memory.h"
#include "lib/base/thread.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/nvcc_options.h"
#include "proto/limits.h"

#include <semaphore.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

struct prefetch {
    struct arena arena;
    struct pending_request *requests;
    size_t count;
    /* A client of the thread's own, so that the application's cancel callback never runs there. */
    kcache_client *client;
    sem_t ended; /* The thread is detached, because the default client is never freed. */
    pid_t pid;   /* The process that has the thread. */
    _Atomic bool cancelled, finished;
    struct prefetch *next;
};

static const char *text_copy(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, text) : NULL;
}

static bool texts_copy(struct arena *arena, const char *const **items, size_t count, size_t limit,
                       const char *what, struct error *error)
{
    struct texts given;
    struct texts copy = {0};
    if (!plan_texts_borrow(&given, *items, count, limit, what, error))
        return false;
    LIST_EACH (text, &given)
        LIST_PUSH(arena, &copy, arena_text(arena, *text));
    *items = copy.items;
    return true;
}

/* Replaces each of the caller's pointers with a pointer to a copy. */
static bool request_own(struct arena *arena, kcache_request *request, struct error *error)
{
    struct bytes source = {0};
    if (request->header_count > LIMIT_HEADERS || (request->header_count && !request->headers))
        return FAIL(error, STATUS_INVALID, "the headers are NULL, or past the limit of %zu",
                    LIMIT_HEADERS);
    if (request->source && !request_content(arena, request, true, NULL, &source, NULL, error))
        return false;
    if (request->source)
        request->source =
            (const char *)(request->source_size ? source : arena_copy(arena, source)).data;

    kcache_header *headers = arena_new(arena, request->header_count, sizeof *headers);
    for (size_t i = 0; headers && i < request->header_count; i++)
        headers[i] = (kcache_header){text_copy(arena, request->headers[i].name),
                                     text_copy(arena, request->headers[i].text)};
    request->headers = headers;
    request->path = text_copy(arena, request->path);
    request->arch = text_copy(arena, request->arch);
    request->label = NULL;
    return texts_copy(arena, &request->options, request->option_count, LIMIT_OPTIONS, "options",
                      error) &&
           texts_copy(arena, &request->names, request->name_count, LIMIT_EXPRESSIONS,
                      "name expressions", error) &&
           (!arena->failed || FAIL_MEMORY(error));
}

/* The default architecture is that of the caller's context, which the thread does not have. */
static void native_arch_fix(struct prefetch *prefetch, struct job_spec *spec)
{
    kcache_request *request = &spec->request;
    struct texts options = {(const char **)request->options, request->option_count, 0};
    struct arch arch = {0};
    struct error ignored;
    spec->native =
        (text_is_empty(request->arch) ? !nvcc_archs(&prefetch->arena, &options).first.count
                                      : strcasecmp(request->arch, "native") == 0) &&
        driver_if_started() && arch_detect(prefetch->client, 0, &arch.number, &ignored);
    if (spec->native)
        request->arch = arena_text(&prefetch->arena, arch_format(arch).text);
}

static bool prefetch_fill(struct prefetch *prefetch, const kcache_request *requests,
                          struct error *error)
{
    prefetch->requests = arena_new(&prefetch->arena, prefetch->count, sizeof *prefetch->requests);
    if (!prefetch->requests)
        return FAIL_MEMORY(error);
    if (!batch_fill(prefetch->requests, &(struct job_spec){JOB_COMPILE}, requests, prefetch->count,
                    error))
        return false;
    for (size_t i = 0; i < prefetch->count; i++) {
        if (!request_own(&prefetch->arena, &prefetch->requests[i].spec.request, error))
            return false;
        prefetch->requests[i].spec.prefetch = true;
        native_arch_fix(prefetch, &prefetch->requests[i].spec);
    }
    return !prefetch->arena.failed || FAIL_MEMORY(error);
}

static int is_cancelled(void *context)
{
    return ((struct prefetch *)context)->cancelled;
}

static void on_done(void *context, struct pending_request *pending)
{
    (void)context;
    request_release(pending);
}

static void work_release(struct prefetch *prefetch)
{
    kcache_client_free(prefetch->client);
    arena_release(&prefetch->arena);
}

static void *prefetch_run(void *argument)
{
    struct prefetch *prefetch = argument;
    batch_run(prefetch->client, prefetch->requests, prefetch->count,
              &(struct batch_options){.window = BATCH_WINDOW, .on_done = on_done});
    work_release(prefetch);
    prefetch->finished = true;
    sem_post(&prefetch->ended);
    return NULL;
}

/* Frees the prefetches that have finished, or else all of them. A prefetch that came through fork
 * has no thread here, and may have been in the middle of any change, so its work is left alone. */
static void prefetches_reap(kcache_client *client, bool all)
{
    struct prefetch *reaped = NULL;
    global_lock();
    for (struct prefetch **place = &client->prefetches, *prefetch; (prefetch = *place);) {
        prefetch->cancelled = all;
        if (all || prefetch->finished) {
            *place = prefetch->next;
            prefetch->next = reaped;
            reaped = prefetch;
        } else {
            place = &prefetch->next;
        }
    }
    global_unlock();
    for (struct prefetch *next; reaped; reaped = next) {
        next = reaped->next;
        while (reaped->pid == getpid() && sem_wait(&reaped->ended) != 0) {
        }
        free(reaped);
    }
}

static void prefetches_stop(kcache_client *client)
{
    prefetches_reap(client, true);
}

static bool prefetch_start(kcache_client *client, const kcache_request *requests, size_t count,
                           struct error *error)
{
    prefetches_reap(client, false);
    struct prefetch *prefetch = memory_new(sizeof *prefetch);
    if (!prefetch)
        return FAIL_MEMORY(error);
    prefetch->count = count;
    prefetch->pid = getpid();
    sem_init(&prefetch->ended, false, 0);
    pthread_t thread;
    prefetch->client = client_derive(client, is_cancelled, prefetch);
    if (!(prefetch->client || FAIL_MEMORY(error)) || !prefetch_fill(prefetch, requests, error) ||
        !(thread_start(&thread, "kcache-prefetch", prefetch_run, prefetch) ||
          FAIL(error, STATUS_MEMORY, "cannot start a thread to prefetch on"))) {
        work_release(prefetch);
        free(prefetch);
        return false;
    }
    pthread_detach(thread);
    global_lock();
    prefetch->next = client->prefetches;
    client->prefetches = prefetch;
    client->prefetches_stop = prefetches_stop;
    global_unlock();
    return true;
}

kcache_status kcache_prefetch(kcache_client *client, const kcache_request *requests, size_t count,
                              kcache_error **error)
{
    struct error cause;
    bool started =
        !count || (((requests && count <= UINT32_MAX) || FAIL_NULL(&cause)) &&
                   (client = client_resolve(client, &cause)) &&
                   (client->is_private || prefetch_start(client, requests, count, &cause)));
    return status_report(started, &cause, error);
}
