/* A neighbour that is waiting in the library moves bytes faster than the kernel does, but one that
 * is computing must not hold the origin up. So the origin finds out with an errand, which it takes
 * back if it is not run within microseconds. A small access is itself the errand; for any other it
 * is empty, and messages follow. A target that misses errands, or runs them slower than the kernel
 * would, is left alone for a while.
 */
#include "rma/route.h"

#include "base/clock.h"

/* In nanoseconds; a rest is counted in the time that the kernel spends copying. */
enum { PATIENCE = 2 * MICROSECOND, REST_MIN = 16 * MICROSECOND, REST_MAX = MILLISECOND };

/* The first few errands find the target's caches cold. */
enum { SLOW_ERRANDS_TO_REST = 8 };

enum { KERNEL_BYTES_A_NANOSECOND = 8, CALIBRATIONS = 4 };

/* The cost of a call varies severalfold with the machine and its kernel, so it is measured. */
static int64_t kernel_time(const Window *window, const Target *target, uint64_t length)
{
    static int64_t call_time;
    for (int calls = call_time ? 0 : CALIBRATIONS; calls; calls--) {
        char byte;
        struct iovec here = {&byte, 1}, there = {target->desk->address, 1};
        int64_t start = clock_now();
        core_access(window->plan.endpoint, target->peer, false, &here, 1, &there, 1);
        int64_t time = clock_now() - start;
        if (!call_time || time < call_time)
            call_time = time;
    }
    return call_time + (int64_t)(length / KERNEL_BYTES_A_NANOSECOND);
}

static void begin_rest(Habit *habit)
{
    habit->rest = habit->last_rest ? 2 * habit->last_rest : REST_MIN;
    if (habit->rest > REST_MAX)
        habit->rest = REST_MAX;
    habit->last_rest = habit->rest;
    habit->slow_errands = 0;
}

/* Returns whether the target ran it. */
static bool try_errand(Window *window, Target *target, const Access *access, int64_t alone)
{
    Habit *habit = &target->habit;
    if (habit->rest > 0) {
        habit->rest -= alone;
        return false;
    }
    int64_t time = errand_run(window, target, access, PATIENCE + alone / 8);
    if (time != ERRAND_MISSED && time <= alone)
        *habit = (Habit){0};
    else if (time == ERRAND_MISSED || ++habit->slow_errands == SLOW_ERRANDS_TO_REST)
        begin_rest(habit);
    return time != ERRAND_MISSED;
}

/* The target will come to end an active epoch, so small orders can pile up for it unanswered. */
static bool can_wait_for_target(const Window *window, const Target *target, const Access *access)
{
    bool origin_waits_anyway = window->epoch == EPOCH_FENCE;
    return (origin_waits_anyway || (window->epoch == EPOCH_STARTED && !access->incoming.length)) &&
           orders_have_room(window, target);
}

Route route_choose(Window *window, Target *target, const Access *access)
{
    if (!target->desk || !core_can_access(window->plan.endpoint, target->peer))
        return ROUTE_MESSAGES;
    Buffer place = access->place;
    bool small = place.length <= ORDER_DATA_MAX;
    if (small ? can_wait_for_target(window, target, access) : target_is_busy(target))
        return ROUTE_MESSAGES;
    /* An update takes the kernel two calls. */
    int64_t alone = kernel_time(window, target, place.length) << (access->kind == ORDER_UPDATE);
    if (small && !place.layout)
        return try_errand(window, target, access, alone) ? ROUTE_DONE : ROUTE_KERNEL;
    return try_errand(window, target, &(Access){.kind = ORDER_CONFIRM}, alone) ? ROUTE_MESSAGES
                                                                               : ROUTE_KERNEL;
}
