/* A channel carries a stream of bytes each way over datagrams that may be lost, repeated or
 * reordered. It knows nothing of devices, and its owner tells it the time.
 *
 * Datagrams of data are numbered, and each says which number its sender wants next and how many it
 * will take from there. A report says that too, and which later ones are held. Every sending of
 * data also gets a stamp, and a report echoes the last to arrive: whatever was stamped before that
 * and is still missing is lost. So a timeout only asks for a report, and a peer that is merely slow
 * is never sent anything twice.
 */
#pragma once

#include "link/frame.h"

enum { CHANNEL_WINDOW = 64 }; /* in datagrams, and a bit for each fits a word */

enum { DATAGRAM_IS_REPORT = 1, DATAGRAM_WANTS_REPORT = 2 };

typedef struct {
    uint32_t number, wanted;
    uint16_t stamp;
    uint8_t credit, flags;
} Preamble;

/* The body of a report. Bit n stands for the datagram `wanted` + n. */
typedef struct {
    uint64_t held, echo;
} Report;

typedef struct {
    const unsigned char *bytes;
    uint32_t length;
} Slice;

typedef struct Held {
    struct Held *next;
    uint32_t number, length;
    unsigned char bytes[];
} Held;

typedef struct {
    /* Sending. The queue starts with the datagram `oldest`, and bits count from that. */
    FrameQueue queue;
    uint64_t cut; /* the place up to which it has been sent */
    uint32_t oldest, next;
    uint64_t arrived, lost;
    uint16_t stamp;
    uint8_t credit, window; /* what the peer allows, and what losses do */
    uint8_t unasked;        /* datagrams since one wanted a report */
    uint32_t recovered_at;  /* a loss before this number has already halved the window */
    unsigned timeouts;      /* in a row */
    int64_t deadline;       /* 0 until the next channel_is_overdue */

    /* Receiving. Bits count from `wanted`. */
    uint32_t wanted;
    uint16_t echo;
    bool has_news, owes_report;
    uint64_t held;
    Held *early; /* in order */

    uint32_t ends[CHANNEL_WINDOW]; /* the low bits of a place */
    uint16_t stamps[CHANNEL_WINDOW];
} Channel;

/* Both ends start from the same number. */
void channel_open(Channel *channel, uint32_t first);
void channel_discard(Channel *channel); /* all that it holds, either way */

/* To send, add a multiple of 8 bytes to the queue. */
static inline uint64_t channel_unsent(const Channel *channel)
{
    return channel->queue.end - channel->cut;
}

static inline uint32_t channel_in_flight(const Channel *channel)
{
    return channel->next - channel->oldest;
}

static inline bool channel_may_send(const Channel *channel)
{
    return channel->lost ||
           (channel_unsent(channel) &&
            channel_in_flight(channel) < smaller(channel->credit, channel->window));
}

/* The next datagram, if it may send: a lost one as it was, or at most `most` new bytes. The slice
 * lasts until the queue changes. `credit` is from 1 to CHANNEL_WINDOW. */
Slice channel_send(Channel *channel, uint32_t most, uint8_t credit, Preamble *preamble);
Report channel_report(Channel *channel, bool wants_one, uint8_t credit, Preamble *preamble);

/* Takes any datagram. If it returns true, the body is the next part of the stream, and after that
 * come those that channel_next_early gives, which the caller frees. */
bool channel_receive(Channel *channel, const Preamble *preamble, Slice body);
Held *channel_next_early(Channel *channel);

/* Whether it is time to send a report that wants one. The waits grow while none comes. */
bool channel_is_overdue(Channel *channel, int64_t now);
