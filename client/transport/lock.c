#include "client/transport/lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void library_lock(void)
{
    pthread_mutex_lock(&lock);
}

void library_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void fork_guard(void)
{
    pthread_atfork(library_lock, library_unlock, library_unlock);
}

void library_lock_prepare(void)
{
    static pthread_once_t guarded = PTHREAD_ONCE_INIT;
    pthread_once(&guarded, fork_guard);
}
