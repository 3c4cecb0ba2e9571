/* The sending side: queueing frames, writing them, and releasing those that are safe. */
#include <errno.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "link/tcp/rail.h"

enum { KIB = 1024, UNWRITTEN_MAX = 256 * KIB, KEPT_MAX = 8192 * KIB, RECEIPT_EVERY = 64 * KIB };

/* A shorter message stays in the cache, where a copy costs less than pinning its pages. */
enum { SPLICE_FROM = 1024 * KIB };

static const unsigned char padding[8];

void peer_mark_unflushed(TcpPeer *peer)
{
    peer->has_chores = true;
    net_mark_unflushed(&peer->net);
}

/* Keeps the frame that has been put at the end of the rail's queue. */
static void enqueue(Rail *rail, Frame *frame)
{
    uint64_t size = frame_queued_size(frame);
    rail->queue.end += size;
    rail->queued++;
    net_mark_unflushed(&rail->peer->net);
    if (LIKELY(frame_is_packet(frame)))
        rail->last_packet = rail->queued;
    if (UNLIKELY(frame->flags & FRAME_STRIPED))
        rail->striped += frame->length;
    if (UNLIKELY(frame->flags & FRAME_LENT) && !rail->loans_unwritten++)
        rail->loan_at = rail->queue.end;
    if (UNLIKELY(rail->peer->keeps_frames) &&
        ((rail->unasked += size) >= RECEIPT_EVERY || frame->flags & FRAME_STRIPED)) {
        frame->flags |= FRAME_WANTS_RECEIPT;
        rail->unasked = 0;
    }
}

void rail_send_own(Rail *rail, unsigned kind, unsigned flags, PacketHeader header)
{
    Frame *frame = queue_reserve(&rail->queue, 0);
    *frame = (Frame){0, (uint16_t)kind, (uint16_t)flags, header};
    rail->peer->has_chores = true;
    enqueue(rail, frame);
}

void rail_send_receipt(Rail *rail, unsigned flags)
{
    rail->owes_receipt = false;
    rail_send_own(rail, FRAME_RECEIPT, flags, (PacketHeader){rail->received, 0});
}

void packets_move(FrameQueue *from, FrameQueue *to, Rail *rail)
{
    for (uint64_t size; queue_size(from); from->start += size) {
        const Frame *frame = queue_at(from, from->start);
        size = frame_queued_size(frame);
        if (!frame_is_packet(frame))
            continue;
        Frame *copy = memcpy(queue_reserve(to, size - sizeof *frame), frame, size);
        if (rail)
            enqueue(rail, copy);
        else
            to->end += size;
    }
    queue_clear(from);
}

static bool has_room(const TcpPeer *peer)
{
    const Rail *rail = peer->open;
    return LIKELY(rail)
               ? rail_unwritten(rail) < UNWRITTEN_MAX && queue_size(&rail->queue) < KEPT_MAX
               : queue_size(&peer->waiting) < UNWRITTEN_MAX;
}

static FrameQueue *queue_for_packets(TcpPeer *peer)
{
    return LIKELY(peer->open) ? &peer->open->queue : &peer->waiting;
}

void *tcp_reserve(NetPeer *net, uint32_t length)
{
    TcpPeer *peer = tcp_peer(net);
    return has_room(peer) ? queue_reserve(queue_for_packets(peer), length) + 1 : NULL;
}

static void commit(TcpPeer *peer, Frame frame)
{
    FrameQueue *queue = queue_for_packets(peer);
    Frame *place = queue_at(queue, queue->end);
    *place = frame;
    if (LIKELY(peer->open)) {
        enqueue(peer->open, place);
        return;
    }
    queue->end += frame_queued_size(place);
    peer_mark_unflushed(peer);
}

FLATTEN uint64_t tcp_commit(NetPeer *net, unsigned kind, PacketHeader header, uint32_t length)
{
    TcpPeer *peer = tcp_peer(net);
    commit(peer, (Frame){length, (uint16_t)kind, 0, header});
    return LIKELY(peer->open) ? rail_unwritten(peer->open) : queue_size(&peer->waiting);
}

void tcp_load(const NetPeer *net, RailLoad rails[RAILS_MAX])
{
    FOR_EACH_RAIL (rail, tcp_peer(net))
        if (rail->state == RAIL_UP)
            rails[rail_index(rail)] = (RailLoad){
                true, !rail->is_blocked && !rail->loan_at && rail_unwritten(rail) < BATCH_MAX,
                rail->striped};
}

void tcp_stripe(NetPeer *net, int index, unsigned kind, PacketHeader header, Buffer data,
                uint64_t offset, uint32_t length)
{
    Rail *rail = &tcp_peer(net)->rails[index];
    Frame *frame = queue_reserve(&rail->queue, data.layout ? length : 0);
    *frame = (Frame){length, (uint16_t)kind,
                     FRAME_LONG | FRAME_STRIPED | (data.layout ? 0 : FRAME_LENT), header};
    if (data.layout)
        buffer_read(data, offset, frame + 1, length);
    else if (data.length >= SPLICE_FROM)
        frame->flags |= FRAME_SPLICED | FRAME_WANTS_RECEIPT;
    rail->peer->has_chores = true;
    enqueue(rail, frame);
}

/* A connection that has failed is left for the reader to close, as it may still hold frames. */
uint64_t rail_count_sent(Rail *rail, ssize_t result, uint64_t offered)
{
    if (UNLIKELY(result < 0) && errno != EAGAIN)
        rail->error = errno;
    if (UNLIKELY(result < 0) && errno == EFAULT)
        fatal("the buffer of a send is not in readable memory");
    rail->is_blocked = result != (ssize_t)offered;
    if (UNLIKELY(rail->is_blocked) && !rail->awaits_room) {
        rail->awaits_room = true;
        rail_listen_for(rail, EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT);
    }
    peer_watch(rail->peer);
    uint64_t sent = result < 0 ? 0 : (uint64_t)result;
    rail->bytes_sent += sent;
    return sent;
}

static void transmit(Rail *rail, uint64_t stop, int flags)
{
    uint64_t length = stop - rail->written;
    ssize_t result =
        send(rail->socket, queue_at(&rail->queue, rail->written), length, MSG_NOSIGNAL | flags);
    rail->written += rail_count_sent(rail, result, length);
}

/* Writes the queue up to `stop`, then a padded body from `offset`. Returns how much of that went.
 */
static uint64_t transmit_body(Rail *rail, uint64_t stop, const char *body, uint64_t length,
                              uint64_t offset)
{
    uint64_t queued = stop - rail->written, left = frame_padded(length) - offset;
    uint64_t data = length - smaller(offset, length);
    struct iovec parts[] = {{queue_at(&rail->queue, rail->written), queued},
                            {(void *)(body + length - data), data},
                            {(void *)padding, left - data}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    uint64_t sent =
        rail_count_sent(rail, sendmsg(rail->socket, &message, MSG_NOSIGNAL), queued + left);
    rail->written += smaller(sent, queued);
    return sent - smaller(sent, queued);
}

static uint64_t next_loan(const Rail *rail)
{
    for (uint64_t place = rail->loan_at;;) {
        const Frame *frame = queue_at(&rail->queue, place);
        place += frame_queued_size(frame);
        if (frame->flags & FRAME_LENT)
            return place;
    }
}

static void write_loan(Rail *rail)
{
    const Frame *frame = queue_at(&rail->queue, rail->loan_at - sizeof *frame);
    const char *body = link_borrow(&rail->peer->net, frame->header);
    if (frame->flags & FRAME_SPLICED && rail->written < rail->loan_at)
        transmit(rail, rail->loan_at, MSG_MORE);
    if (frame->flags & FRAME_SPLICED && !rail->is_blocked && rail->loan_written < frame->length)
        rail->loan_written +=
            rail_splice(rail, body + rail->loan_written, frame->length - rail->loan_written);
    if (!rail->is_blocked && rail->loan_written < frame_padded(frame->length))
        rail->loan_written +=
            transmit_body(rail, rail->loan_at, body, frame->length, rail->loan_written);
    if (rail->is_blocked)
        return;
    rail->loan_written = 0;
    rail->loan_at = --rail->loans_unwritten ? next_loan(rail) : 0;
}

static bool write_rail(Rail *rail)
{
    bool any = false;
    for (; !rail->is_blocked && (rail->loan_at || rail_unwritten(rail)); any = true) {
        if (rail->loan_at)
            write_loan(rail);
        else
            transmit(rail, rail->queue.end, 0);
    }
    if (LIKELY(!rail->peer->keeps_frames && !rail->striped && !rail_unwritten(rail))) {
        rail->queue.start = rail->queue.end;
        rail->released = rail->queued;
        rail->last_unkept = rail->last_packet;
    }
    return any;
}

void tcp_write(NetPeer *net)
{
    TcpPeer *peer = tcp_peer(net);
    Rail *rail = peer->open;
    if (!rail)
        return;
    write_rail(rail);
    if (!rail->is_blocked && !peer->has_chores)
        list_withdraw(&net->unflushed);
}

/* Only what the kernel does not take at once is copied. */
void tcp_send_long(NetPeer *net, unsigned kind, Buffer body)
{
    TcpPeer *peer = tcp_peer(net);
    char *copy = (char *)(queue_reserve(queue_for_packets(peer), body.length) + 1);
    commit(peer, (Frame){(uint32_t)body.length, (uint16_t)kind, FRAME_LONG, {0, 0}});
    Rail *rail = peer->open;
    uint64_t sent = 0;
    if (rail && !peer->keeps_frames && !body.layout && !rail->is_blocked && !rail->loan_at) {
        sent = transmit_body(rail, rail->queue.end - frame_padded(body.length), body.base,
                             body.length, 0);
        rail->written += sent;
        rail->last_unkept = rail->queued;
    }
    if (sent < body.length)
        buffer_read(body, sent, copy + sent, body.length - sent);
    tcp_write(net);
}

void rail_release(Rail *rail, uint64_t frames)
{
    while (queue_size(&rail->queue)) {
        Frame frame = *(Frame *)queue_at(&rail->queue, rail->queue.start);
        if (frame_is_packet(&frame) && rail->released >= frames)
            break;
        uint64_t end = rail->queue.start + frame_queued_size(&frame);
        bool is_in_use = end > rail->written || end == rail->loan_at ||
                         (frame.flags & FRAME_SPLICED && rail->released >= rail->confirmed);
        if (rail->state == RAIL_UP && is_in_use)
            break;
        rail->queue.start = end;
        if (++rail->released > rail->confirmed && frame_is_packet(&frame))
            rail->last_unkept = larger(rail->last_unkept, rail->released);
        if (frame.flags & FRAME_STRIPED) {
            rail->striped -= frame.length;
            link_return(&rail->peer->net, rail_index(rail), frame.header, frame.length);
        }
    }
}

bool tcp_flush(NetPeer *net)
{
    TcpPeer *peer = tcp_peer(net);
    peer->has_chores = false;
    if (UNLIKELY(peer->net.is_gone) && queue_size(&peer->waiting)) {
        queue_clear(&peer->waiting);
        peer_condemn(peer);
    }
    bool any = false, is_stalled = queue_size(&peer->waiting);
    FOR_EACH_RAIL (rail, peer) {
        is_stalled |= rail->state == RAIL_CLOSED;
        if (rail->state != RAIL_UP)
            continue;
        if (rail->owes_receipt)
            rail_send_receipt(rail, 0);
        any |= write_rail(rail);
        is_stalled |= rail->is_blocked;
        uint64_t released = rail->released;
        rail_release(rail, peer->keeps_frames ? rail->confirmed : UINT64_MAX);
        any |= rail->released != released;
    }
    net->link->stalled += is_stalled - peer->is_stalled;
    peer->is_stalled = is_stalled;
    return any;
}

bool rail_is_held_by_kernel(const Rail *rail)
{
    int held = 0;
    return !ioctl(rail->socket, SIOCOUTQ, &held) && held;
}

/* An exit resets a connection that has unread bytes, and so drops what the kernel still holds. A
 * receipt is the quick proof that it holds nothing, since the peer's kernel delays its own. */
static bool settle_rail(Rail *rail, bool is_leaving)
{
    if (rail->last_settling < rail->last_packet || is_leaving != rail->said_farewell) {
        rail_send_own(rail, is_leaving ? FRAME_FAREWELL : FRAME_RECEIPT, FRAME_WANTS_RECEIPT,
                      (PacketHeader){rail->received, 0});
        rail->last_settling = rail->queued;
        rail->said_farewell = is_leaving;
    }
    return !rail_unwritten(rail) && !rail->loan_at &&
           (rail->confirmed >= rail->last_settling || !rail_is_held_by_kernel(rail));
}

bool tcp_settle(NetLink *net, bool is_leaving)
{
    bool is_settled = !net_has_output(net);
    LIST_FOR_EACH (node, &tcp_link(net)->everyone) {
        TcpPeer *peer = CONTAINER_OF(node, TcpPeer, everyone);
        FOR_EACH_RAIL (rail, peer)
            is_settled &= rail->state != RAIL_UP || settle_rail(rail, is_leaving);
    }
    return is_settled;
}

void tcp_report(const NetPeer *net, RailReport rails[RAILS_MAX])
{
    FOR_EACH_RAIL (rail, tcp_peer(net)) {
        RailReport *report = &rails[rail_index(rail)];
        report->sent = rail->bytes_sent;
        report->received = rail->bytes_received;
        report->has_bytes_in_flight =
            rail->state == RAIL_UP &&
            (rail_unwritten(rail) || rail->loan_at || rail_is_held_by_kernel(rail));
        if (report->sent || report->received)
            snprintf(report->name, sizeof report->name, "%s",
                     interfaces_name_of(rail->own_address));
    }
}
