/* The library's own threads, which must never take a signal that is meant for the program. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/fatal.h"

/* A new thread inherits this. Returns the mask for the caller to put back. */
static inline sigset_t thread_block_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

static inline pthread_t thread_start(void *(*run)(void *), void *argument)
{
    sigset_t before = thread_block_signals();
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        fatal("cannot start a thread: %s", strerror(error));
    return thread;
}
