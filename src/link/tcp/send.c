/* The sending side: queueing frames, writing them, and releasing those that are safe. */
#include <errno.h>
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "link/tcp/rail.h"

enum { KIB = 1024, UNWRITTEN_MAX = 256 * KIB, KEPT_MAX = 8192 * KIB, RECEIPT_EVERY = 64 * KIB };

/* A shorter message stays in the cache, where a copy costs less than pinning its pages. */
enum { SPLICE_FROM = 1024 * KIB };

static const unsigned char padding[8];

static void mark_unflushed(TcpPeer *peer)
{
    if (list_is_empty(&peer->unflushed))
        list_append(&peer->link->unflushed, &peer->unflushed);
}

void peer_mark_unflushed(TcpPeer *peer)
{
    peer->has_chores = true;
    mark_unflushed(peer);
}

/* Keeps the frame that has been put at the end of the rail's queue. */
static void enqueue(Rail *rail, Frame *frame)
{
    uint64_t size = frame_queued_size(frame);
    rail->queue.end += size;
    rail->queued++;
    mark_unflushed(rail->peer);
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

void rail_take_over(Rail *rail, FrameQueue *frames)
{
    for (uint64_t size; queue_size(frames); frames->start += size) {
        const Frame *frame = queue_at(frames, frames->start);
        size = frame_queued_size(frame);
        enqueue(rail, memcpy(queue_reserve(&rail->queue, size - sizeof *frame), frame, size));
    }
    queue_clear(frames);
}

bool tcp_has_room(const TcpPeer *peer)
{
    const Rail *rail = peer->open;
    return LIKELY(rail) ? tcp_unwritten(rail) < UNWRITTEN_MAX && queue_size(&rail->queue) < KEPT_MAX
                        : queue_size(&peer->waiting) < UNWRITTEN_MAX;
}

static FrameQueue *queue_for_packets(TcpPeer *peer)
{
    return LIKELY(peer->open) ? &peer->open->queue : &peer->waiting;
}

void *tcp_reserve(TcpPeer *peer, uint32_t length)
{
    return queue_reserve(queue_for_packets(peer), length) + 1;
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

void tcp_commit(TcpPeer *peer, unsigned kind, PacketHeader header, uint32_t length)
{
    commit(peer, (Frame){length, (uint16_t)kind, 0, header});
}

void tcp_stripe(Rail *rail, unsigned kind, PacketHeader header, Buffer data, uint64_t offset,
                uint32_t length)
{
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
    return result < 0 ? 0 : (uint64_t)result;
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
    const char *body = link_borrow(rail->peer, frame->header);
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
    for (; !rail->is_blocked && (rail->loan_at || tcp_unwritten(rail)); any = true) {
        if (rail->loan_at)
            write_loan(rail);
        else
            transmit(rail, rail->queue.end, 0);
    }
    if (LIKELY(!rail->peer->keeps_frames && !rail->striped && !tcp_unwritten(rail))) {
        rail->queue.start = rail->queue.end;
        rail->released = rail->queued;
        rail->last_unkept = rail->last_packet;
    }
    return any;
}

void tcp_write(TcpPeer *peer)
{
    Rail *rail = peer->open;
    if (!rail)
        return;
    write_rail(rail);
    if (!rail->is_blocked && !peer->has_chores)
        list_withdraw(&peer->unflushed);
}

void tcp_send_long(TcpPeer *peer, unsigned kind, Buffer body)
{
    char *copy = tcp_reserve(peer, (uint32_t)body.length);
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
    tcp_write(peer);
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
            link_return(rail->peer, rail_index(rail), frame.header, frame.length);
        }
    }
}

static bool flush_peer(TcpPeer *peer)
{
    if (UNLIKELY(peer->is_gone) && queue_size(&peer->waiting)) {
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
    peer->link->stalled += is_stalled - peer->is_stalled;
    peer->is_stalled = is_stalled;
    return any;
}

bool tcp_flush(TcpLink *link)
{
    bool any = false;
    while (!list_is_empty(&link->unflushed)) {
        TcpPeer *peer = CONTAINER_OF(link->unflushed.next, TcpPeer, unflushed);
        list_withdraw(&peer->unflushed);
        peer->has_chores = false;
        any |= flush_peer(peer);
    }
    return any;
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
    int held = 0;
    return !tcp_unwritten(rail) && !rail->loan_at &&
           (rail->confirmed >= rail->last_settling || ioctl(rail->socket, SIOCOUTQ, &held) ||
            !held);
}

bool tcp_settle(TcpLink *link, bool is_leaving)
{
    bool is_settled = !tcp_has_output(link);
    LIST_FOR_EACH (node, &link->everyone) {
        TcpPeer *peer = CONTAINER_OF(node, TcpPeer, everyone);
        FOR_EACH_RAIL (rail, peer)
            is_settled &= rail->state != RAIL_UP || settle_rail(rail, is_leaving);
    }
    return is_settled;
}
