#include "client/transport/lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void global_lock(void)
{
    pthread_mutex_lock(&lock);
}

void global_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void fork_guard(void)
{
    pthread_atfork(global_lock, global_unlock, global_unlock);
}

void library_lock_prepare(void)
{
    static pthread_once_t guarded = PTHREAD_ONCE_INIT;
    pthread_once(&guarded, fork_guard);
}
