#include "daemon/cache/remote/prefetch.h"

#include "daemon/state/insert.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>

#define MAX_RUNS 64
#define MAX_RECORDS 4

/* A run's allowance, and how many times over it gets back what it uses. */
#define FIRST_ENTRIES 64
#define FIRST_BYTES (32 * MIB)
#define GROWTH 8

enum prefetch_state {
    PREFETCH_WAITING,
    PREFETCH_RUNNING,
    PREFETCH_STORED,
    PREFETCH_ENDED, /* It has been used, has failed, or was not needed. */
};

struct prefetch {
    struct run *run;
    struct hint hint;
    enum prefetch_state state;
    struct peer_request *waiters;
    struct table_link by_key, by_digest;
};

/* What a prefetch needs while it is running. */
struct transfer {
    struct remote_call call;
    struct prefetch *prefetch;
    struct arena arena;
    struct query query;
    struct answer answer;
    struct insert insert;
};

struct record_read {
    struct remote_call call;
    struct task task;
    struct run *run;
    struct hash name;
    struct arena arena;
    struct remote_reply reply;
};

struct run {
    struct tier *tier;
    struct hash own;
    struct scope scope;
    void (*resume)(struct peer_request *request);
    struct arena arena;
    struct hashes records;
    struct prefetches LIST_OF(struct prefetch *) order;
    size_t position;         /* No prefetch before this one is waiting. */
    struct table by_key;     /* All of the prefetches. */
    struct table by_digest;  /* Those that are waiting or running. */
    int64_t entries, bytes;  /* What is left of the allowance. */
    size_t active;           /* The transfers and the reads of records. */
    struct run *prev, *next; /* The least recently used is first. */
};

static void run_hold(struct run *run)
{
    run->active++;
    run->tier->holders++;
}

static void run_release(struct run *run)
{
    run->active--;
    tier_unref(run->tier);
}

static void run_free(struct tier *tier, struct run *run)
{
    LINKED_REMOVE(tier->runs, run);
    table_clear(&run->by_key);
    table_clear(&run->by_digest);
    arena_release(&run->arena);
    free(run);
}

static void runs_free(struct tier *tier)
{
    struct run *run;
    struct run *next;
    LINKED_EACH_SAFE (tier->runs, run, next)
        run_free(tier, run);
}

static struct run *run_find(const struct peer *peer)
{
    struct run *run;
    LINKED_EACH (peer->tier ? peer->tier->runs : NULL, run)
        if (hash_equal(run->own, peer->run.own) && run->scope.owner == peer->scope.owner)
            break;
    return run;
}

static void transfer_end(struct transfer *transfer, bool is_stored)
{
    struct prefetch *prefetch = transfer->prefetch;
    struct run *run = prefetch->run;
    prefetch->state = is_stored ? PREFETCH_STORED : PREFETCH_ENDED;
    table_remove(&run->by_digest, &prefetch->by_digest);
    if (is_stored)
        stats_count(&run->tier->tiers->state->stats, run->scope.owner, COUNTER_PREFETCHED);
    while (prefetch->waiters) {
        struct peer_request *request = prefetch->waiters;
        LINKED_REMOVE(prefetch->waiters, request);
        run->resume(request);
    }
    arena_release(&transfer->arena);
    free(transfer);
    run_release(run);
}

static void on_stored(struct insert *insert)
{
    transfer_end(CONTAINER_OF(insert, struct transfer, insert), !insert->answer->unstored);
}

static void on_transfer_slot(struct remote_call *call)
{
    struct prefetch *prefetch = CONTAINER_OF(call, struct transfer, call)->prefetch;
    remote_call_send(call,
                     &(struct remote_request){REMOTE_PREFETCH, .hints = {&prefetch->hint, 1, 0}});
}

static void on_transfer_ended(struct remote_call *call, const struct frame *frame,
                              const struct error *error, bool tried)
{
    (void)error;
    (void)tried;
    struct transfer *transfer = CONTAINER_OF(call, struct transfer, call);
    struct run *run = transfer->prefetch->run;
    struct cache_state *state = run->tier->tiers->state;
    struct remote_reply reply;
    struct packed_entry packed;
    struct artifact artifact;
    bool has_entry = remote_reply_decode(&transfer->arena, frame, &reply, &packed, &artifact);
    stats_add(&state->stats, run->scope.owner, COUNTER_FETCHED_BYTES, reply.bytes);
    if (!has_entry) {
        transfer_end(transfer, false);
        return;
    }
    transfer->query = (struct query){artifact.digest, artifact.arch};
    transfer->insert = (struct insert){state, &transfer->arena, run->scope,        &transfer->query,
                                       false, packed,           &transfer->answer, on_stored};
    insert_start(&transfer->insert);
}

/* An entry that a request waits for takes the queue of the fetches, which is not crowded. */
static void transfer_start(struct prefetch *prefetch, enum queue_name queue)
{
    struct transfer *transfer = memory_new(sizeof *transfer);
    *transfer = (struct transfer){{on_transfer_slot, on_transfer_ended}, prefetch};
    prefetch->state = PREFETCH_RUNNING;
    run_hold(prefetch->run);
    remote_call_start(&transfer->call, &prefetch->run->tier->client.queues[queue]);
}

/* An entry that is too large for the allowance is passed over, and is fetched if it is asked for.
 */
static void run_advance(struct run *run)
{
    while (run->position < run->order.count && run->entries > 0 && run->bytes > 0 &&
           !run->tier->client.stopping) {
        struct prefetch *prefetch = run->order.items[run->position];
        bool is_waiting = prefetch->state == PREFETCH_WAITING;
        run->position++;
        if (is_waiting && prefetch->hint.size <= (uint64_t)run->bytes + FIRST_BYTES) {
            run->entries--;
            run->bytes -= (int64_t)prefetch->hint.size;
            transfer_start(prefetch, QUEUE_PREFETCHES);
        }
    }
}

/* Drops the hints for entries that the store has. */
static bool record_filter(struct task *task, struct store *store, struct error *error)
{
    (void)error;
    struct record_read *read = CONTAINER_OF(task, struct record_read, task);
    struct hints all = read->reply.hints;
    read->reply.hints.count = 0;
    LIST_EACH (hint, &all)
        if (hint->size <= LIMIT_ARTIFACT_BYTES &&
            !scope_has_entry(store, &read->run->scope, hint->key))
            all.items[read->reply.hints.count++] = *hint;
    return true;
}

static void on_record_filtered(struct task *task, const struct error *error)
{
    (void)error;
    struct record_read *read = CONTAINER_OF(task, struct record_read, task);
    struct run *run = read->run;
    LIST_EACH (hint, &read->reply.hints) {
        if (table_find(&run->by_key, KEY_OF(hint->key)))
            continue;
        struct prefetch *prefetch = arena_new(&run->arena, 1, sizeof *prefetch);
        *prefetch = (struct prefetch){run, *hint};
        prefetch->hint.signer = arena_copy(&run->arena, hint->signer);
        table_add(&run->by_key, &prefetch->by_key, KEY_OF(prefetch->hint.key), prefetch);
        table_add(&run->by_digest, &prefetch->by_digest, KEY_OF(prefetch->hint.digest), prefetch);
        LIST_PUSH(&run->arena, &run->order, prefetch);
    }
    run_advance(run);
    arena_release(&read->arena);
    free(read);
    run_release(run);
}

static void on_record_slot(struct remote_call *call)
{
    remote_call_send(
        call, &(struct remote_request){REMOTE_RUN_READ,
                                       .name = CONTAINER_OF(call, struct record_read, call)->name});
}

static void on_record_ended(struct remote_call *call, const struct frame *frame,
                            const struct error *error, bool tried)
{
    (void)error;
    (void)tried;
    struct record_read *read = CONTAINER_OF(call, struct record_read, call);
    remote_reply_decode(&read->arena, frame, &read->reply, NULL, NULL);
    if (read->reply.hints.count)
        db_thread_submit(read->run->tier->tiers->state->scanner, &read->task);
    else
        on_record_filtered(&read->task, NULL);
}

static void record_read_start(struct run *run, struct hash name)
{
    bool is_new =
        run->records.count < MAX_RECORDS && !hash_is_zero(name) && !hash_equal(name, run->own);
    LIST_EACH (record, &run->records)
        is_new &= !hash_equal(*record, name);
    if (!is_new)
        return;
    LIST_PUSH(&run->arena, &run->records, name);
    struct record_read *read = memory_new(sizeof *read);
    *read = (struct record_read){{on_record_slot, on_record_ended},
                                 {.work = record_filter, .done = on_record_filtered},
                                 run,
                                 name};
    run_hold(run);
    remote_call_start(&read->call, &run->tier->client.queues[QUEUE_PREFETCHES]);
}

/* Returns NULL if the tier has too many runs at work. */
static struct run *run_new(const struct peer *peer, void (*resume)(struct peer_request *request))
{
    struct tier *tier = peer->tier;
    struct run *run;
    struct run *idle = NULL;
    size_t count = 0;
    LINKED_EACH (tier->runs, run) {
        count++;
        idle = idle || run->active ? idle : run;
    }
    if (count == MAX_RUNS && !idle)
        return NULL;
    if (count == MAX_RUNS)
        run_free(tier, idle);
    run = memory_new(sizeof *run);
    *run = (struct run){tier, peer->run.own, .resume = resume, .entries = FIRST_ENTRIES,
                        .bytes = FIRST_BYTES};
    run->scope = insert_scope_make(&run->arena, &peer->scope);
    LINKED_APPEND(tier->runs, run);
    tier->on_freed = runs_free;
    record_read_start(run, peer->run.command);
    return run;
}

bool prefetch_await(struct peer_request *request, void (*resume)(struct peer_request *request))
{
    const struct submission *submission = &request->message.as_SUBMIT;
    struct run *run = run_find(request->peer);
    if (hash_is_zero(request->peer->run.own) || submission->mode == SUBMIT_EXPLAIN ||
        request->awaited_prefetch || (!run && !(run = run_new(request->peer, resume))))
        return false;
    LINKED_REMOVE(run->tier->runs, run);
    LINKED_APPEND(run->tier->runs, run);
    struct prefetch *prefetch = table_find(&run->by_digest, KEY_OF(submission->query.digest));
    if (!prefetch)
        return false;
    request->awaited_prefetch = true;
    if (!request_park(request))
        return true;
    LINKED_APPEND(prefetch->waiters, request);
    if (prefetch->state == PREFETCH_WAITING)
        transfer_start(prefetch, QUEUE_FETCHES);
    return true;
}

void prefetch_follow(const struct peer *peer, struct hash name)
{
    struct run *run = run_find(peer);
    if (run)
        record_read_start(run, name);
}

bool prefetch_note_hit(const struct peer *peer, struct hash key)
{
    struct run *run = hash_is_zero(peer->run.own) ? NULL : run_find(peer);
    struct prefetch *prefetch = run ? table_find(&run->by_key, KEY_OF(key)) : NULL;
    if (!prefetch || prefetch->state != PREFETCH_STORED)
        return false;
    prefetch->state = PREFETCH_ENDED;
    run->entries += GROWTH;
    run->bytes += GROWTH * (int64_t)prefetch->hint.size;
    run_advance(run);
    return true;
}
