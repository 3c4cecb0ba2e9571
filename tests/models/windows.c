/* What neighbours share of a window: its fair lock, and the guard between kinds of update. */
#include "models/checker/world.h"

#include "rma/order.h"

static void wake_sleepers(void);

/* A waiter sleeps until it is woken, which shows whether a holder can overlook it. */
#undef CORE_WAIT_FOR
#define CORE_WAIT_FOR(endpoint, condition, telling)                                                \
    for (unsigned bell_; (void)(0 && (telling, 0)), bell_ = arm(), !(condition);)                  \
    sleep_in_kernel(&futex_wakes, bell_, false)
#define core_wake(endpoint, peer) wake_sleepers()

static unsigned arm(void)
{
    return atomic_load_explicit(&futex_wakes, memory_order_acquire);
}

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "rma/lock.c"
#include "rma/update.c"
/* NOLINTEND(bugprone-suspicious-include) */

static void wake_sleepers(void)
{
    if (model_keeps("core_wake"))
        atomic_fetch_add_explicit(&futex_wakes, 1, memory_order_release);
}

static Desk desks[MODEL_THREADS];
static Window windows[MODEL_THREADS];
static Target target = {.desk = desks};
static uint64_t word;

static void prepare(void)
{
    memset(desks, 0, sizeof desks);
    atomic_init(&futex_wakes, 0);
    for (int rank = 0; rank < MODEL_THREADS; rank++) {
        windows[rank] = (Window){.desk = &desks[rank],
                                 .board = desks,
                                 .neighbour_count = MODEL_THREADS,
                                 .plan.members.size = MODEL_THREADS};
        list_init(&windows[rank].proxies);
    }
    guard_init(&desks->guard, true);
    word = 0;
}

static Window *own_window(void)
{
    return &windows[model_thread() - 1];
}

static void write_under_lock(void)
{
    lock_acquire(own_window(), 0, true);
    word++;
    lock_release(own_window(), 0, true);
}

static void read_under_lock(void)
{
    lock_acquire(own_window(), 0, false);
    CHECK_MODEL(word <= 2);
    lock_release(own_window(), 0, false);
}

static void add_under_guard(void)
{
    WAIT_UNTIL(guard_try_hold(own_window(), &target, true));
    word++;
    /* As after a long run of single words, so that the guard opens again. */
    desks->guard.word_streak = STREAK_TO_OPEN;
    guard_let_go(&desks->guard, true);
}

static void add_by_atomic(void)
{
    Update sum = {OPERATOR_SUM, ELEMENT_UINT64};
    WAIT_UNTIL(update_try_word(own_window(), &target, sum, &word, 8, &(uint64_t){1}, NULL));
}

static void two_were_added(void)
{
    CHECK_MODEL(word == 2);
}

static void three_were_added(void)
{
    CHECK_MODEL(word == 3);
}

const Model models[] = {
    {"window lock",
     prepare,
     {write_under_lock, read_under_lock, write_under_lock},
     two_were_added,
     {2, UNBOUNDED},
     {{ITS_ACQUIRE, "turn_has_come"},
      {ITS_ORDER, "lock_acquire"},
      {ITS_ACQUIRE, "lock_release"},
      {ITS_RELEASE, "lock_release"},
      {ITS_CALL, "core_wake"}}},
    {"guard of updates",
     prepare,
     {add_under_guard, add_by_atomic, add_under_guard},
     three_were_added,
     {3, UNBOUNDED},
     {{ITS_CALL, "membarrier"},
      {ITS_ACQUIRE, "guard_try_hold"},
      {ITS_RELEASE, "guard_let_go"},
      {ITS_ACQUIRE, "update_try_word"},
      {ITS_RELEASE, "update_try_word"},
      {ITS_ACQUIRE, "wait_out_atomics"}}},
    {},
};
