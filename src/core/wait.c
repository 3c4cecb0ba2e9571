/* Waiting. A thread spins for a few microseconds, yields the core for some milliseconds, and then
 * sleeps until a packet wakes it. Where ranks outnumber cores it does not spin.
 */
#include <sched.h>

#include "base/clock.h"
#include "base/lock.h"
#include "core/network.h"

enum { SPINS = 256, IDLE_POLLS_FOR_YIELD = 256 };
enum { BURST = 8, BURST_LENGTH_MAX = 1024, LINGER_SPINS = 24 };
enum { YIELD_FOR = 10 * MILLISECOND };

/* A long yield gave the core to something that keeps it for whole time slices. A sleeper gets it
 * back as soon as it is woken, so for a while waiters sleep instead. */
enum { LONG_YIELD_MIN = 2 * MILLISECOND, AVOID_YIELD_FOR = 20 * MILLISECOND };
enum { TURN_MAX = 500 * MICROSECOND };

/* Some news rings no bell: room in a full lane, a new advert, a packet that crossed the arming. So
 * a sleep lasts only a fraction of the time already waited. */
enum { SLEEP_MIN = 50 * MICROSECOND, SLEEP_FRACTION = 4 };
enum { SLEEP_MAX = 100 * MILLISECOND, BUSY_SLEEP_MAX = 2 * MILLISECOND };

static void add_relaxed(atomic_int *count, int change)
{
    /* Written under the lock alone; others read it only as a hint. */
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + change,
                          memory_order_relaxed);
}

static bool attend(Endpoint *endpoint, bool thorough)
{
    atomic_store_explicit(&endpoint->attended, true, memory_order_relaxed);
    return progress_make(endpoint, thorough);
}

NOINLINE static void yield(Endpoint *endpoint)
{
    add_relaxed(&endpoint->board->waiters, 1);
    unsigned holds = lock_suspend();
    sched_yield();
    lock_resume(holds);
    add_relaxed(&endpoint->board->waiters, -1);
}

void wait_asleep(Endpoint *endpoint, uint32_t bell, int64_t waited)
{
    uint64_t longest = list_is_empty(&endpoint->busy_peers) ? SLEEP_MAX : BUSY_SLEEP_MAX;
    if (endpoint->network)
        longest = smaller(longest, (uint64_t)network_arm(endpoint->network));
    endpoint->sleepers++;
    unsigned holds = lock_suspend();
    shm_sleep(&endpoint->link, bell,
              (int64_t)smaller(SLEEP_MIN + (uint64_t)waited / SLEEP_FRACTION, longest));
    lock_resume(holds);
    endpoint->sleepers--;
}

/* Each rank on the core has a turn in a yield. Were those taken for a long yield, the ranks would
 * sleep, and waking them all would make the next one long too. */
static int64_t long_yield(const Endpoint *endpoint)
{
    return (int64_t)larger(LONG_YIELD_MIN, (uint64_t)endpoint->crowding * TURN_MAX);
}

static void rest(Endpoint *endpoint, Waiter *waiter)
{
    int64_t now = clock_now();
    if (!waiter->since)
        waiter->since = now;
    int64_t waited = now - waiter->since;
    if (UNLIKELY(waiter->is_asked)) {
        core_give_account(endpoint, waiter);
    } else if (waiter->bell) {
        endpoint->counters[DUNLIN_SLEEPS]++;
        add_relaxed(&endpoint->board->waiters, 1);
        wait_asleep(endpoint, waiter->bell, waited);
        add_relaxed(&endpoint->board->waiters, -1);
        waiter->bell = 0;
        uint8_t accounts = (uint8_t)((waited + ACCOUNT_EVERY / 2) / ACCOUNT_EVERY);
        waiter->is_asked = accounts != waiter->accounts;
        waiter->accounts = accounts;
    } else if (now < endpoint->avoid_yield_until ||
               waited > (endpoint->crowded ? long_yield(endpoint) : YIELD_FOR)) {
        waiter->bell = shm_arm(&endpoint->link);
    } else {
        yield(endpoint);
        int64_t after = clock_now();
        if (after - now > long_yield(endpoint))
            endpoint->avoid_yield_until = after + AVOID_YIELD_FOR;
    }
}

static void spin(Waiter *waiter)
{
    waiter->spins++;
    cpu_relax();
}

static void note_step(Endpoint *endpoint, bool was_waiting)
{
    int64_t now = clock_now();
    endpoint->usage.waited += was_waiting ? now - endpoint->last_step : 0;
    endpoint->last_step = now;
}

NOINLINE static void idle(Endpoint *endpoint, Waiter *waiter)
{
    if (UNLIKELY(endpoint->is_measuring)) {
        note_step(endpoint, waiter->spins || waiter->since);
        if (!endpoint->crowded && waiter->spins < SPINS) {
            spin(waiter);
            return;
        }
    }
    rest(endpoint, waiter);
    if (UNLIKELY(endpoint->is_measuring))
        note_step(endpoint, true);
}

/* Whether the next receives are all for messages of a few lines from one peer. A reader that polls
 * right behind their writer takes each line from it half written, which slows both. */
static bool expects_burst(const Endpoint *endpoint)
{
    const List *head = &endpoint->posted.queue, *node = head->next;
    for (int depth = 0; depth < BURST; depth++, node = node->next) {
        const Operation *receive = CONTAINER_OF(node, Operation, queue);
        if (node == head || receive->buffer.length <= CACHE_LINE ||
            receive->buffer.length > BURST_LENGTH_MAX ||
            receive->envelope.source != CONTAINER_OF(head->next, Operation, queue)->envelope.source)
            return false;
    }
    return true;
}

static void linger(void)
{
    for (int spins = 0; spins < LINGER_SPINS; spins++)
        cpu_relax();
}

NOINLINE FLATTEN void core_wait_step(Endpoint *endpoint, Waiter *waiter)
{
    if (attend(endpoint, waiter->since)) {
        /* If this wait goes on, what came was for another thread, which may need this very core. */
        bool others_wait = atomic_load_explicit(&endpoint->board->waiters, memory_order_relaxed);
        *waiter = (Waiter){.spins = others_wait ? SPINS : 0};
        if (UNLIKELY(expects_burst(endpoint)))
            linger();
    } else if (UNLIKELY(endpoint->steps_slowly || waiter->spins == SPINS)) {
        idle(endpoint, waiter);
    } else {
        spin(waiter);
    }
    if (UNLIKELY(lock_is_wanted()))
        yield(endpoint);
}

NOINLINE static void yield_to_poll(Endpoint *endpoint)
{
    yield(endpoint);
    endpoint->idle_polls += endpoint->crowded;
    if (!(endpoint->idle_polls % IDLE_POLLS_FOR_YIELD))
        core_note_vain_look(endpoint, NULL);
}

static void poll_once(Endpoint *endpoint, bool thorough)
{
    if (attend(endpoint, thorough))
        endpoint->idle_polls = 0;
    else if (endpoint->crowded || !(++endpoint->idle_polls % IDLE_POLLS_FOR_YIELD))
        yield_to_poll(endpoint);
}

NOINLINE FLATTEN void core_poll(Endpoint *endpoint)
{
    poll_once(endpoint, true);
}

NOINLINE FLATTEN void core_glance(Endpoint *endpoint)
{
    poll_once(endpoint, false);
}

void core_wake(Endpoint *endpoint, int index)
{
    if (index == endpoint->self) {
        shm_wake(endpoint->link.segment);
        return;
    }
    /* One that was awake may have seen the news already, and exited. */
    Peer *peer = endpoint->peers[index];
    if (UNLIKELY(!peer || !peer->link.segment))
        peer = peer_try_connect(endpoint, index);
    if (peer)
        shm_wake(peer->link.segment);
}
