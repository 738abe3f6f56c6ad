/* A lease thread renews a connection's leases while the thread that owns the connection is busy in
 * a job. It also shows the job's child processes that they run under a lease. */
#pragma once

#include "proto/channel.h"

#include <pthread.h>
#include <semaphore.h>

struct lease_thread {
    struct channel *daemon;
    pthread_t thread;
    sem_t stop;
    bool started;
};

/* The caller must not use the channel until lease_thread_stop returns. If the thread cannot start,
 * the leases expire, and other processes may do the same job. */
void lease_thread_start(struct lease_thread *thread, struct channel *daemon);
void lease_thread_stop(struct lease_thread *thread);

/* Returns true if this process's parent has a lease thread. An environment variable cannot say
 * that, because the job runs beside other threads that read the environment and start programs. */
bool lease_thread_is_in_parent(void);
