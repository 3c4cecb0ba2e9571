/* The handover between threads: the biased lock, and the helper's parking, waking and stopping. */
#include "models/checker/world.h"

#include <sys/prctl.h>

#include "base/thread.h"

static void pause_helper(atomic_uint *nudges, unsigned seen, int64_t nanoseconds);
static bool do_duty(void);
static void join_thread(void);

#define clock_gettime(clock, time) (*(time) = (struct timespec){})
#define clock_now() 0
#define nanosleep(...) (void)0
#define prctl(...) (void)0
#define futex_sleep pause_helper
#define pthread_join(...) join_thread()

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "base/lock.c"
#include "core/network.h"
#define core_progress(endpoint) do_duty()
#include "core/helper.c"
/* NOLINTEND(bugprone-suspicious-include) */

static Locker lockers[MODEL_THREADS];
static int guarded;

static void prepare_lock(void)
{
    memset(&mutex, 0, sizeof mutex);
    memset(&gate, 0, sizeof gate);
    memset(lockers, 0, sizeof lockers);
    atomic_init(&gate_closed, false);
    atomic_init(&lock_contenders, 0);
    atomic_init(&lock_favourite, &lockers[0]);
    model_keep_for_each_thread((void **)&lock_self);
    last_holder = &lockers[0];
    streak = STREAK_FOR_BIAS;
    can_bias = true;
    guarded = 0;
}

/* The second thread earns the bias with its first hold. */
static void prepare_new_bias(void)
{
    prepare_lock();
    last_holder = &lockers[1];
}

static void enrol_thread(void)
{
    lock_self = &lockers[model_thread() - 1];
}

static void hold(void)
{
    lock_enter();
    guarded++;
    lock_leave();
}

static void hold_once(void)
{
    enrol_thread();
    hold();
}

static void hold_twice(void)
{
    hold_once();
    hold();
}

static void nest_and_suspend(void)
{
    enrol_thread();
    lock_enter();
    lock_enter();
    guarded++;
    lock_resume(lock_suspend());
    lock_leave();
    guarded++;
    lock_leave();
}

static void four_holds_were_made(void)
{
    CHECK_MODEL(guarded == 4);
    for (int index = 0; index < MODEL_THREADS; index++)
        CHECK_MODEL(!atomic_load_explicit(&lockers[index].depth, memory_order_relaxed));
    CHECK_MODEL(!lock_is_wanted());
}

static Endpoint endpoint;
static Board board;
static Segment segment;
static atomic_bool is_served, has_ended;
static int looks;

static void prepare_helper(void)
{
    prepare_lock();
    endpoint = (Endpoint){.board = &board, .link.segment = &segment, .helper.started = true};
    list_init(&endpoint.busy_peers);
    atomic_init(&board.nudges, 0);
    atomic_init(&futex_wakes, 0);
    atomic_init(&is_served, false);
    atomic_init(&has_ended, false);
    looks = 0;
}

/* Its first looks find nothing, so the search starts just before it would park. */
static void pause_helper(atomic_uint *nudges, unsigned seen, int64_t nanoseconds)
{
    if (++looks <= IDLE_LOOKS_TO_PARK)
        model_run_alone(looks < IDLE_LOOKS_TO_PARK);
    else if (nanoseconds == FOREVER)
        sleep_in_kernel(nudges, seen, false);
    else
        model_wait_or_time_out();
}

static void be_helper(void)
{
    enrol_thread();
    model_run_alone(true);
    run(&endpoint);
    model_run_alone(false);
    atomic_store_explicit(&has_ended, true, memory_order_release);
}

static void join_thread(void)
{
    WAIT_UNTIL(atomic_load_explicit(&has_ended, memory_order_acquire));
}

static bool do_duty(void)
{
    guarded++;
    if (duties(&endpoint.helper))
        core_serve(&endpoint, -1);
    atomic_store_explicit(&is_served, true, memory_order_relaxed);
    return false;
}

static void stop_helper(void)
{
    lock_enter();
    guarded++;
    helper_stop(&endpoint);
    lock_leave();
}

static void leave_a_duty(void)
{
    enrol_thread();
    lock_enter();
    guarded++;
    core_serve(&endpoint, 1);
    lock_leave();
    WAIT_UNTIL(atomic_load_explicit(&is_served, memory_order_relaxed));
    stop_helper();
}

static void compute_until_served(void)
{
    enrol_thread();
    WAIT_UNTIL(atomic_load_explicit(&is_served, memory_order_relaxed));
    stop_helper();
}

static void nudge_as_peer(void)
{
    helper_nudge(&board);
}

const Model models[] = {
    {"lock, two threads",
     prepare_new_bias,
     {hold_twice, hold_twice},
     four_holds_were_made,
     {3, UNBOUNDED},
     {{ITS_CALL, "membarrier"},
      {ITS_ORDER, "lock_enter"},
      {ITS_RELEASE, "lock_leave"},
      {ITS_ACQUIRE, "revoke_bias"},
      {ITS_RELEASE, "lock_enter_slowly"},
      {ITS_STORE, "revoke_bias"}}},
    {"lock, nested",
     prepare_lock,
     {nest_and_suspend, hold_twice},
     four_holds_were_made,
     {3, UNBOUNDED},
     {{ITS_CALL, "membarrier"}, {ITS_STORE, "lock_resume"}}},
    {"lock, three threads",
     prepare_new_bias,
     {hold_twice, hold_once, hold_once},
     four_holds_were_made,
     {2, 4},
     {{ITS_CALL, "membarrier"}}},
    {"helper, given a duty",
     prepare_helper,
     {leave_a_duty, be_helper},
     NULL,
     {2, 4},
     {{ITS_CALL, "futex_wake_all"}, {ITS_STORE, "nudge"}}},
    {"helper, nudged by a peer",
     prepare_helper,
     {compute_until_served, be_helper, nudge_as_peer},
     NULL,
     {2, 4},
     {{ITS_CALL, "futex_wake_all"}}},
    {},
};
