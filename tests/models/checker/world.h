/* What a model includes first. It marks each ordering with its place in the source, and replaces
 * the kernel's part of mutexes, futexes and pauses. */
#pragma once

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/futex.h"
#include "models/checker/checker.h"

#define memory_order_relaxed model_order(__ATOMIC_RELAXED, __func__, __LINE__)
#define memory_order_acquire model_order(__ATOMIC_ACQUIRE, __func__, __LINE__)
#define memory_order_release model_order(__ATOMIC_RELEASE, __func__, __LINE__)
#define memory_order_acq_rel model_order(__ATOMIC_ACQ_REL, __func__, __LINE__)
#define memory_order_seq_cst model_order(__ATOMIC_SEQ_CST, __func__, __LINE__)

#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    model_wait()

#define syscall(number, command, ...) membarrier(command)

static inline int membarrier(int command)
{
    if (command == MEMBARRIER_CMD_PRIVATE_EXPEDITED || command == MEMBARRIER_CMD_GLOBAL_EXPEDITED)
        model_membarrier();
    return 0;
}

#define cpu_relax() model_wait()
#define sched_yield() model_wait()
#define usleep(microseconds) model_wait()

static inline int mutex_try(pthread_mutex_t *mutex)
{
    return !atomic_compare_exchange_strong_explicit((atomic_int *)mutex, &(int){}, 1,
                                                    memory_order_acquire, memory_order_relaxed);
}

static inline int mutex_take(pthread_mutex_t *mutex)
{
    WAIT_UNTIL(!mutex_try(mutex));
    return 0;
}

static inline void mutex_give(pthread_mutex_t *mutex)
{
    atomic_store_explicit((atomic_int *)mutex, 0, memory_order_release);
}

#define pthread_mutex_trylock mutex_try
#define pthread_mutex_lock mutex_take
#define pthread_mutex_timedlock(mutex, deadline) ((void)(deadline), mutex_try(mutex))
#define pthread_mutex_unlock mutex_give

/* One count of wakes does for a model's one futex. Waking orders no memory here. */
static atomic_uint futex_wakes;

static inline unsigned latest_value(atomic_uint *word)
{
    model_run_alone(true);
    unsigned value = atomic_load_explicit(word, memory_order_relaxed);
    model_run_alone(false);
    return value;
}

/* Returns false if it timed out. */
static inline bool sleep_in_kernel(atomic_uint *word, unsigned expected, bool may_time_out)
{
    unsigned wakes = latest_value(&futex_wakes);
    if (latest_value(word) != expected)
        return true;
    while (latest_value(&futex_wakes) == wakes)
        if (!may_time_out)
            model_wait();
        else if (!model_wait_or_time_out())
            return false;
    return true;
}

static inline void wake_in_kernel(void)
{
    if (model_keeps("futex_wake_all"))
        atomic_fetch_add_explicit(&futex_wakes, 1, memory_order_relaxed);
}

#define futex_wake_all(word) wake_in_kernel()
