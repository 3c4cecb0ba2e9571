/* What the TCP link's files call in each other. */
#pragma once

#include "base/clock.h"
#include "link/tcp/tcp.h"

/* Time is counted in ticks that this process saw, so being stopped makes nothing time out. */
enum { TICK = 200 * MILLISECOND, TICKS_FOR_SECOND = SECOND / TICK };

enum { INPUT_SIZE = 128 * 1024 };

static inline int rail_index(const Rail *rail)
{
    return (int)(rail - rail->peer->rails);
}

static inline bool rail_is_pending(const Rail *rail)
{
    return rail->state > RAIL_UNUSED && rail->state < RAIL_UP;
}

#define FOR_EACH_RAIL(rail, peer)                                                                  \
    for (Rail *rail = (peer)->rails; rail < (peer)->rails + RAILS_MAX; rail++)

/* poll.c */
void rail_listen_for(Rail *rail, int operation, uint32_t events);
void rail_hang_up(Rail *rail, RailState next);
void peer_watch(TcpPeer *peer); /* it gets ticks until all is well */

/* dial.c */
extern const int hello_length;
bool door_answer(TcpLink *link, Door *door);
void dial_advance(Rail *rail);
void dial_tick(TcpPeer *peer);

/* send.c */
void rail_send_own(Rail *rail, unsigned kind, unsigned flags, PacketHeader header);
void rail_send_receipt(Rail *rail, unsigned flags);
void rail_release(Rail *rail, uint64_t frames);
void rail_take_over(Rail *rail, FrameQueue *frames);
void peer_mark_unflushed(TcpPeer *peer);
uint64_t rail_count_sent(Rail *rail, ssize_t result, uint64_t offered);

/* splice.c. What rail_splice leaves may be copied, unless the rail is then blocked. */
uint64_t rail_splice(Rail *rail, const char *bytes, uint64_t length);
void pipe_close(Pipe *pipe);

/* receive.c */
bool rail_read(Rail *rail);
bool rail_is_in_mid_frame(const Rail *rail);

/* failover.c */
void rail_come_up(Rail *rail);
bool rail_is_silent(const Rail *rail);
void rail_give_up(Rail *rail); /* one that never came up */
void rail_fail(Rail *rail, int error);
void rail_closed_by_peer(Rail *rail, uint64_t frames);
void peer_review(TcpPeer *peer);
void peer_condemn(TcpPeer *peer);
bool peer_tick(TcpPeer *peer); /* returns whether it needs more */

/* sentry.c */
void sentry_stop(Sentry *sentry);
