/* A trial is two writes in a row, one each way. A few must agree before the way changes. */
#include "layout/handover.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/uncached.h"
#include "layout/device.h"

enum { WRITES_FOR_TRIAL = 128, VOTES_MAX = 2, BOUNCE_BYTES = 8 << 10 };

/* The reader is slower from memory than from a shared cache, so the writer must gain clearly. */
static const float CLEAR_GAIN = 1.3F;

static void write_uncached(Buffer from, uint64_t offset, char *to, uint64_t length)
{
    alignas(CACHE_LINE) char bounce[BOUNCE_BYTES];
    if (!from.layout) {
        copy_uncached(to, (const char *)from.base + offset, length);
        return;
    }
    for (uint64_t done = 0; done < length; done += BOUNCE_BYTES) {
        uint64_t bytes = smaller(BOUNCE_BYTES, length - done);
        buffer_read(from, offset + done, bounce, bytes);
        copy_uncached(to + done, bounce, bytes);
    }
}

static void vote(Handover *handover, float uncached_cost)
{
    if (handover->cached_cost > CLEAR_GAIN * uncached_cost)
        handover->votes += handover->votes < VOTES_MAX;
    else
        handover->votes -= handover->votes > 1 - VOTES_MAX;
}

NOINLINE void hand_over_long(Handover *handover, Buffer from, uint64_t offset, void *to,
                             uint64_t length)
{
    if (buffer_is_on_device(from)) {
        buffer_read(from, offset, to, length);
        return;
    }
    unsigned turn = handover->turn++ % WRITES_FOR_TRIAL;
    bool is_trial = turn < 2;
    int64_t start = is_trial ? clock_now() : 0;
    if (is_trial ? turn : handover->votes > 0)
        write_uncached(from, offset, to, length);
    else
        buffer_read(from, offset, to, length);
    if (LIKELY(!is_trial))
        return;
    /* It orders nothing: the stores must have left before the clock is read. */
    atomic_thread_fence(memory_order_seq_cst);
    float cost = (float)(clock_now() - start) / (float)length;
    if (!turn) {
        handover->cached_cost = cost;
        return;
    }
    vote(handover, cost);
    /* While the votes are divided, the next trial comes at once. */
    if (handover->votes > 1 - VOTES_MAX && handover->votes < VOTES_MAX)
        handover->turn = 0;
}
