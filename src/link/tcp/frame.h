/* What the TCP link puts in frames besides packets. */
#pragma once

#include "link/frame.h"

enum {
    FRAME_LONG = 1,    /* its body is delivered in pieces, as it arrives */
    FRAME_STRIPED = 2, /* it may take any rail */
    FRAME_LENT = 4,    /* its body stays in the sender's buffer, and is not in the queue */
    FRAME_WANTS_RECEIPT = 8,
    FRAME_SPLICED = 16, /* lent, and the kernel may read that buffer until the receipt comes */
};

/* The link's own frames. They belong to their rail, and are never replayed on another. */
enum {
    FRAME_RECEIPT = FRAME_OWN, /* how many frames have been delivered from this rail */
    FRAME_CLOSED,              /* a rail, and how many frames were delivered from it in all */
    FRAME_FAREWELL,            /* unless packets follow, the connection may end */
};

static inline uint64_t frame_queued_size(const Frame *frame)
{
    return sizeof *frame + (frame->flags & FRAME_LENT ? 0 : frame_padded(frame->length));
}
