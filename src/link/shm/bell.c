/* The bell wakes an endpoint's sleeping threads. It is odd while armed; ringing adds one. */
#include "base/futex.h"
#include "link/shm/shm.h"

uint32_t shm_arm(ShmLink *link)
{
    /* Pairs with the release in ring_bell. Being seq_cst makes it rarer to cross a sender. */
    return atomic_fetch_or_explicit(&link->segment->bell, 1, memory_order_seq_cst) | 1;
}

void shm_sleep(ShmLink *link, uint32_t bell, int64_t nanoseconds)
{
    futex_sleep(&link->segment->bell, bell, nanoseconds);
}

COLD static void ring_bell(Segment *segment, unsigned armed)
{
    /* Pairs with shm_arm: a thread that arms anew sees what it was woken for. */
    if (atomic_compare_exchange_strong_explicit(&segment->bell, &armed, armed + 1,
                                                memory_order_release, memory_order_relaxed))
        futex_wake_all(&segment->bell);
}

void shm_wake(Segment *segment)
{
    atomic_signal_fence(memory_order_seq_cst);
    unsigned bell = atomic_load_explicit(&segment->bell, memory_order_relaxed);
    if (UNLIKELY(bell & 1))
        ring_bell(segment, bell);
}
