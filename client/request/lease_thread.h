/* A lease thread renews a connection's leases while the thread that owns the connection is busy in
 * a job. Its name has the owner's thread id, which shows the job's child processes that they run
 * under a lease. */
#pragma once

#include "proto/channel.h"

#include <pthread.h>
#include <semaphore.h>

struct lease_thread {
    struct channel *daemon;
    struct hash digest; /* The job's. */
    unsigned submissions;
    pthread_t thread;
    sem_t stop;
    bool started;
    bool was_in_job; /* The owner was already running another job. */
};

/* The caller must not use the channel until lease_thread_stop returns. If the thread cannot start,
 * the leases expire, and other processes may do the same job. */
void lease_thread_start(struct lease_thread *thread, struct channel *daemon, struct hash digest);
void lease_thread_stop(struct lease_thread *thread);

/* Call this before submitting a job. If another thread is running that job, it may be waiting for
 * this thread. So its lease is left to expire, and a waiting submission gets the next one. */
void lease_thread_note_submission(struct hash digest);

/* Each function returns true if the calling thread is running a job, or was forked by one. The
 * first is also true if a job's thread started this process. An environment variable cannot say
 * that, because other threads start programs too. The second is also true if any ancestor runs a
 * job. */
bool lease_thread_is_parent(void);
bool lease_thread_is_above(void);
