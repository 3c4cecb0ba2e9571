/* What the TCP link's files call in each other. */
#pragma once

#include "link/tcp/tcp.h"

enum { INPUT_SIZE = 128 * 1024, BATCH_MAX = 64 * 1024 };

static inline int rail_index(const Rail *rail)
{
    return (int)(rail - rail->peer->rails);
}

static inline bool rail_is_pending(const Rail *rail)
{
    return rail->state > RAIL_UNUSED && rail->state < RAIL_UP;
}

static inline uint64_t rail_unwritten(const Rail *rail)
{
    return rail->queue.end - rail->written;
}

#define FOR_EACH_RAIL(rail, peer)                                                                  \
    for (Rail *rail = (peer)->rails; rail < (peer)->rails + RAILS_MAX; rail++)

/* poll.c */
void rail_listen_for(Rail *rail, int operation, uint32_t events);
void rail_hang_up(Rail *rail, RailState next);
void peer_watch(TcpPeer *peer); /* it gets ticks until all is well */

/* dial.c */
void tcp_dial(NetPeer *net, const NetName *name);
bool dial_answer(TcpLink *link, Door *door);
void dial_advance(Rail *rail);
void dial_tick(TcpPeer *peer);

/* send.c */
void *tcp_reserve(NetPeer *net, uint32_t length);
uint64_t tcp_commit(NetPeer *net, unsigned kind, PacketHeader header, uint32_t length);
void tcp_write(NetPeer *net);
bool tcp_flush(NetPeer *net);
void tcp_send_long(NetPeer *net, unsigned kind, Buffer body);
void tcp_load(const NetPeer *net, RailLoad rails[RAILS_MAX]);
void tcp_stripe(NetPeer *net, int index, unsigned kind, PacketHeader header, Buffer data,
                uint64_t offset, uint32_t length);
bool tcp_settle(NetLink *net, bool is_leaving);
void tcp_report(const NetPeer *net, RailReport rails[RAILS_MAX]);
void rail_send_own(Rail *rail, unsigned kind, unsigned flags, PacketHeader header);
void rail_send_receipt(Rail *rail, unsigned flags);
void rail_release(Rail *rail, uint64_t frames);
void packets_move(FrameQueue *from, FrameQueue *to, Rail *rail); /* that owns `to`, or NULL */
void peer_mark_unflushed(TcpPeer *peer);
bool rail_is_held_by_kernel(const Rail *rail);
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
