/* The helper thread makes progress while the program computes.
 *
 * It starts when work is first left unattended. It is parked until a peer nudges it, or until it
 * has duties, and then it looks in now and then. It takes the lock only after seeing that the
 * program has stopped polling, and steps back when that resumes; so a program that waits in the
 * library keeps the lock's bias and pays for nothing but the looks.
 */
#include <sys/prctl.h>

#include "base/futex.h"
#include "base/lock.h"
#include "base/thread.h"
#include "core/network.h"
#include "job/job.h"

enum { LOOK_MIN = 100 * MICROSECOND, LOOK_MAX = 2 * MILLISECOND, CROWDED_SLOWDOWN = 8 };
enum { ABSENT_AFTER = 50 * MICROSECOND, SPIN_FOR = 20 * MICROSECOND };
enum { IDLE_LOOKS_TO_PARK = 32 };

static const int64_t FOREVER = (int64_t)3600 * SECOND;

static void nudge(Board *board)
{
    /* Pairs with the acquire in run: the helper sees why it was woken. */
    atomic_fetch_add_explicit(&board->nudges, 1, memory_order_release);
    futex_wake_all(&board->nudges);
}

static bool has_waiters(Board *board)
{
    return atomic_load_explicit(&board->waiters, memory_order_relaxed) > 0;
}

bool helper_nudge(Board *board)
{
    if (has_waiters(board))
        return false;
    nudge(board);
    return true;
}

void core_nudge(Endpoint *endpoint, int peer)
{
    if (core_peer_is_local(endpoint, peer))
        helper_nudge(peer_board(peer_connect(endpoint, peer)));
}

static int duties(Helper *helper)
{
    return atomic_load_explicit(&helper->duties, memory_order_relaxed);
}

static bool is_stopping(Helper *helper)
{
    return atomic_load_explicit(&helper->stopping, memory_order_relaxed);
}

static bool is_attended(Endpoint *endpoint)
{
    return atomic_load_explicit(&endpoint->attended, memory_order_relaxed) ||
           has_waiters(endpoint->board);
}

static bool program_is_absent(Endpoint *endpoint)
{
    /* One look is enough while the program keeps polling. */
    for (int look = 0; look < 2; look++) {
        if (has_waiters(endpoint->board) || lock_favourite_is_inside())
            return false;
        if (!atomic_exchange_explicit(&endpoint->attended, false, memory_order_relaxed))
            return true;
        if (!look)
            nanosleep(&(struct timespec){.tv_nsec = ABSENT_AFTER}, NULL);
    }
    return false;
}

static bool help(Endpoint *endpoint)
{
    bool worked = core_progress(endpoint);
    endpoint->accounts.helpings += worked;
    return worked;
}

static void stand_in(Endpoint *endpoint)
{
    Helper *helper = &endpoint->helper;
    lock_enter();
    int64_t last_work = clock_now();
    while (!is_attended(endpoint) && !is_stopping(helper) && !lock_is_wanted()) {
        bool worked = help(endpoint);
        int64_t now = clock_now();
        bool in_transfer = !list_is_empty(&endpoint->busy_peers);
        if (worked)
            last_work = now;
        else if (!in_transfer && !duties(helper))
            break;
        else if (now - last_work > SPIN_FOR) {
            uint32_t bell = shm_arm(&endpoint->link);
            if (help(endpoint))
                last_work = now;
            else
                wait_asleep(endpoint, bell, now - last_work + LOOK_MAX);
        }
    }
    lock_leave();
}

/* Under the lock, so that a new duty either is seen here or sees that the helper is parked. */
static bool park(Helper *helper)
{
    lock_enter();
    bool parked = helper->parked = !duties(helper);
    lock_leave();
    return parked;
}

static void *run(void *argument)
{
    Endpoint *endpoint = argument;
    Helper *helper = &endpoint->helper;
    int64_t slowdown = endpoint->crowded ? CROWDED_SLOWDOWN : 1, interval = LOOK_MIN;
    unsigned answered = 0, idle_looks = 0;
    prctl(PR_SET_NAME, "dunlin-helper", 0, 0, 0);
    for (;;) {
        unsigned nudges = atomic_load_explicit(&endpoint->board->nudges, memory_order_acquire);
        if (is_stopping(helper))
            return NULL;
        bool wanted = nudges != answered || duties(helper);
        idle_looks = wanted ? 0 : idle_looks + 1;
        if (wanted && program_is_absent(endpoint)) {
            stand_in(endpoint);
            interval = LOOK_MIN;
        } else if (nudges != answered && endpoint->job_reach && !is_attended(endpoint)) {
            interval = LOOK_MIN; /* no peer on another host can nudge again */
        } else {
            interval = (int64_t)smaller(2 * (uint64_t)interval, LOOK_MAX);
        }
        /* A peer that is still stuck nudges again. */
        answered = nudges;
        bool parked = idle_looks > IDLE_LOOKS_TO_PARK && park(helper);
        futex_sleep(&endpoint->board->nudges, nudges, parked ? FOREVER : interval * slowdown);
    }
}

void helper_start(Endpoint *endpoint)
{
    if (LIKELY(endpoint->helper.started))
        return;
    endpoint->helper.thread = thread_start(run, endpoint);
    endpoint->helper.started = true;
}

/* The helper works only while the program computes, so the program's only processor is the one
 * place where it is sure to be in the way. On any other, a rank may be merely waiting. */
void helper_step_aside(Endpoint *endpoint)
{
    cpu_set_t own, all, others;
    if (sched_getaffinity(0, sizeof own, &own) || CPU_COUNT(&own) > 1 ||
        sched_getaffinity(job_join()->launcher, sizeof all, &all))
        return;
    CPU_XOR(&others, &all, &own);
    CPU_AND(&others, &others, &all);
    if (CPU_COUNT(&others))
        pthread_setaffinity_np(endpoint->helper.thread, sizeof others, &others);
}

void core_serve(Endpoint *endpoint, int change)
{
    Helper *helper = &endpoint->helper;
    atomic_store_explicit(&helper->duties, duties(helper) + change, memory_order_relaxed);
    if (change > 0)
        helper_start(endpoint);
    if (UNLIKELY(helper->parked) && change > 0) {
        helper->parked = false;
        nudge(endpoint->board);
    }
}

void helper_watch(Endpoint *endpoint, Peer *peer)
{
    if (peer->watched)
        return;
    peer->watched = true;
    core_serve(endpoint, 1);
    if (UNLIKELY(peer->remote) && !endpoint->network->in_progress)
        network_alert(endpoint->network);
}

void helper_stop(Endpoint *endpoint)
{
    Helper *helper = &endpoint->helper;
    if (!helper->started)
        return;
    atomic_store_explicit(&helper->stopping, true, memory_order_relaxed);
    nudge(endpoint->board);
    shm_wake(endpoint->link.segment);
    unsigned holds = lock_suspend();
    pthread_join(helper->thread, NULL);
    lock_resume(holds);
    helper->started = false;
    atomic_store_explicit(&helper->stopping, false, memory_order_relaxed);
}

bool core_is_helping(const Endpoint *endpoint)
{
    return endpoint->helper.started && pthread_equal(pthread_self(), endpoint->helper.thread);
}
