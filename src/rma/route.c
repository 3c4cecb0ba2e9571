/* A neighbour that is waiting in the library moves bytes faster than the kernel does, but one that
 * is computing must not hold the origin up. So the origin finds out with an errand, which it takes
 * back if it is not run within microseconds. A small access is itself the errand; for a long one or
 * a burst it is empty, and messages follow. A target that misses errands, or runs them slower than
 * the kernel would, is left alone for a while.
 */
#include "rma/route.h"

#include "base/clock.h"
#include "layout/layout.h"

/* In nanoseconds; a rest is counted in the time that the kernel spends copying. */
enum { PATIENCE_MIN = 2 * MICROSECOND, PATIENCE_MAX = 200 * MICROSECOND };
enum { REST_MIN = 16 * MICROSECOND, REST_MAX = MILLISECOND };

/* The first few errands find the target's caches cold. */
enum { SLOW_ERRANDS_TO_REST = 8 };

/* Pieces shorter than this cost the kernel far more to find than to copy. */
enum { SCATTERED_BELOW = 1024 };

/* So many small operations in a row are errands, and any more follow each other as messages. */
enum { BURST_MIN = 3 };

/* Every so many engagements in a row, the target is asked again. */
enum { RENEWALS_AN_ERRAND = 16 };

enum { KERNEL_BYTES_A_NANOSECOND = 8, CALIBRATIONS = 4 };

/* Each piece costs about as much as a call. That varies severalfold between machines, so it is
 * measured. */
static int64_t kernel_time(const Window *window, const Target *target, uint64_t length,
                           uint64_t pieces)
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
    return call_time * (int64_t)(pieces < INT32_MAX ? pieces : INT32_MAX) +
           (int64_t)(length / KERNEL_BYTES_A_NANOSECOND);
}

static void begin_rest(Habit *habit, uint64_t missed)
{
    habit->missed = missed;
    habit->rest = habit->last_rest ? 2 * habit->last_rest : REST_MIN;
    if (habit->rest > REST_MAX)
        habit->rest = REST_MAX;
    habit->last_rest = habit->rest;
    habit->slow_errands = 0;
}

/* Returns whether the target ran it. `alone` is what the kernel would take instead. */
static bool try_errand(Window *window, Target *target, const Access *access, int64_t alone)
{
    Habit *habit = &target->habit;
    /* A target that was only asleep has been woken by the errand it missed, and gets one more. */
    bool resting = habit->rest > 0;
    if (resting && !(habit->missed && errand_was_found_late(window, habit->missed))) {
        habit->rest -= alone;
        return false;
    }
    int64_t patience = PATIENCE_MIN + alone / 8;
    int64_t time =
        errand_run(window, target, access, patience < PATIENCE_MAX ? patience : PATIENCE_MAX);
    if (time == ERRAND_MISSED) {
        begin_rest(habit, resting ? 0 : window->errands_ended);
        return false;
    }
    habit->rest = 0;
    if (time <= alone)
        *habit = (Habit){};
    else if (++habit->slow_errands == SLOW_ERRANDS_TO_REST)
        begin_rest(habit, 0);
    return true;
}

/* At most: pieces that touch are counted apart. */
static uint64_t count_pieces(Buffer place)
{
    return place.layout ? ((place.length - 1) / place.layout->size + 1) * place.layout->runs : 1;
}

/* The target will come to end an active epoch, and the origin need not wait for it before then. */
static bool target_is_due(const Window *window, const Access *access)
{
    return window->epoch == EPOCH_FENCE ||
           (window->epoch == EPOCH_STARTED && !access->incoming.length);
}

/* Whether many operations have gone by since the last flush, so that more are likely. */
static bool is_in_burst(const Window *window, Target *target)
{
    target->burst = target->burst_began == window->polls ? target->burst + 1 : 0;
    target->burst_began = window->polls;
    return target->burst >= BURST_MIN;
}

/* An answer of a moment ago says as much as an errand would, except that it may be the helper's. */
static bool stays_engaged(Engagement *engagement)
{
    if (!engagement->is_open)
        engagement->is_open = clock_now() - engagement->closed_at < PATIENCE_MIN &&
                              ++engagement->renewals % RENEWALS_AN_ERRAND;
    return engagement->is_open;
}

/* Notes a long access, and tells whether the target has begun any since the last to it. */
static bool has_copying_of_its_own(const Window *window, Target *target)
{
    atomic_fetch_add_explicit(&window->desk->long_accesses, 1, memory_order_relaxed);
    unsigned seen = target->long_accesses_seen;
    target->long_accesses_seen =
        atomic_load_explicit(&target->desk->long_accesses, memory_order_relaxed);
    return target->long_accesses_seen != seen;
}

void route_prepare_messages(Window *window, Target *target)
{
    if (!target->was_summoned && window_is_passive(window))
        orders_summon(window, target);
}

Route route_choose(Window *window, Target *target, const Access *access)
{
    static const Access empty = {.kind = ORDER_CONFIRM};
    if (!target->desk)
        return ROUTE_MESSAGES;
    if (target->is_closed || desk_is_on_device(target->desk) ||
        !core_can_access(window->plan.endpoint, target->peer)) {
        route_prepare_messages(window, target);
        return ROUTE_MESSAGES;
    }
    uint64_t length = access->place.length, pieces = count_pieces(access->place);
    bool small = length <= ORDER_DATA_MAX;
    bool scattered = pieces > 1 && length / pieces < SCATTERED_BELOW;
    bool due = target_is_due(window, access);
    if (due && (scattered || (small && orders_have_room(window, target))))
        return ROUTE_MESSAGES;
    /* Long messages beat the kernel only by using a target that would otherwise be idle. */
    if (length >= BULK_MIN && !scattered && access->kind != ORDER_UPDATE &&
        !buffer_is_on_device(access->outgoing) && !buffer_is_on_device(access->incoming) &&
        has_copying_of_its_own(window, target))
        return ROUTE_KERNEL;
    bool pipelined = !small || (!due && is_in_burst(window, target));
    if (pipelined && stays_engaged(&target->engagement))
        return ROUTE_MESSAGES;
    /* An update takes the kernel two passes. */
    int64_t alone = kernel_time(window, target, length, pieces) << (access->kind == ORDER_UPDATE);
    if (!try_errand(window, target, pipelined ? &empty : access, alone))
        return ROUTE_KERNEL;
    target->engagement.is_open |= pipelined;
    return pipelined ? ROUTE_MESSAGES : ROUTE_DONE;
}
