/* Measures hits per second from 64 clients, and compares that rate with Redis. As in
 * redis-benchmark, one thread drives all clients, and each client has one request outstanding. */
#include "client/plan/plan.h"
#include "client/plan/planner.h"
#include "tests/bench/bench.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define CLIENTS 64
#define REQUESTS 300000
#define ROUNDS 3

static void lookup_send(struct connection *connection, const struct query *query)
{
    struct error error;
    channel_send(&connection->channel, MESSAGE_LOOKUP, 0, query);
    need(channel_flush(&connection->channel, -1, &error), "send");
}

static size_t answer_take(struct connection *connection)
{
    struct arena scratch = {0};
    struct answer answer = {0};
    struct error error;
    need(connection_await(connection, 0, &scratch, MESSAGE_ANSWER, &answer, &error) &&
             answer.outcome == OUTCOME_HIT,
         "get a hit");
    arena_release(&scratch);
    return answer.artifact.size;
}

static double lookups_run(const struct query *query, size_t *bytes)
{
    struct error error;
    struct connection *connections[CLIENTS];
    int poller = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < CLIENTS; i++) {
        connections[i] = connection_take(client_resolve(NULL, &error), ROUTE_SHARED, 0, &error);
        need(connections[i], "connect");
        epoll_ctl(poller, EPOLL_CTL_ADD, connections[i]->channel.fd,
                  &(struct epoll_event){EPOLLIN, {.ptr = connections[i]}});
        lookup_send(connections[i], query);
    }
    double start = now();
    for (size_t answered = 0; answered < REQUESTS;) {
        struct epoll_event events[CLIENTS];
        int count = epoll_wait(poller, events, CLIENTS, -1);
        for (int i = 0; i < count; i++, answered++) {
            *bytes = answer_take(events[i].data.ptr);
            lookup_send(events[i].data.ptr, query);
        }
    }
    double rate = REQUESTS * 1e3 / (now() - start);
    for (size_t i = 0; i < CLIENTS; i++)
        connections_free(connections[i]);
    close(poller);
    return rate;
}

static double redis_run(size_t bytes)
{
    process_finish(process_start(WORDS("redis-benchmark", "-s", "redis", "-t", "set,get", "--csv",
                                       "-c", FORMAT("%d", CLIENTS), "-n", FORMAT("%d", REQUESTS),
                                       "-d", FORMAT("%zu", bytes)),
                                 "rates"));
    const char *row = strstr((const char *)file_read(&bench.arena, "rates").data, "\"GET\",\"");
    return row ? strtod(row + strlen("\"GET\",\""), NULL) : 0;
}

void throughput_run(void)
{
    struct error error;
    struct plan plan = {0};
    struct job_spec spec = {
        .request = {.size = sizeof spec.request,
                    .source = "extern \"C\" __global__ void k(int *p) { *p = 64; }",
                    .arch = bench.arch}};
    daemon_reach();
    kcache_artifact_free(artifact_get(&spec.request, KCACHE_OUTCOME_COMPILED));
    need(
        plan_make(&plan, &(struct plan_context){client_resolve(NULL, &error)}, &spec, NULL, &error),
        "plan");

    pid_t redis = process_start(
        WORDS("redis-server", "--port", "0", "--unixsocket", "redis", "--save", ""), NULL);
    struct samples ours = {0};
    struct samples theirs = {0};
    size_t bytes = 0;
    for (int round = 0; round < ROUNDS; round++) {
        LIST_PUSH(&bench.arena, &ours, lookups_run(&plan.submission.query, &bytes));
        if (redis)
            LIST_PUSH(&bench.arena, &theirs, redis_run(bytes));
    }
    printf("\nHits a second, %d clients, %zu bytes\n  kcache %.0f\n", CLIENTS, bytes,
           median(&ours));
    if (redis) {
        printf("  Redis GET %.0f, ratio %.2f\n", median(&theirs), median(&ours) / median(&theirs));
        kill(redis, SIGTERM);
        process_finish(redis);
    }
    plan_release(&plan);
}
