#include "client/request/leases.h"

#include "client/request/lease_thread.h"
#include "client/request/nvcc_runner.h"
#include "lib/base/clock.h"

#include <sched.h>

static struct pending_request **link_find(struct leases *leases,
                                          const struct pending_request *pending)
{
    struct pending_request **link = &leases->first;
    while (*link && *link != pending)
        link = &(*link)->next_leased;
    return link;
}

void lease_add(struct leases *leases, struct pending_request *pending)
{
    struct pending_request **link = link_find(leases, pending);
    if (*link)
        return;
    *link = pending;
    pending->next_leased = NULL;
    if (!pending->runner)
        pending->runner = nvcc_runner_new();
}

void lease_remove(struct leases *leases, struct pending_request *pending)
{
    struct pending_request **link = link_find(leases, pending);
    if (*link)
        *link = pending->next_leased;
}

static size_t job_limit(const kcache_client *client)
{
    cpu_set_t cores;
    if (client->settings.workers)
        return client->settings.workers;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static enum run_state job_step(const struct pending_request *pending, struct channel *daemon,
                               int milliseconds)
{
    struct job_runner *runner = pending->runner;
    if (!runner->blocks)
        return runner->step(runner, &pending->plan, milliseconds);
    struct lease_thread thread;
    lease_thread_start(&thread, daemon, pending->plan.submission.query.digest);
    enum run_state state = runner->step(runner, &pending->plan, -1);
    lease_thread_stop(&thread);
    return state;
}

bool leases_step(struct leases *leases, const kcache_client *client, struct channel *daemon,
                 int milliseconds)
{
    static const struct job_result no_memory = {.answer.failure = {STATUS_MEMORY, "out of memory"}};
    bool stopped = false;
    struct pending_request *next = leases->first;
    for (size_t left = job_limit(client); next && left; left--, milliseconds = 0) {
        struct pending_request *pending = next;
        struct job_runner *runner = pending->runner;
        enum run_state state = runner ? job_step(pending, daemon, milliseconds) : RUN_DONE;
        stopped |= state == RUN_STOPPED;
        next = pending->next_leased;
        if (state != RUN_DONE)
            continue;
        channel_send(daemon, MESSAGE_JOB_RESULT, pending->id,
                     runner ? &runner->result : &no_memory);
        lease_remove(leases, pending);
    }

    if (milliseconds_until(leases->renewal) > 0)
        return false;
    leases->renewal = deadline_after(LEASE_RENEW_MILLISECONDS);
    if (!stopped && leases->first)
        channel_send(daemon, MESSAGE_RENEW, 0, NULL);
    return true;
}
