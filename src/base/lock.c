/* The lock's slow side: the mutex, its fairness, and giving and revoking the bias. */
#include "base/lock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/checker.h"
#include "base/clock.h"
#include "base/fatal.h"

/* Revoking costs microseconds, so the bias must be earned by this many holds in a row. */
enum { STREAK_FOR_BIAS = 256 };
enum { PATIENCE = 500 * MICROSECOND, SPINS = 200 };

thread_local Locker *lock_self;
Locker *_Atomic lock_favourite;
atomic_int lock_contenders;

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static Locker *last_holder;
static unsigned streak;
static bool can_bias;

/* A thread that has lost the mutex for too long holds this gate, and newcomers queue behind it. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool gate_closed;

/* Lockers outlive their threads, because a revoker may still read a dead favourite's. */
static pthread_mutex_t unused_mutex = PTHREAD_MUTEX_INITIALIZER;
static Locker *unused;
static pthread_key_t retirement;

static void retire(void *locker)
{
    lock_self = NULL;
    pthread_mutex_lock(&unused_mutex);
    ((Locker *)locker)->next_unused = unused;
    unused = locker;
    pthread_mutex_unlock(&unused_mutex);
}

/* A child of fork has only the thread that called it, so no other will ever let go. */
static void forget_other_threads(void)
{
    if (lock_self && atomic_load_explicit(&lock_self->depth, memory_order_relaxed))
        return;
    mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    gate = unused_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    atomic_store_explicit(&gate_closed, false, memory_order_relaxed);
    atomic_store_explicit(&lock_contenders, 0, memory_order_relaxed);
    atomic_store_explicit(&lock_favourite, NULL, memory_order_relaxed);
}

/* Registering is quick only while the process has one thread, so it is done at load time. */
__attribute__((constructor(101))) static void lock_prepare(void)
{
    can_bias = !checker_misses_atomics() &&
               !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    pthread_key_create(&retirement, retire);
    pthread_atfork(NULL, NULL, forget_other_threads);
}

static Locker *enrol(void)
{
    pthread_mutex_lock(&unused_mutex);
    Locker *locker = unused;
    if (locker)
        unused = locker->next_unused;
    pthread_mutex_unlock(&unused_mutex);
    if (!locker) {
        locker = aligned_alloc(alignof(Locker), sizeof *locker);
        if (!locker)
            fatal("out of memory for a new thread");
        atomic_init(&locker->depth, 0);
    }
    pthread_setspecific(retirement, locker);
    return locker;
}

static void take_mutex(void)
{
    bool closed = atomic_load_explicit(&gate_closed, memory_order_relaxed);
    if (!closed && !pthread_mutex_trylock(&mutex))
        return;
    atomic_fetch_add_explicit(&lock_contenders, 1, memory_order_relaxed);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec deadline = clock_timespec(now.tv_sec * SECOND + now.tv_nsec + PATIENCE);
    if (closed || pthread_mutex_timedlock(&mutex, &deadline)) {
        pthread_mutex_lock(&gate);
        atomic_store_explicit(&gate_closed, true, memory_order_relaxed);
        pthread_mutex_lock(&mutex);
        atomic_store_explicit(&gate_closed, false, memory_order_relaxed);
        pthread_mutex_unlock(&gate);
    }
    atomic_fetch_sub_explicit(&lock_contenders, 1, memory_order_relaxed);
}

static void revoke_bias(Locker *favourite)
{
    atomic_fetch_add_explicit(&lock_contenders, 1, memory_order_relaxed);
    atomic_store_explicit(&lock_favourite, NULL, memory_order_relaxed);
    /* Afterwards the favourite has either shown its depth or will see that it lost the bias. */
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
        fatal("membarrier failed after it had been allowed: %m");
    /* Pairs with the release in lock_leave. */
    for (int spins = 0; atomic_load_explicit(&favourite->depth, memory_order_acquire); spins++) {
        if (spins < SPINS)
            cpu_relax();
        else if (spins < 2 * SPINS)
            sched_yield();
        else
            usleep(50);
    }
    atomic_fetch_sub_explicit(&lock_contenders, 1, memory_order_relaxed);
}

NOINLINE void lock_enter_slowly(void)
{
    Locker *self = lock_self;
    if (!self)
        self = lock_self = enrol();
    else if (atomic_load_explicit(&self->depth, memory_order_relaxed) > 1)
        return;
    atomic_store_explicit(&self->depth, 0, memory_order_release);
    take_mutex();
    Locker *favourite = atomic_load_explicit(&lock_favourite, memory_order_relaxed);
    if (favourite && favourite != self)
        revoke_bias(favourite);
    streak = self == last_holder ? streak + 1 : 0;
    last_holder = self;
    atomic_store_explicit(&self->depth, LOCK_BY_MUTEX + 1, memory_order_relaxed);
}

NOINLINE void lock_leave_slowly(void)
{
    atomic_store_explicit(&lock_self->depth, 0, memory_order_relaxed);
    if (can_bias && streak >= STREAK_FOR_BIAS)
        atomic_store_explicit(&lock_favourite, lock_self, memory_order_release);
    pthread_mutex_unlock(&mutex);
}

unsigned lock_suspend(void)
{
    unsigned depth = atomic_load_explicit(&lock_self->depth, memory_order_relaxed);
    atomic_store_explicit(&lock_self->depth, (depth & LOCK_BY_MUTEX) + 1, memory_order_relaxed);
    lock_leave();
    return depth & ~LOCK_BY_MUTEX;
}

void lock_resume(unsigned holds)
{
    lock_enter();
    unsigned depth = atomic_load_explicit(&lock_self->depth, memory_order_relaxed);
    atomic_store_explicit(&lock_self->depth, depth - 1 + holds, memory_order_relaxed);
}
