/* Which rails of a peer work, which of them takes the packets, and what follows when one fails.
 *
 * A rail is dead when the peer's kernel stops answering. That kernel answers for a process that is
 * stopped or computing, so such a peer is never taken for a dead rail.
 */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "link/tcp/rail.h"

enum {
    SUSPECT_AFTER = TICKS_FOR_SECOND,
    DEAD_AFTER = 3 * TICKS_FOR_SECOND,
    LAST_DEAD_AFTER = 18 * TICKS_FOR_SECOND,
};

enum { SHORT_PATH = 2 * MILLISECOND };

void peer_condemn(TcpPeer *peer)
{
    peer->doom = peer->doom ?: LOSS_GRACE;
    peer_watch(peer);
}

static void declare_gone(TcpPeer *peer)
{
    peer->net.is_gone = true;
    peer->patience = 0;
    if (!peer->has_connected || (!peer->said_farewell && link_needs(&peer->net)))
        peer_condemn(peer);
    FOR_EACH_RAIL (rail, peer) {
        rail_hang_up(rail, RAIL_GONE);
        if (peer->said_farewell)
            rail_release(rail, UINT64_MAX);
        queue_clear(&rail->queue);
    }
}

/* Packets move to another rail only when none is under way on the last. */
static void route(TcpPeer *peer, Rail *best)
{
    Rail *last = peer->ordered;
    if (!best || (last && last != best && last->confirmed < last->last_packet)) {
        if (peer->open && peer->open->state == RAIL_UP)
            rail_send_receipt(peer->open, FRAME_WANTS_RECEIPT);
        peer->open = NULL;
        return;
    }
    peer->open = peer->ordered = best;
    packets_move(&peer->waiting, &best->queue, best);
}

void peer_review(TcpPeer *peer)
{
    Rail *best = NULL;
    int pending = peer->role == ROLE_CALLED && peer->patience;
    peer->rails_up = 0;
    FOR_EACH_RAIL (rail, peer) {
        pending += rail_is_pending(rail);
        if (rail->state == RAIL_UP && !peer->rails_up++)
            best = rail;
    }
    peer->keeps_frames = peer->rails_up + pending > 1;
    route(peer, best);
    if (!best && !peer->net.is_gone && (!pending || peer->said_farewell))
        declare_gone(peer);
    peer_mark_unflushed(peer);
}

/* Any rail may be the next to fail, so all of them carry the news, and carry it again. */
static void announce_closed(TcpPeer *peer)
{
    FOR_EACH_RAIL (closed, peer)
        FOR_EACH_RAIL (rail, peer)
            if (closed->state >= RAIL_CLOSED && rail->state == RAIL_UP)
                rail_send_own(rail, FRAME_CLOSED, 0,
                              (PacketHeader){(uint64_t)rail_index(closed), closed->received});
    peer_review(peer);
    peer_watch(peer);
}

static struct tcp_info info_of(const Rail *rail)
{
    struct tcp_info info = {};
    getsockopt(rail->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

/* BBR paces every burst with timers, which on a short path halves the bandwidth. */
static void tune(const Rail *rail)
{
    char control[16] = "";
    getsockopt(rail->socket, IPPROTO_TCP, TCP_CONGESTION, control, &(socklen_t){sizeof control});
    if (!strncmp(control, "bbr", 3) && info_of(rail).tcpi_rtt < SHORT_PATH / MICROSECOND)
        setsockopt(rail->socket, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
}

void rail_come_up(Rail *rail)
{
    tune(rail);
    rail->state = RAIL_UP;
    rail->error = rail->ticks = 0;
    rail->peer->has_connected = true;
    rail->own_address = interfaces_address_of(rail->socket);
    rail->peer->seen_at = interfaces_partner_of(rail->socket);
    /* What a rail sent while it was the only one has asked for none. */
    if (rail->peer->open && !rail->peer->keeps_frames)
        rail_send_receipt(rail->peer->open, FRAME_WANTS_RECEIPT);
    announce_closed(rail->peer);
}

void rail_give_up(Rail *rail)
{
    rail->error = rail->error ?: ETIMEDOUT;
    rail_hang_up(rail, RAIL_GONE);
    announce_closed(rail->peer);
}

void rail_fail(Rail *rail, int error)
{
    rail->error = error;
    rail_hang_up(rail, RAIL_CLOSED);
    announce_closed(rail->peer);
}

void rail_closed_by_peer(Rail *rail, uint64_t frames)
{
    TcpPeer *peer = rail->peer;
    if (rail->state < RAIL_CLOSED)
        rail_fail(rail, ECONNRESET);
    if (rail->state == RAIL_GONE)
        return;
    if (frames < rail->last_unkept)
        link_lost(&peer->net, "a connection failed before a second one was made");
    rail_release(rail, frames);
    FrameQueue replay = {};
    packets_move(&rail->queue, &replay, NULL);
    packets_move(&peer->waiting, &replay, NULL);
    peer->waiting = replay;
    rail->state = RAIL_GONE;
    rail->confirmed = rail->last_packet;
    peer_review(peer);
}

bool rail_is_silent(const Rail *rail)
{
    struct tcp_info info = info_of(rail);
    return (info.tcpi_retransmits || info.tcpi_probes > 1) &&
           info.tcpi_last_ack_recv > TICK / MILLISECOND;
}

/* A rail that seems dead has the others tried, so that an outage of them all costs none. */
static void judge(Rail *rail)
{
    rail->ticks = rail_is_silent(rail) ? rail->ticks + 1 : 0;
    bool has_spare = false;
    FOR_EACH_RAIL (other, rail->peer) {
        if (other == rail || other->state != RAIL_UP || other->ticks)
            continue;
        has_spare = true;
        if (rail->ticks == SUSPECT_AFTER)
            rail_send_receipt(other, 0);
    }
    if (rail->ticks >= (has_spare ? DEAD_AFTER : LAST_DEAD_AFTER))
        rail_fail(rail, ETIMEDOUT);
}

[[noreturn]] static void report_loss(TcpPeer *peer)
{
    const Whereabouts *whereabouts = &peer->name.whereabouts;
    char text[1024];
    int length = snprintf(text, sizeof text, "%s",
                          peer->said_farewell   ? "it has left"
                          : peer->has_connected ? "every connection to it has failed"
                                                : "nothing answers");
    int error = 0;
    FOR_EACH_RAIL (rail, peer)
        error = rail->error ?: error;
    if (peer->has_connected && !peer->said_farewell)
        length += snprintf(text + length, sizeof text - length, " (%s: %s)",
                           ip_text(peer->seen_at).text, strerror(error));
    for (int index = 0; !peer->has_connected && index < whereabouts->count; index++) {
        error = peer->rails[whereabouts->interface[index] % RAILS_MAX].error;
        length += snprintf(
            text + length, sizeof text - length, "%s %s port %d (%.40s)", index ? " or" : " at",
            ip_text(whereabouts->addresses[index]).text, whereabouts->port,
            interfaces_may_reach(whereabouts, index) ? strerror(error)
                                                     : "an address of this host too");
    }
    if (!peer->has_connected)
        snprintf(text + length, sizeof text - length, "; see DUNLIN_RAILS and DUNLIN_PORTS");
    link_lost(&peer->net, text);
}

/* Returns whether the rail needs further ticks. */
static bool rail_tick(Rail *rail)
{
    bool held = rail_is_held_by_kernel(rail);
    if (held)
        judge(rail);
    else
        rail->ticks = 0;
    if (rail->state != RAIL_UP)
        return true;
    /* Only a sender can find a rail dead, and one that has long faced a full window seldom tries.
     */
    if (rail_is_in_mid_frame(rail) && !held)
        rail_send_receipt(rail, 0);
    if (rail->unasked && rail->released < rail->last_packet) {
        rail_send_receipt(rail, FRAME_WANTS_RECEIPT);
        rail->unasked = 0;
    }
    if (!queue_size(&rail->queue))
        queue_clear(&rail->queue);
    return held || queue_size(&rail->queue);
}

bool peer_tick(TcpPeer *peer)
{
    if (peer->doom && !--peer->doom)
        report_loss(peer);
    dial_tick(peer);
    bool is_unsettled = false;
    FOR_EACH_RAIL (rail, peer)
        is_unsettled |= rail->state == RAIL_UP ? rail_tick(rail) : rail_is_pending(rail);
    peer_review(peer);
    return is_unsettled || peer->doom || peer->patience;
}
