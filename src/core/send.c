/* Sending. A packet goes straight into the link if there is room and nothing is queued before it.
 * Otherwise it joins the peer's backlog: a send as it is, and any other packet as a copy.
 */
#include <stddef.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "core/network.h"
#include "core/transfer.h"

/* A packet in a backlog that no caller owns. */
typedef struct {
    Operation operation;
    unsigned char payload[];
} CopiedPacket;

static void count_envelope(Peer *peer, uint64_t length)
{
    peer->envelopes_sent++;
    peer->bytes_sent += length;
}

static void commit_eager(Peer *peer, Reservation room, Tag tag, Buffer buffer)
{
    count_envelope(peer, buffer.length);
    peer_fill(peer, buffer, 0, room.payload, buffer.length);
    peer_commit(peer, room, PACKET_EAGER, header_of(tag), (uint32_t)buffer.length);
}

static bool may_be_eager(const Peer *peer, Buffer buffer)
{
    return buffer.length <= EAGER_MAX && (LIKELY(!peer_is_throttling(peer)) || !buffer.length);
}

static bool send_eager(Peer *peer, Tag tag, Buffer buffer)
{
    Reservation room;
    if (!peer_reserve(peer, (uint32_t)buffer.length, &room))
        return false;
    commit_eager(peer, room, tag, buffer);
    return true;
}

NOINLINE static bool try_counted(Peer *peer, Tag tag, void *base, Layout *layout, uint64_t length,
                                 Endpoint *endpoint)
{
    Buffer buffer = {base, layout, length};
    bool is_sent = may_be_eager(peer, buffer) && list_is_empty(&peer->backlog) &&
                   send_eager(peer, tag, buffer);
    if (is_sent)
        usage_note_size(endpoint, length);
    return is_sent;
}

NOINLINE FLATTEN static bool try_eager(Peer *peer, Tag tag, void *base, Layout *layout,
                                       uint64_t length, Endpoint *endpoint)
{
    if (UNLIKELY(length > endpoint->uncounted_max))
        return try_counted(peer, tag, base, layout, length, endpoint);
    ASSUME(length <= EAGER_MAX);
    Buffer buffer = {base, layout, length};
    return list_is_empty(&peer->backlog) && may_be_eager(peer, buffer) &&
           send_eager(peer, tag, buffer);
}

bool core_try_send(Endpoint *endpoint, int index, Tag tag, Buffer buffer)
{
    /* Only the commonest case is compiled into the caller: a word or less, to a peer with a ring.
     */
    Peer *peer = endpoint->peers[index];
    Reservation room;
    if (LIKELY(peer) && LIKELY(peer->link.out.memory) && LIKELY(!buffer.layout) &&
        LIKELY(buffer.length <= HALF_SLOT_PAYLOAD) && LIKELY(list_is_empty(&peer->backlog)) &&
        LIKELY(!peer_is_throttling(peer)) &&
        LIKELY(shm_reserve_in_ring(&peer->link, (uint32_t)buffer.length, &room))) {
        ASSUME(room.slot);
        commit_eager(peer, room, tag, buffer);
        return true;
    }
    if (UNLIKELY(!peer || !peer->throttling))
        peer = peer_connect_slowly(endpoint, index);
    return try_eager(peer, tag, buffer.base, buffer.layout, buffer.length, endpoint);
}

static bool send_train_in_ring(Peer *peer, Tag tag, Buffer buffer)
{
    uint32_t packets = (uint32_t)(buffer.length / EAGER_MAX + 1);
    if (!shm_ring_has_room(&peer->link, packets, PREFIX_PADDED + (uint32_t)buffer.length))
        return false;
    for (uint64_t offset = 0; offset < buffer.length; offset += EAGER_MAX) {
        uint32_t prefix = offset ? 0 : PREFIX_PADDED;
        uint32_t length = (uint32_t)smaller(buffer.length - offset, EAGER_MAX);
        Reservation room;
        if (!shm_reserve_in_ring(&peer->link, prefix + length, &room))
            unreachable();
        if (prefix)
            *(uint64_t *)room.payload = buffer.length;
        peer_fill(peer, buffer, offset, (char *)room.payload + prefix, length);
        shm_commit(&peer->link, room, prefix ? PACKET_TRAIN : PACKET_CARRIAGE, header_of(tag),
                   prefix + length);
    }
    return true;
}

static bool send_train(Peer *peer, Tag tag, Buffer buffer)
{
    if (!(peer->remote ? remote_send_train(peer->remote, tag, buffer)
                       : send_train_in_ring(peer, tag, buffer)))
        return false;
    count_envelope(peer, buffer.length);
    return true;
}

static bool emit_copy(Peer *peer, const Operation *copy)
{
    Reservation room;
    uint32_t length = (uint32_t)copy->buffer.length;
    if (!peer_reserve(peer, length, &room))
        return false;
    buffer_read(copy->buffer, 0, room.payload, length);
    peer_commit(peer, room, copy->packet_kind, header_of(copy->envelope.tag), length);
    return true;
}

/* Puts an operation's first packet into the link. That is all of it unless it became an offer. */
static bool emit(Endpoint *endpoint, Peer *peer, Operation *send)
{
    if (send->packet_kind != PACKET_EAGER && send->packet_kind != PACKET_OFFER)
        return emit_copy(peer, send);
    if (send->packet_kind == PACKET_EAGER && may_be_eager(peer, send->buffer))
        return send_eager(peer, send->envelope.tag, send->buffer);
    bool throttled = peer_is_throttling(peer);
    if (send->packet_kind == PACKET_EAGER && !throttled && send->buffer.length <= TRAIN_MAX &&
        !buffer_is_on_device(send->buffer) && send_train(peer, send->envelope.tag, send->buffer))
        return true;
    if (!transfer_offer(endpoint, peer, send, !throttled))
        return false;
    count_envelope(peer, send->buffer.length);
    endpoint->counters[DUNLIN_SENDS_THROTTLED] += throttled;
    return true;
}

static void backlog_append(Endpoint *endpoint, Peer *peer, Operation *send)
{
    list_append(&peer->backlog, &send->queue);
    peer_mark_busy(endpoint, peer);
}

bool backlog_flush(Endpoint *endpoint, Peer *peer)
{
    bool any = false;
    while (!list_is_empty(&peer->backlog)) {
        Operation *send = CONTAINER_OF(peer->backlog.next, Operation, queue);
        if (!emit(endpoint, peer, send))
            break;
        any = true;
        peer->quiet_since = 0;
        list_remove(&send->queue);
        if (send->progress == OPERATION_QUEUED)
            operation_end(send, OPERATION_DONE);
    }
    return any;
}

void backlog_cancel(Operation *send)
{
    list_remove(&send->queue);
    operation_end(send, OPERATION_CANCELLED);
}

void backlog_discard(Peer *peer)
{
    while (!list_is_empty(&peer->backlog))
        backlog_cancel(CONTAINER_OF(peer->backlog.next, Operation, queue));
}

bool core_is_backlogged(const Endpoint *endpoint, int index)
{
    const Peer *peer = endpoint->peers[index];
    return peer && !list_is_empty(&peer->backlog);
}

static void prepare(Operation *send, const Peer *peer, unsigned kind, Tag tag, Buffer buffer)
{
    send->envelope = (Envelope){tag, buffer.length, peer->index};
    send->buffer = buffer;
    send->on_end = NULL;
    send->progress = OPERATION_QUEUED;
    send->packet_kind = kind;
}

NOINLINE void core_send(Endpoint *endpoint, Operation *send, int index, Tag tag, Buffer buffer,
                        int flags)
{
    Peer *peer = peer_connect(endpoint, index);
    if (UNLIKELY(endpoint->is_measuring))
        usage_note_size(endpoint, buffer.length);
    prepare(send, peer, flags & CORE_SYNCHRONOUS ? PACKET_OFFER : PACKET_EAGER, tag, buffer);
    if (!list_is_empty(&peer->backlog) || !emit(endpoint, peer, send))
        backlog_append(endpoint, peer, send);
    else if (send->progress == OPERATION_QUEUED)
        send->progress = OPERATION_DONE;
    if (flags & CORE_UNATTENDED && !operation_has_ended(send))
        helper_watch(endpoint, peer);
}

static void free_copy(Operation *copy)
{
    free(CONTAINER_OF(copy, CopiedPacket, operation));
}

NOINLINE static void *queue_copy(Endpoint *endpoint, Peer *peer, unsigned kind, PacketHeader header,
                                 uint32_t length)
{
    CopiedPacket *copy = allocate(sizeof *copy + length);
    prepare(&copy->operation, peer, kind, tag_of(header), buffer_of_bytes(copy->payload, length));
    copy->operation.on_end = free_copy;
    backlog_append(endpoint, peer, &copy->operation);
    helper_watch(endpoint, peer);
    return copy->payload;
}

static void send_pieces(Endpoint *endpoint, Peer *peer, unsigned kind, PacketHeader header,
                        Buffer prefix, Buffer data, uint64_t offset, uint64_t length)
{
    uint32_t total = (uint32_t)(prefix.length + length);
    Reservation room;
    bool now = list_is_empty(&peer->backlog) && peer_reserve(peer, total, &room);
    char *payload = now ? room.payload : queue_copy(endpoint, peer, kind, header, total);
    buffer_read(prefix, 0, payload, prefix.length);
    if (length)
        peer_fill(peer, data, offset, payload + prefix.length, length);
    if (now)
        peer_commit(peer, room, kind, header, total);
}

void send_packet(Endpoint *endpoint, Peer *peer, unsigned kind, PacketHeader header,
                 const void *payload, uint32_t length)
{
    send_pieces(endpoint, peer, kind, header, buffer_of_bytes(payload, length), (Buffer){}, 0, 0);
}

void core_send_active(Endpoint *endpoint, int index, int id, Tag header, Buffer prefix, Buffer data,
                      uint64_t offset, uint64_t length)
{
    send_pieces(endpoint, peer_connect(endpoint, index), PACKET_ACTIVE + (unsigned)id,
                header_of(header), prefix, data, offset, length);
}
