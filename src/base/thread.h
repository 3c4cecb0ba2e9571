/* The library's own threads, which must never take a signal that is meant for the program. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/fatal.h"

static inline pthread_t thread_start(void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        fatal("cannot start a thread: %s", strerror(error));
    return thread;
}
