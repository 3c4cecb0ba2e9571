/* A request draws a turn: the counts of all requests before it. A reader goes once the writers
 * among those have ended, and a writer once they all have. Neighbours work the lock themselves; for
 * other ranks the owner does, and answers when their turn has come.
 *
 * Every atomic here is sequentially consistent. A waiter counts itself and then looks for its turn;
 * a holder ends its turn and then looks for waiters; so one of the two sees the other.
 */
#include "rma/lock.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "rma/order.h"

typedef struct {
    List link;
    Turn turn;
    bool exclusive;
    int peer;
    uint64_t ticket;
} Proxy;

static Turn draw_turn(FairLock *lock, bool exclusive)
{
    Turn turn = atomic_load_explicit(&lock->requested, memory_order_seq_cst), next;
    do
        next = (Turn){turn.shared + !exclusive, turn.exclusive + exclusive};
    while (!atomic_compare_exchange_weak_explicit(&lock->requested, &turn, next,
                                                  memory_order_seq_cst, memory_order_seq_cst));
    return turn;
}

static bool turn_has_come(FairLock *lock, Turn turn, bool exclusive)
{
    return atomic_load_explicit(&lock->exclusive_ended, memory_order_seq_cst) == turn.exclusive &&
           (!exclusive ||
            atomic_load_explicit(&lock->shared_ended, memory_order_seq_cst) == turn.shared);
}

static bool share_if_free(FairLock *lock)
{
    Turn turn = atomic_load_explicit(&lock->requested, memory_order_seq_cst);
    while (turn_has_come(lock, turn, false))
        if (atomic_compare_exchange_weak_explicit(&lock->requested, &turn,
                                                  ((Turn){turn.shared + 1, turn.exclusive}),
                                                  memory_order_seq_cst, memory_order_seq_cst))
            return true;
    return false;
}

static uint64_t token_of(const Window *window, int rank)
{
    return hash_scramble(window->plan.context) + (uint64_t)rank;
}

COLD static void tell_awaited(const Window *window, int rank)
{
    core_awaits_thing(window->plan.endpoint, "a lock", window->plan.context);
    core_awaits_token(window->plan.endpoint, token_of(window, rank));
}

void window_list_locks(const Window *window, void (*visit)(uint64_t token))
{
    for (int rank = 0; window_is_passive(window) && rank < window->plan.members.size; rank++) {
        const Target *target = window->targets[rank];
        Hold hold = target && target->open ? target->hold : HOLD_NONE;
        if ((window->epoch == EPOCH_ALL_LOCKED ? window->hold_on_all : hold) > HOLD_UNCHECKED)
            visit(token_of(window, rank));
    }
}

void lock_acquire(Window *window, int rank, bool exclusive)
{
    Desk *desk = window_desk(window, rank);
    if (!desk) {
        Answer answer;
        order_signal(window, rank, ORDER_LOCK, exclusive ? LOCK_EXCLUSIVE : LOCK_SHARED, &answer);
        CORE_WAIT_FOR(window->plan.endpoint, answer != SIGNAL_PENDING, tell_awaited(window, rank));
        return;
    }
    FairLock *lock = &desk->lock;
    Turn turn = draw_turn(lock, exclusive);
    if (turn_has_come(lock, turn, exclusive))
        return;
    atomic_fetch_add_explicit(&lock->waiters, 1, memory_order_seq_cst);
    CORE_WAIT_FOR(window->plan.endpoint, turn_has_come(lock, turn, exclusive),
                  tell_awaited(window, rank));
    atomic_fetch_sub_explicit(&lock->waiters, 1, memory_order_seq_cst);
}

/* Asks all ranks at once for locks that are free, and keeps those below the first that is not.
 * Returns how many it kept. */
static int take_free_locks(Window *window)
{
    int size = window->plan.members.size, kept = 0;
    Answer *answers = allocate_zeroed(size, sizeof *answers);
    for (int rank = 0; rank < size; rank++) {
        Desk *desk = window_desk(window, rank);
        if (!desk)
            order_signal(window, rank, ORDER_LOCK, LOCK_SHARED_IF_FREE, &answers[rank]);
        else
            answers[rank] = share_if_free(&desk->lock) ? SIGNAL_GRANTED : SIGNAL_DECLINED;
    }
    for (int rank = 0; rank < size; rank++) {
        order_await_answer(window, &answers[rank]);
        if (answers[rank] == SIGNAL_DECLINED)
            continue;
        if (kept == rank)
            kept++;
        else
            lock_release(window, rank, false);
    }
    free(answers);
    return kept;
}

/* It waits in the order of ranks, so that two such calls cannot each wait behind a writer that
 * waits for the other. */
void lock_acquire_all(Window *window)
{
    int rank = window_is_on_one_host(window) ? 0 : take_free_locks(window);
    for (; rank < window->plan.members.size; rank++)
        lock_acquire(window, rank, false);
}

void lock_release(Window *window, int rank, bool exclusive)
{
    Desk *desk = window_desk(window, rank);
    if (!desk) {
        orders_unlock(window, rank, exclusive);
        return;
    }
    FairLock *lock = &desk->lock;
    atomic_fetch_add_explicit(exclusive ? &lock->exclusive_ended : &lock->shared_ended, 1,
                              memory_order_seq_cst);
    if (atomic_load_explicit(&lock->waiters, memory_order_seq_cst))
        for (int seat = 0; seat < window->neighbour_count; seat++)
            core_wake(window->plan.endpoint, window_peer(window, window->neighbours[seat]));
    if (desk == window->desk)
        lock_grant_proxies(window);
    else if (atomic_load_explicit(&lock->proxies, memory_order_seq_cst))
        order_signal(window, rank, ORDER_LOCK_MOVED, 0, NULL);
}

void lock_acquire_for(Window *window, int peer, uint64_t ticket, LockRequest request)
{
    FairLock *lock = &window->desk->lock;
    if (request == LOCK_SHARED_IF_FREE) {
        serve_answer(window, peer, ticket, share_if_free(lock));
        return;
    }
    bool exclusive = request == LOCK_EXCLUSIVE;
    Proxy *proxy = allocate(sizeof *proxy);
    *proxy = (Proxy){
        .turn = draw_turn(lock, exclusive), .exclusive = exclusive, .peer = peer, .ticket = ticket};
    list_append(&window->proxies, &proxy->link);
    atomic_fetch_add_explicit(&lock->proxies, 1, memory_order_seq_cst);
    lock_grant_proxies(window);
}

void lock_grant_proxies(Window *window)
{
    LIST_FOR_EACH (link, &window->proxies) {
        Proxy *proxy = CONTAINER_OF(link, Proxy, link);
        if (!turn_has_come(&window->desk->lock, proxy->turn, proxy->exclusive))
            return;
        atomic_fetch_sub_explicit(&window->desk->lock.proxies, 1, memory_order_seq_cst);
        serve_answer(window, proxy->peer, proxy->ticket, true);
        list_remove(link);
        free(proxy);
    }
}
