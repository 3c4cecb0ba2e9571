/* The one lock over all of the library's state in a process.
 *
 * It is recursive and biased: while one thread makes all the calls, taking it is a plain store and
 * a plain load. Another thread takes the bias away with membarrier, and all then use a mutex until
 * one of them has again made many calls in a row.
 */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"

/* A thread's side of the lock. `depth` counts its nested holds and only that thread writes it. */
typedef struct Locker {
    alignas(CACHE_LINE) atomic_uint depth;
    struct Locker *next_unused;
} Locker;

/* Set in `depth` while the hold is by the mutex and not by the bias. */
enum { LOCK_BY_MUTEX = 1 << 30 };

extern thread_local Locker *lock_self __attribute__((tls_model("initial-exec")));
extern Locker *_Atomic lock_favourite;
extern atomic_int lock_contenders;

void lock_enter_slowly(void);
void lock_leave_slowly(void);

static inline void lock_enter(void)
{
    Locker *self = lock_self;
    if (LIKELY(self)) {
        unsigned depth = atomic_load_explicit(&self->depth, memory_order_relaxed);
        atomic_store_explicit(&self->depth, depth + 1, memory_order_relaxed);
        /* Pairs with the membarrier in revoke_bias, which makes this a full fence. */
        atomic_signal_fence(memory_order_seq_cst);
        if (LIKELY(atomic_load_explicit(&lock_favourite, memory_order_relaxed) == self))
            return;
    }
    lock_enter_slowly();
}

static inline void lock_leave(void)
{
    Locker *self = lock_self;
    unsigned depth = atomic_load_explicit(&self->depth, memory_order_relaxed) - 1;
    /* Pairs with the acquire in revoke_bias: the next holder sees what this one wrote. */
    atomic_store_explicit(&self->depth, depth, memory_order_release);
    if (UNLIKELY(depth == LOCK_BY_MUTEX))
        lock_leave_slowly();
}

static inline void lock_leave_scope(const int *unused)
{
    (void)unused;
    lock_leave();
}

/* Holds the lock until the enclosing function returns. */
#define HOLD_LOCK() __attribute__((cleanup(lock_leave_scope), unused)) int held_ = (lock_enter(), 0)

/* Whether another thread waits for the lock. */
static inline bool lock_is_wanted(void)
{
    return atomic_load_explicit(&lock_contenders, memory_order_relaxed) > 0;
}

/* A hint, for a thread that does not hold the lock and would rather not disturb the bias. */
static inline bool lock_favourite_is_inside(void)
{
    /* Pairs with the release that gave the bias: the Locker is seen initialised. */
    Locker *favourite = atomic_load_explicit(&lock_favourite, memory_order_acquire);
    return favourite && atomic_load_explicit(&favourite->depth, memory_order_relaxed);
}

/* Lets go of every nested hold, around a call that blocks. The result is for lock_resume. */
unsigned lock_suspend(void);
void lock_resume(unsigned holds);

/* The value of `call`, which is made with the lock let go. */
#define UNLOCKED(call)                                                                             \
    ({                                                                                             \
        unsigned holds_ = lock_suspend();                                                          \
        __auto_type result_ = (call);                                                              \
        lock_resume(holds_);                                                                       \
        result_;                                                                                   \
    })
