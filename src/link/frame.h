/* Frames, which carry packets in a stream of bytes, and the queue that holds them until they are
 * safe.
 *
 * A frame's body follows it, padded to 8 bytes. A place in a queue counts all bytes ever queued.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "link/net.h"

/* Kinds from here on are the link's own. */
enum { FRAME_OWN = 0xff00 };

typedef struct {
    uint32_t length;
    uint16_t kind, flags;
    PacketHeader header;
} Frame;

static inline uint64_t frame_padded(uint64_t length)
{
    return ROUND_UP(length, 8);
}

static inline bool frame_is_packet(const Frame *frame)
{
    return frame->kind < FRAME_OWN;
}

/* With its padded body. */
static inline uint64_t frame_size(uint64_t length)
{
    return sizeof(Frame) + frame_padded(length);
}

static inline void frame_require_sense(NetPeer *from, bool is_sensible)
{
    if (UNLIKELY(!is_sensible))
        link_lost(from, "it sent a frame that makes no sense");
}

typedef struct {
    unsigned char *memory;
    uint64_t base, capacity; /* the place of memory[0], and the bytes from there */
    uint64_t start, end;
} FrameQueue;

static inline void *queue_at(const FrameQueue *queue, uint64_t place)
{
    return queue->memory + (place - queue->base);
}

static inline uint64_t queue_size(const FrameQueue *queue)
{
    return queue->end - queue->start;
}

/* Room at the end for a frame with a body of `length`. Add its size to `end` to keep it. */
static inline Frame *queue_reserve(FrameQueue *queue, uint64_t length)
{
    uint64_t size = frame_size(length), held = queue_size(queue);
    if (!held)
        queue->base = queue->start;
    if (UNLIKELY(queue->end + size > queue->base + queue->capacity)) {
        if (held)
            memmove(queue->memory, queue_at(queue, queue->start), held);
        queue->base = queue->start;
        queue->capacity = larger(queue->capacity, 2 * (held + size));
        queue->memory = reallocate(queue->memory, queue->capacity, 1);
    }
    memset(queue_at(queue, queue->end + size - 8), 0, 8);
    return queue_at(queue, queue->end);
}

static inline void queue_clear(FrameQueue *queue)
{
    free(queue->memory);
    *queue = (FrameQueue){.base = queue->end, .start = queue->end, .end = queue->end};
}
