/* Receiving: what happens when a packet arrives, and when a receive is posted.
 *
 * A message that finds no receive is kept. Past the limit on such data, the endpoint says so on its
 * board, or by packet to other hosts, and senders offer their messages instead of sending them.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "core/network.h"
#include "core/transfer.h"

/* Messages up to this long all take a block of one size, and a few of those are kept for reuse. */
enum { SMALL_PAYLOAD = 48, SPARE_MESSAGES = 8192 };

static uint64_t footprint(uint32_t length)
{
    return sizeof(Message) + (length > SMALL_PAYLOAD ? length : SMALL_PAYLOAD);
}

NOINLINE static void set_throttling(Endpoint *endpoint, bool throttling)
{
    endpoint->throttling = throttling;
    atomic_store_explicit(&endpoint->board->throttling, throttling, memory_order_relaxed);
    if (!throttling && endpoint->network)
        network_unthrottle(endpoint->network);
}

NOINLINE static void throttle(Endpoint *endpoint, const Peer *sender)
{
    if (!endpoint->throttling)
        set_throttling(endpoint, true);
    if (sender->remote)
        network_throttle(endpoint->network, sender->remote);
}

static Message *make_message(Endpoint *endpoint, Envelope envelope, uint32_t length)
{
    Message *message = endpoint->spare_messages;
    if (message && length <= SMALL_PAYLOAD) {
        endpoint->spare_messages = (Message *)message->queue.next;
        endpoint->spare_message_count--;
    } else {
        message = allocate(footprint(length));
    }
    message->envelope = envelope;
    message->is_offer = false;
    message->length = length;
    unexpected_add(&endpoint->unexpected, message);

    endpoint->counters[DUNLIN_MESSAGES_UNEXPECTED]++;
    endpoint->counters[DUNLIN_BYTES_UNRECEIVED] += footprint(length);
    if (endpoint->counters[DUNLIN_BYTES_UNRECEIVED] >= endpoint->unreceived_limit)
        throttle(endpoint, endpoint->peers[envelope.source]);
    return message;
}

static Message *keep(Endpoint *endpoint, Envelope envelope, Packet packet)
{
    Message *message = make_message(endpoint, envelope, packet.length);
    copy_bytes(message->payload, packet.payload, packet.length);
    return message;
}

static void discard(Endpoint *endpoint, Message *message)
{
    endpoint->counters[DUNLIN_BYTES_UNRECEIVED] -= footprint(message->length);
    if (UNLIKELY(endpoint->throttling) &&
        endpoint->counters[DUNLIN_BYTES_UNRECEIVED] < endpoint->unreceived_limit)
        set_throttling(endpoint, false);
    if (message->length > SMALL_PAYLOAD || endpoint->spare_message_count == SPARE_MESSAGES) {
        free(message);
        return;
    }
    message->queue.next = (List *)endpoint->spare_messages;
    endpoint->spare_messages = message;
    endpoint->spare_message_count++;
}

void messages_free(Endpoint *endpoint)
{
    LIST_FOR_EACH (node, &endpoint->unexpected.queue)
        free(CONTAINER_OF(node, Message, queue));
    for (Message *message = endpoint->spare_messages, *next; message; message = next) {
        next = (Message *)message->queue.next;
        free(message);
    }
}

/* What lies beyond the receive's buffer is dropped. */
static void fill(Operation *receive, uint64_t offset, const void *payload, uint64_t length)
{
    if (offset < receive->buffer.length)
        buffer_write(receive->buffer, offset, payload,
                     smaller(length, receive->buffer.length - offset));
}

static Operation *take_receive(Endpoint *endpoint, Peer *peer, Envelope envelope)
{
    peer->envelopes_seen++;
    Operation *receive = posted_find(&endpoint->posted, envelope.tag, envelope.source);
    if (LIKELY(receive)) {
        posted_remove(&endpoint->posted, receive);
        /* One by one, or they would pass through the stack. */
        receive->envelope.tag.high = envelope.tag.high;
        receive->envelope.tag.low = envelope.tag.low;
        receive->envelope.length = envelope.length;
        receive->envelope.source = envelope.source;
    }
    return receive;
}

/* Once the last receive is served, later messages are better left in the link: the next receive
 * may take them from there with one copy instead of two. */
static bool wants_more(const Endpoint *endpoint)
{
    return !list_is_empty(&endpoint->posted.queue);
}

static bool deliver_eager(Endpoint *endpoint, Peer *peer, Packet packet)
{
    Envelope envelope = {tag_of(packet.header), packet.length, peer->index};
    Operation *receive = take_receive(endpoint, peer, envelope);
    if (UNLIKELY(!receive)) {
        keep(endpoint, envelope, packet);
        return true;
    }
    if (UNLIKELY(receive->advert))
        advert_withdraw(endpoint, receive);
    if (LIKELY(packet.length <= receive->buffer.length))
        buffer_write(receive->buffer, 0, packet.payload, packet.length);
    else
        fill(receive, 0, packet.payload, packet.length);
    operation_end(receive, OPERATION_DONE);
    return wants_more(endpoint);
}

static void deliver_offer(Endpoint *endpoint, Peer *peer, Packet packet)
{
    const Offer *offer = packet.payload;
    Envelope envelope = {tag_of(packet.header), offer->length, peer->index};
    Operation *receive = take_receive(endpoint, peer, envelope);
    if (receive)
        transfer_accept(endpoint, receive, offer, packet.length);
    else
        keep(endpoint, envelope, packet)->is_offer = true;
}

/* `payload` is NULL if it is in place. */
static bool deliver_carriage(Endpoint *endpoint, Peer *peer, const void *payload, uint32_t length)
{
    Train train = peer->train;
    if (length > train.length - train.arrived)
        fatal("peer %d sent more of a message than it announced", peer->index);
    if (payload && train.receive)
        fill(train.receive, train.arrived, payload, length);
    else if (payload)
        copy_bytes(train.message->payload + train.arrived, payload, length);
    peer->train.arrived += length;
    if (peer->train.arrived < train.length)
        return true;
    peer->train = (Train){};
    if (train.receive)
        operation_end(train.receive, OPERATION_DONE);
    return !train.receive || wants_more(endpoint);
}

static bool deliver_train(Endpoint *endpoint, Peer *peer, Packet packet)
{
    Envelope envelope = {tag_of(packet.header), *(const uint64_t *)packet.payload, peer->index};
    Operation *receive = take_receive(endpoint, peer, envelope);
    peer->train = (Train){.receive = receive, .length = envelope.length};
    if (!receive) {
        peer->train.message = make_message(endpoint, envelope, (uint32_t)envelope.length);
    } else {
        if (receive->advert)
            advert_withdraw(endpoint, receive);
        receive->progress = OPERATION_MATCHED;
    }
    deliver_carriage(endpoint, peer, (const char *)packet.payload + PREFIX_PADDED,
                     packet.length - PREFIX_PADDED);
    /* The poll may be a probe's, and the receive that follows takes the rest with one copy less. */
    return receive;
}

static Message *as_offer(const List *node, const Peer *peer, uint64_t transfer)
{
    Message *message = CONTAINER_OF(node, Message, queue);
    bool is_it = message->is_offer && message->envelope.source == peer->index &&
                 ((const Offer *)message->payload)->transfer == transfer;
    return is_it ? message : NULL;
}

/* If the offer is no longer here, it has been matched, and the sender will hear of that. Programs
 * cancel oldest first or newest first, so the search starts at both ends. */
static void deliver_recall(Endpoint *endpoint, const Peer *peer, PacketHeader header)
{
    const List *head = &endpoint->unexpected.queue;
    Message *message = NULL;
    for (const List *old = head->next, *new = head->previous; old != head && !message;
         old = old->next, new = new->previous)
        message = as_offer(old, peer, header.first) ?: as_offer(new, peer, header.first);
    if (!message)
        return;
    unexpected_remove(&endpoint->unexpected, message);
    discard(endpoint, message);
    send_packet(endpoint, peer_connect(endpoint, peer->index), PACKET_RECALLED, header, NULL, 0);
}

static void deliver_active(const Endpoint *endpoint, const Peer *peer, Packet packet)
{
    unsigned id = packet.kind - PACKET_ACTIVE;
    if (id >= ACTIVE_COUNT || !endpoint->handlers[id].function)
        fatal("peer %d sent an active message for handler %u, which is not set", peer->index, id);
    endpoint->handlers[id].function(endpoint->handlers[id].context, peer->index,
                                    tag_of(packet.header), packet.payload, packet.length);
}

/* Takes a packet in parts, so that the caller's can stay in registers. */
NOINLINE static bool deliver_other(Peer *peer, unsigned kind, PacketHeader header,
                                   const void *payload, uint32_t length, Endpoint *endpoint)
{
    Packet packet = {kind, header, payload, length};
    switch (packet.kind) {
    case PACKET_TRAIN:
        return deliver_train(endpoint, peer, packet);
    case PACKET_CARRIAGE:
        return deliver_carriage(endpoint, peer, packet.payload, packet.length);
    case PACKET_OFFER:
        deliver_offer(endpoint, peer, packet);
        break;
    case PACKET_FRAGMENT:
        transfer_handle(endpoint, peer, packet);
        return wants_more(endpoint) || !list_is_empty(&peer->receiving);
    case PACKET_ACCEPT:
    case PACKET_COPIED:
    case PACKET_PIECE ... PACKET_PIECE_DECLINED:
    case PACKET_RECALLED:
        transfer_handle(endpoint, peer, packet);
        break;
    case PACKET_RECALL:
        deliver_recall(endpoint, peer, packet.header);
        break;
    case PACKET_HELLO:
        address_learn(endpoint, packet.payload);
        break;
    case PACKET_LISTEN:
        network_listen(endpoint, packet.header.first);
        peer_greet(endpoint, peer_connect(endpoint, peer->index));
        break;
    case PACKET_THROTTLE:
        atomic_store_explicit(peer->throttling, packet.header.first, memory_order_relaxed);
        break;
    case PACKET_CLOSING:
        endpoint->closing_rounds |= packet.header.first;
        break;
    default:
        deliver_active(endpoint, peer, packet);
    }
    return true;
}

bool link_deliver(ShmLink *link, ShmPeer *from, Packet packet)
{
    Endpoint *endpoint = CONTAINER_OF(link, Endpoint, link);
    Peer *peer = CONTAINER_OF(from, Peer, link);
    return LIKELY(packet.kind == PACKET_EAGER)
               ? deliver_eager(endpoint, peer, packet)
               : deliver_other(peer, packet.kind, packet.header, packet.payload, packet.length,
                               endpoint);
}

/* Whether a packet from another host is as long as its kind needs, and comes in its turn. */
static bool is_sound(const Peer *peer, Packet packet)
{
    switch (packet.kind) {
    case PACKET_TRAIN:
        return packet.length == PREFIX_PADDED && !peer->train.length &&
               *(const uint64_t *)packet.payload - (EAGER_MAX + 1) < TRAIN_MAX - EAGER_MAX;
    case PACKET_PIECE:
    case PACKET_PIECE_TAKEN:
    case PACKET_PIECE_DECLINED:
        return false;
    case PACKET_OFFER:
    case PACKET_PIECE_OFFER:
        return packet.length >= sizeof(Offer);
    case PACKET_ACCEPT:
        return packet.length == sizeof(Acceptance);
    case PACKET_HELLO:
        return packet.length == sizeof(Contact) &&
               ((const Contact *)packet.payload)->id == peer->link.id;
    default:
        return packet.kind != PACKET_CARRIAGE && packet.kind != PACKET_COPIED;
    }
}

void link_deliver_remote(NetPeer *from, Packet packet)
{
    Remote *remote = remote_of(from);
    if (UNLIKELY(packet.kind != PACKET_EAGER && !is_sound(remote->peer, packet)))
        link_lost(from, "it sent a packet that makes no sense");
    link_deliver(&remote->network->endpoint->link, &remote->peer->link, packet);
}

Buffer link_destination(NetPeer *from, LongPacket packet, uint64_t *start)
{
    Peer *peer = remote_of(from)->peer;
    if (packet.kind == PACKET_FRAGMENT) {
        *start = packet.header.second;
        return transfer_of_fragment(peer->remote->network->endpoint, peer, packet.header,
                                    packet.length)
            ->operation->buffer;
    }
    if (packet.kind != PACKET_CARRIAGE || !packet.length || packet.length != peer->train.length)
        link_lost(from, "it sent a long packet that it had not announced");
    *start = 0;
    return peer->train.receive ? peer->train.receive->buffer
                               : buffer_of_bytes(peer->train.message->payload, packet.length);
}

struct iovec link_landing(NetPeer *from, LongPacket packet)
{
    uint64_t start;
    Buffer buffer = link_destination(from, packet, &start);
    uint64_t next = start + packet.arrived, end = smaller(start + packet.length, buffer.length);
    if (buffer.layout || next >= end)
        return (struct iovec){};
    return (struct iovec){(char *)buffer.base + next, end - next};
}

void link_land(NetPeer *from, LongPacket packet, const void *bytes, uint32_t length)
{
    Peer *peer = remote_of(from)->peer;
    Endpoint *endpoint = peer->remote->network->endpoint;
    uint64_t start;
    Buffer buffer = link_destination(from, packet, &start);
    if (packet.kind == PACKET_CARRIAGE) {
        peer->train.arrived = packet.arrived;
        deliver_carriage(endpoint, peer, bytes, length);
        return;
    }
    if (bytes)
        buffer_write(buffer, start + packet.arrived, bytes, length);
    if (packet.arrived + length == packet.length)
        transfer_count_moved(endpoint,
                             transfer_of_fragment(endpoint, peer, packet.header, packet.length),
                             packet.length);
}

void core_set_handler(Endpoint *endpoint, int id, ActiveHandler *handler, void *context)
{
    endpoint->handlers[id].function = handler;
    endpoint->handlers[id].context = context;
}

static void prepare(Operation *receive, Buffer buffer)
{
    receive->buffer = buffer;
    receive->on_end = NULL;
    receive->progress = OPERATION_POSTED;
    receive->advert = 0;
}

static Train *train_of(const Endpoint *endpoint, const Message *message)
{
    return &endpoint->peers[message->envelope.source]->train;
}

static void consume(Endpoint *endpoint, Operation *receive, Message *message, int flags)
{
    receive->envelope = message->envelope;
    if (UNLIKELY(message->is_offer)) {
        transfer_accept(endpoint, receive, message->payload, message->length);
        if (flags & CORE_UNATTENDED && !operation_has_ended(receive))
            helper_watch(endpoint, endpoint->peers[receive->envelope.source]);
    } else if (UNLIKELY(message->length > EAGER_MAX) &&
               train_of(endpoint, message)->message == message) {
        Train *train = train_of(endpoint, message);
        fill(receive, 0, message->payload, train->arrived);
        train->receive = receive;
        train->message = NULL;
        receive->progress = OPERATION_MATCHED;
    } else {
        fill(receive, 0, message->payload, message->length);
        receive->progress = OPERATION_DONE;
    }
    discard(endpoint, message);
}

NOINLINE FLATTEN static bool take_unexpected(Endpoint *endpoint, Operation *receive, int flags)
{
    Message *message = unexpected_find(&endpoint->unexpected, receive_pattern(receive));
    if (!message)
        return false;
    unexpected_remove(&endpoint->unexpected, message);
    consume(endpoint, receive, message, flags);
    return true;
}

NOINLINE static void leave_unattended(Endpoint *endpoint, Operation *receive)
{
    advert_post(endpoint, receive);
    helper_start(endpoint);
}

void core_receive(Endpoint *endpoint, Operation *receive, Pattern pattern, Buffer buffer, int flags)
{
    prepare(receive, buffer);
    receive->envelope.tag = pattern.tag;
    receive->envelope.source = pattern.source;
    receive->mask = pattern.mask;
    if (UNLIKELY(!list_is_empty(&endpoint->unexpected.queue)) &&
        take_unexpected(endpoint, receive, flags))
        return;
    posted_add(&endpoint->posted, receive);
    if (flags & CORE_UNATTENDED && UNLIKELY(buffer.length > EAGER_MAX))
        leave_unattended(endpoint, receive);
}

Message *core_probe(Endpoint *endpoint, Pattern pattern)
{
    return unexpected_find(&endpoint->unexpected, pattern);
}

Message *core_poll_probe(Endpoint *endpoint, Pattern pattern)
{
    Message *message = core_probe(endpoint, pattern);
    if (message) {
        core_push(endpoint);
        return message;
    }
    core_poll(endpoint);
    return core_probe(endpoint, pattern);
}

const Envelope *core_envelope(const Message *message)
{
    return &message->envelope;
}

void core_claim(Endpoint *endpoint, Message *message)
{
    unexpected_remove(&endpoint->unexpected, message);
}

void core_receive_claimed(Endpoint *endpoint, Operation *receive, Message *message, Buffer buffer,
                          int flags)
{
    prepare(receive, buffer);
    consume(endpoint, receive, message, flags);
}

void core_cancel(Endpoint *endpoint, Operation *operation)
{
    if (operation->progress == OPERATION_QUEUED) {
        backlog_cancel(operation);
    } else if (operation->progress == OPERATION_OFFERED) {
        transfer_recall(endpoint, operation);
    } else if (operation->progress == OPERATION_POSTED &&
               !(operation->advert && advert_withdraw(endpoint, operation))) {
        posted_remove(&endpoint->posted, operation);
        operation_end(operation, OPERATION_CANCELLED);
    }
    core_wake(endpoint, endpoint->self);
}
