/* Epochs: when a rank may access which others, and how their ends make its operations visible.
 *
 * A fence that might open an epoch counts as one until another kind begins, which it may only if no
 * operation was made. State changes before a call waits, so that other threads see the epoch as
 * taken.
 */
#include <stdlib.h>

#include "rma/order.h"

enum { CALLS_A_POLL = 64 };

static NOINLINE void poll_now(Window *window)
{
    core_poll(window->plan.endpoint);
}

void window_poll(Window *window)
{
    if (UNLIKELY(++window->polls % CALLS_A_POLL == 0))
        poll_now(window);
}

/* Pairs with the same fence on other ranks: of two that each put, flush and get, one sees the
 * other's put. */
static inline void order_memory(Window *window)
{
    atomic_thread_fence(memory_order_seq_cst);
    window->stored = false;
}

void window_sync(Window *window)
{
    if (window->serving)
        poll_now(window);
    else
        window_poll(window);
    order_memory(window);
}

static void set_epoch(Window *window, Epoch epoch)
{
    window->epoch = epoch;
    window->open_to_all = epoch == EPOCH_FENCE || epoch == EPOCH_ALL_LOCKED;
}

static RmaResult check_not_accessing(const Window *window)
{
    if (window->epoch > EPOCH_FENCE)
        return RMA_ALREADY_ACCESSING;
    return window->epoch == EPOCH_FENCE && window->accessed ? RMA_UNFENCED : RMA_OK;
}

RmaResult window_check_idle(const Window *window)
{
    RMA_TRY(check_not_accessing(window));
    return window->exposed ? RMA_ALREADY_EXPOSED : RMA_OK;
}

RmaResult window_check_passive(const Window *window)
{
    return window_is_passive(window) ? RMA_OK : RMA_NOT_PASSIVE;
}

static RmaResult begin_epoch(Window *window, Epoch epoch)
{
    RMA_TRY(check_not_accessing(window));
    set_epoch(window, epoch);
    return RMA_OK;
}

RmaResult window_fence(Window *window, bool closes_epoch, bool opens_epoch)
{
    if (window->epoch > EPOCH_FENCE)
        return RMA_ALREADY_ACCESSING;
    if (window->exposed)
        return RMA_ALREADY_EXPOSED;
    window->accessed = false;
    set_epoch(window, opens_epoch ? EPOCH_FENCE : EPOCH_NONE);
    RmaResult result = orders_finish(window, NULL, ORDERS_CONFIRMED);
    order_memory(window);
    if (closes_epoch || opens_epoch)
        coll_barrier(window->plan.team);
    window_poll(window);
    return result;
}

/* A post is signalled even where the program says that it need not be, and counted by the start
 * that it matches, so the two calls need not agree on that. */
RmaResult window_post(Window *window, const int *ranks, int count)
{
    if (window->exposed)
        return RMA_ALREADY_EXPOSED;
    window->exposed = true;
    window->completions_due += count;
    for (int index = 0; index < count; index++) {
        window_target(window, ranks[index])->exposures++;
        order_signal(window, ranks[index], ORDER_POST, 0, NULL);
    }
    core_push(window->plan.endpoint);
    return RMA_OK;
}

COLD static void tell_awaited(const Window *window, const char *thing, int rank)
{
    core_awaits_thing(window->plan.endpoint, thing, window->plan.context);
    core_awaits_peer(window->plan.endpoint, window_peer(window, rank));
}

RmaResult window_start(Window *window, int *ranks, int count, bool unchecked)
{
    RmaResult result = begin_epoch(window, EPOCH_STARTED);
    if (result) {
        free(ranks);
        return result;
    }
    window->started_ranks = ranks;
    window->started_count = count;
    for (int index = 0; index < count; index++) {
        Target *target = window_target(window, ranks[index]);
        target->posts--;
        CORE_WAIT_FOR(window->plan.endpoint, unchecked || target->posts >= 0,
                      tell_awaited(window, "MPI_Win_post", ranks[index]));
        target->open = true;
    }
    return RMA_OK;
}

RmaResult window_complete(Window *window)
{
    if (window->epoch != EPOCH_STARTED)
        return RMA_NOT_STARTED;
    /* Only a reply would tell of an order for memory that is not attached. */
    bool may_be_refused = window->plan.flavour == WINDOW_DYNAMIC;
    RmaResult result =
        orders_finish(window, NULL, may_be_refused ? ORDERS_CONFIRMED : ORDERS_FOLLOWED);
    for (int index = 0; index < window->started_count; index++) {
        int rank = window->started_ranks[index];
        window->targets[rank]->open = false;
        order_signal(window, rank, ORDER_COMPLETE, 0, NULL);
    }
    core_push(window->plan.endpoint);
    free(window->started_ranks);
    set_epoch(window, EPOCH_NONE);
    return result;
}

COLD static void tell_of_origins(const Window *window)
{
    for (int rank = 0; rank < window->plan.members.size; rank++)
        if (window->targets[rank] && window->targets[rank]->exposures > 0)
            tell_awaited(window, "MPI_Win_complete", rank);
}

RmaResult window_wait(Window *window)
{
    if (!window->exposed)
        return RMA_NOT_EXPOSED;
    CORE_WAIT_FOR(window->plan.endpoint, window->completions_due <= 0, tell_of_origins(window));
    window->exposed = false;
    return RMA_OK;
}

RmaResult window_test(Window *window, bool *ended)
{
    if (!window->exposed)
        return RMA_NOT_EXPOSED;
    poll_now(window);
    *ended = window->completions_due <= 0;
    window->exposed = !*ended;
    return RMA_OK;
}

static Hold hold_for(bool exclusive, bool unchecked)
{
    if (unchecked)
        return HOLD_UNCHECKED;
    return exclusive ? HOLD_EXCLUSIVE : HOLD_SHARED;
}

RmaResult window_lock(Window *window, int rank, bool exclusive, bool unchecked)
{
    if (window->epoch != EPOCH_LOCKS)
        RMA_TRY(begin_epoch(window, EPOCH_LOCKS));
    Target *target = window_target(window, rank);
    if (target->hold)
        return RMA_ALREADY_LOCKED;
    target->hold = hold_for(exclusive, unchecked);
    window->lock_count++;
    if (!unchecked)
        lock_acquire(window, rank, exclusive);
    target->open = true;
    return RMA_OK;
}

static void release_locks(Window *window, int first, int end, Hold hold, bool of_neighbours)
{
    for (int rank = first; rank < end; rank++)
        if ((window_desk(window, rank) != NULL) == of_neighbours)
            lock_release(window, rank, hold == HOLD_EXCLUSIVE);
}

/* Ends the hold on a target, or on all if that is NULL. Another host's lock is released by an order
 * that follows the others, and a neighbour's once they are confirmed. */
static RmaResult let_go(Window *window, Target *target, int first, int end, Hold hold)
{
    if (hold != HOLD_UNCHECKED && !window_is_on_one_host(window))
        release_locks(window, first, end, hold, false);
    RmaResult result = orders_finish(window, target, ORDERS_CONFIRMED);
    if (hold == HOLD_UNCHECKED)
        order_memory(window);
    else
        release_locks(window, first, end, hold, true);
    core_push(window->plan.endpoint);
    window_poll(window);
    return result;
}

RmaResult window_unlock(Window *window, int rank)
{
    Target *target = window->targets[rank];
    if (window->epoch != EPOCH_LOCKS || !target || !target->open)
        return RMA_NOT_LOCKED;
    target->open = false;
    RmaResult result = let_go(window, target, rank, rank + 1, target->hold);
    target->hold = HOLD_NONE;
    if (!--window->lock_count)
        set_epoch(window, EPOCH_NONE);
    return result;
}

RmaResult window_lock_all(Window *window, bool unchecked)
{
    RMA_TRY(begin_epoch(window, EPOCH_ALL_LOCKED));
    window->hold_on_all = HOLD_NONE;
    if (!unchecked)
        lock_acquire_all(window);
    window->hold_on_all = hold_for(false, unchecked);
    return RMA_OK;
}

RmaResult window_unlock_all(Window *window)
{
    if (window->epoch != EPOCH_ALL_LOCKED)
        return RMA_NOT_ALL_LOCKED;
    RmaResult result = let_go(window, NULL, 0, window->plan.members.size, window->hold_on_all);
    set_epoch(window, EPOCH_NONE);
    return result;
}

static inline bool may_flush(const Window *window, int rank)
{
    if (LIKELY(window->epoch == EPOCH_ALL_LOCKED))
        return true;
    return window->epoch == EPOCH_LOCKS &&
           (rank == EVERY_RANK || (window->targets[rank] && window->targets[rank]->open));
}

static NOINLINE RmaResult flush_orders(Window *window, int rank, bool at_target)
{
    Target *target = rank == EVERY_RANK ? NULL : window_target(window, rank);
    return orders_finish(window, target, at_target ? ORDERS_CONFIRMED : ORDERS_SENT);
}

RmaResult window_flush(Window *window, int rank, bool at_target)
{
    if (UNLIKELY(!may_flush(window, rank)))
        return RMA_NOT_LOCKED;
    if (at_target && window->stored)
        order_memory(window);
    window_poll(window);
    if (UNLIKELY(!list_is_empty(&window->busy_targets) || window->refused))
        return flush_orders(window, rank, at_target);
    return RMA_OK;
}
