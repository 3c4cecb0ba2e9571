/* A target that is waiting in the library serves orders faster than the kernel copies, if the two
 * cores are close. One that computes would have to be interrupted, so the origin then works alone.
 * How close the cores are shows only in how long replies take, so some flushes are timed, and
 * messages are avoided for a while when they keep losing.
 */
#include "rma/route.h"

#include "base/clock.h"

enum { TIMED_EVERY = 64, LOSSES_TO_AVOID = 3, OPERATIONS_TO_AVOID = 4096 };

/* A rough cost of the kernel's copies. */
enum { NANOSECONDS_A_CALL = 400, BYTES_A_NANOSECOND = 8 };

bool route_is_by_message(Window *window, Target *target, const Access *access)
{
    Endpoint *endpoint = window->plan.endpoint;
    if (!target->desk || !core_can_access(endpoint, target->peer))
        return true;
    /* The target will come to end an active epoch. Only a reply would make the origin wait. */
    if (window->epoch == EPOCH_FENCE || (window->epoch == EPOCH_STARTED && !access->incoming.length))
        return true;
    Record *record = &window->record;
    if (record->avoidance && access->place.length < BULK_MIN) {
        record->avoidance--;
        return false;
    }
    if (!core_is_attending(endpoint, target->peer))
        return false;
    record->saved += NANOSECONDS_A_CALL + (int64_t)(access->place.length / BYTES_A_NANOSECOND);
    return true;
}

RmaResult route_confirm(Window *window, Target *target)
{
    Record *record = &window->record;
    int64_t saved = record->saved;
    record->saved = 0;
    if (!saved || (!record->losses && record->flushes++ % TIMED_EVERY))
        return orders_finish(window, target, ORDERS_CONFIRMED);
    int64_t start = clock_now();
    RmaResult result = orders_finish(window, target, ORDERS_CONFIRMED);
    record->losses = clock_now() - start > saved ? record->losses + 1 : 0;
    if (record->losses >= LOSSES_TO_AVOID)
        record->avoidance = OPERATIONS_TO_AVOID;
    return result;
}
