/* Starts a thread inside an application's process. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* The thread blocks every signal, so that the application's signals go to its own threads. */
static inline bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}
