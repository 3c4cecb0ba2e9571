/* Writing bytes that another core is about to read.
 *
 * Where the two share a cache, plain stores are fastest. Where they do not, each line must first be
 * taken from the reader and then fetched back, and going through memory is nearly twice as fast.
 * A guest cannot learn which holds, and it changes, so the writer times both ways now and then.
 */
#pragma once

#include "layout/buffer.h"

/* For one reader, or one set of them. It starts zeroed. */
typedef struct {
    uint8_t turn;
    int8_t votes;      /* for going past the cache */
    float cached_cost; /* in the latest trial, for each byte */
} Handover;

enum { HANDOVER_LONG = 2 << 10 };

void hand_over_long(Handover *handover, Buffer from, uint64_t offset, void *to, uint64_t length);

/* As buffer_read. A later release store orders the bytes, whichever way they went. */
static inline void hand_over(Handover *handover, Buffer from, uint64_t offset, void *to,
                             uint64_t length)
{
    if (LIKELY(length < HANDOVER_LONG))
        buffer_read(from, offset, to, length);
    else
        hand_over_long(handover, from, offset, to, length);
}
