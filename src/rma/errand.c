/* An errand is an order to a neighbour that its origin waits for, and may take back.
 *
 * Errands are numbered, and the origin's desk holds the last number that is settled. Whichever side
 * moves it up to an errand's number does the work. The origin touches it only to take an errand
 * back, so it mostly stays in the target's cache.
 */
#include "base/clock.h"
#include "rma/order.h"

enum { POLLS_A_LOOK_AT_CLOCK = 4 };

bool errand_claim(Desk *origin, uint64_t number)
{
    /* Relaxed: it only picks the side. The data is ordered by the messages. */
    uint64_t settled = atomic_load_explicit(&origin->errands_settled, memory_order_relaxed);
    while (settled < number)
        if (atomic_compare_exchange_weak_explicit(&origin->errands_settled, &settled, number,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    return false;
}

bool errand_take_reply(Window *window, const void *data, uint64_t length)
{
    if (!window->errand || length > window->errand->incoming.length)
        return false;
    if (length)
        buffer_write(window->errand->incoming, 0, data, length);
    window->errand = NULL;
    window->errands_ended++;
    window_wake_self(window);
    return true;
}

int64_t errand_run(Window *window, Target *target, const Access *access, int64_t patience)
{
    Endpoint *endpoint = window->plan.endpoint;
    if (window->errand || core_is_backlogged(endpoint, target->peer))
        return ERRAND_MISSED;
    window->errand = access;
    uint64_t number = window->errands_ended + 1;
    order_stretch(window, target, access, 0, access->place.length, number, true);
    int64_t start = clock_now(), waited = 0;
    for (; waited < patience; waited = clock_now() - start)
        for (int poll = 0; poll < POLLS_A_LOOK_AT_CLOCK; poll++) {
            core_progress(endpoint);
            if (!window->errand)
                return waited;
            cpu_relax();
        }
    if (errand_claim(window->desk, number)) {
        window->errand = NULL;
        window->errands_ended++;
        target->has_missed = true;
        return ERRAND_MISSED;
    }
    CORE_WAIT_UNTIL(endpoint, window->errands_ended >= number);
    return waited;
}
