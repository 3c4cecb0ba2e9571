/* The packets and the life of a transfer, as transfer.h describes them. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "base/uncached.h"
#include "core/transfer.h"

/* Shorter messages are always streamed: a system call costs more than it could save. */
enum { DIRECT_MIN = 2 * CHUNK };

Transfer *transfer_create(Endpoint *endpoint, Peer *peer, Operation *operation)
{
    TransferPool *pool = &endpoint->transfers;
    Transfer *transfer;
    if (list_is_empty(&pool->unused)) {
        pool->all = grow(pool->all, pool->count, sizeof(Transfer *));
        transfer = pool->all[pool->count] = allocate_zeroed(1, sizeof *transfer);
        transfer->id = pool->count++;
    } else {
        transfer = transfer_at(pool->unused.previous);
        list_remove(&transfer->link);
    }
    *transfer = (Transfer){.id = transfer->id, .operation = operation, .peer = peer};
    list_init(&transfer->link);
    return transfer;
}

void transfer_release(Endpoint *endpoint, Transfer *transfer)
{
    transfer->peer = NULL;
    list_move(&endpoint->transfers.unused, &transfer->link);
}

void transfers_free(Endpoint *endpoint)
{
    for (uint32_t id = 0; id < endpoint->transfers.count; id++)
        free(endpoint->transfers.all[id]);
    free(endpoint->transfers.all);
    free(endpoint->bounce);
}

static void enlist(Endpoint *endpoint, Transfer *transfer, List *list)
{
    list_move(list, &transfer->link);
    peer_mark_busy(endpoint, transfer->peer);
}

static Moment moment_now(const Peer *peer)
{
    return (Moment){clock_now(), peer->bytes_moved};
}

static void finish(Endpoint *endpoint, Transfer *transfer, Progress outcome)
{
    Operation *operation = transfer->operation;
    if (transfer->started.time)
        method_record(transfer->peer->chooser, transfer->method, transfer->length,
                      transfer->started, moment_now(transfer->peer));
    transfer_release(endpoint, transfer);
    operation_end(operation, outcome);
}

void transfer_count_moved(Endpoint *endpoint, Transfer *transfer, uint64_t bytes)
{
    transfer->moved += bytes;
    transfer->peer->bytes_moved += bytes;
    if (transfer->moved == transfer->length)
        finish(endpoint, transfer, OPERATION_DONE);
}

static uint64_t address_for(const Peer *peer, Buffer buffer)
{
    return buffer.layout || peer->remote ? 0 : (uintptr_t)buffer.base;
}

static HeapPlace place_for(const Peer *peer, Buffer buffer)
{
    return buffer.length >= DIRECT_MIN && address_for(peer, buffer)
               ? heap_place(buffer.base, buffer.length)
               : (HeapPlace){};
}

/* Takes the place that may follow the first `known` bytes of a payload. */
static void learn_place(Transfer *transfer, const void *payload, uint32_t length, size_t known)
{
    if (transfer->peer->remote || length < known + sizeof(HeapPlace))
        return;
    memcpy(&transfer->remote_place, (const char *)payload + known, sizeof(HeapPlace));
    if (transfer->remote_place.region.length)
        views_note(&transfer->peer->views, &transfer->remote_place);
}

static uint8_t advice_for(const Peer *peer, uint64_t length)
{
    Method method;
    bool leads = peer->chooser && peer->link.own_id < peer->link.id && length >= DIRECT_MIN;
    return leads && method_advise(peer->chooser, length, &method) ? method + 1 : 0;
}

bool transfer_offer(Endpoint *endpoint, Peer *peer, Operation *send, bool may_carry)
{
    /* A first chunk hides the handshake. Behind other transfers it would only clog the link, and
     * where ranks take turns it is only an extra copy. */
    Buffer buffer = send->buffer;
    bool hides_handshake = list_is_empty(&peer->offered) && list_is_empty(&peer->sending) &&
                           (peer->remote || !endpoint->crowded);
    bool is_piece = send->packet_kind == PACKET_PIECE_OFFER;
    bool is_on_device = buffer_is_on_device(buffer) && !is_piece;
    uint32_t carried = 0;
    if (may_carry && ((hides_handshake && !is_on_device) || buffer.length <= EAGER_MAX))
        carried = (uint32_t)smaller(buffer.length, CHUNK);
    HeapPlace place = place_for(peer, buffer);
    uint32_t length = carried || place.region.length ? PREFIX_PADDED + carried : sizeof(Offer);
    Reservation room;
    if (!peer_reserve(peer, length, &room))
        return false;

    Transfer *transfer = transfer_create(endpoint, peer, send);
    transfer->is_send = true;
    transfer->carried = carried;
    transfer->envelope_number = peer->envelopes_sent;
    chunks_prepare(endpoint, transfer);
    if (length > sizeof(Offer))
        *(HeapPlace *)((Offer *)room.payload + 1) = place;
    *(Offer *)room.payload = (Offer){buffer.length,
                                     address_for(peer, buffer),
                                     transfer->id,
                                     transfer->generation,
                                     advice_for(peer, buffer.length),
                                     UNLIKELY(is_on_device) ? pieces_announce(buffer) : 0};
    if (carried)
        peer_fill(peer, buffer, 0, (char *)room.payload + PREFIX_PADDED, carried);
    peer_commit(peer, room, is_piece ? PACKET_PIECE_OFFER : PACKET_OFFER,
                header_of(send->envelope.tag), length);

    send->progress = OPERATION_OFFERED;
    send->transfer = transfer->id;
    enlist(endpoint, transfer, &peer->offered);
    endpoint->counters[DUNLIN_RENDEZVOUS_SENT]++;
    return true;
}

/* What both sides do once they know the terms. */
static void begin(Endpoint *endpoint, Transfer *transfer, uint64_t length, uint64_t remote)
{
    Peer *peer = transfer->peer;
    transfer->operation->progress = OPERATION_MATCHED;
    transfer->length = length;
    transfer->carried = smaller(transfer->carried, length);
    transfer->remote = remote;
    transfer->can_copy =
        remote && !peer->remote && length > transfer->carried && shm_can_access(&peer->link);
    enlist(endpoint, transfer, transfer->is_send ? &peer->sending : &peer->receiving);
}

void transfer_accepted(Endpoint *endpoint, Transfer *send, uint32_t other_id, Acceptance terms)
{
    send->other_id = other_id;
    send->method = terms.method;
    begin(endpoint, send, terms.length, terms.address);
    transfer_count_moved(endpoint, send, send->carried);
}

/* An estimate, from the first few receives in line. */
static uint64_t bytes_awaited(const Endpoint *endpoint, const Peer *peer)
{
    enum { FEW = 4 };
    const List *posted = endpoint->posted.queue.next, *matched = peer->receiving.next;
    uint64_t sum = 0;
    for (int i = 0; i < FEW && posted != &endpoint->posted.queue; i++, posted = posted->next)
        sum += CONTAINER_OF(posted, Operation, queue)->buffer.length;
    for (int i = 0; i < FEW && matched != &peer->receiving; i++, matched = matched->next)
        sum += transfer_at(matched)->length;
    return sum;
}

static void choose_method(const Endpoint *endpoint, Transfer *receive, const Offer *offer)
{
    Peer *peer = receive->peer;
    if (!receive->can_copy || receive->operation->buffer.layout || receive->length < DIRECT_MIN)
        return;
    /* A pipeline needs both ranks to run at once, and timings would show only whose turn it was.
     * And nothing beats one plain copy. */
    if (endpoint->crowded || receive->remote_place.region.length) {
        receive->method = METHOD_DIRECT;
        return;
    }
    if (offer->advice) {
        receive->method = offer->advice - 1;
        return;
    }
    if (!peer->chooser)
        peer->chooser = allocate_zeroed(1, sizeof *peer->chooser);
    receive->method = method_choose(peer->chooser, receive->length,
                                    larger(bytes_awaited(endpoint, peer), receive->length));
    receive->started = moment_now(peer);
}

static void send_acceptance(Endpoint *endpoint, const Transfer *receive)
{
    Peer *peer = receive->peer;
    Buffer buffer = receive->operation->buffer;
    struct {
        Acceptance terms;
        HeapPlace place;
    } answer = {{receive->length, address_for(peer, buffer), receive->method},
                place_for(peer, buffer)};
    send_packet(endpoint, peer, PACKET_ACCEPT, (PacketHeader){receive->other_id, receive->id},
                &answer, answer.place.region.length ? sizeof answer : sizeof answer.terms);
}

NOINLINE void transfer_accept(Endpoint *endpoint, Operation *receive, const void *payload,
                              uint32_t payload_length)
{
    const Offer *offer = payload;
    Peer *peer = peer_connect(endpoint, receive->envelope.source);
    bool is_piece = receive->progress == OPERATION_MATCHED; /* with its whole */
    bool was_watched = receive->advert == ADVERT_TO_HELPER;
    Transfer *transfer = receive->advert ? advert_withdraw(endpoint, receive) : NULL;
    bool sender_has_begun = transfer;
    if (sender_has_begun)
        advert_forget(endpoint, receive);
    else
        transfer = transfer_create(endpoint, peer, receive);

    receive->envelope.length = offer->length;
    transfer->other_id = offer->transfer;
    transfer->carried = payload_length > PREFIX_PADDED ? payload_length - PREFIX_PADDED : 0;
    transfer->generation = offer->generation;
    learn_place(transfer, payload, payload_length, sizeof *offer);
    if (offer->generation && !peer->remote)
        transfer->claims = &peer_board(peer)->claims[offer->transfer % CLAIM_WORDS].chunks;
    begin(endpoint, transfer, smaller(offer->length, receive->buffer.length),
          offer->generation ? offer->address : 0);
    if (was_watched)
        helper_watch(endpoint, peer);
    if (sender_has_begun) {
        transfer->method = METHOD_DIRECT;
    } else if (UNLIKELY(offer->device || buffer_is_on_device(receive->buffer)) && !is_piece &&
               transfer->length > transfer->carried) {
        transfer->method = METHOD_IN_PIECES;
        pieces_receive(endpoint, transfer, offer);
    } else {
        choose_method(endpoint, transfer, offer);
        send_acceptance(endpoint, transfer);
    }
    if (transfer->carried)
        buffer_write(receive->buffer, 0, (const char *)payload + PREFIX_PADDED, transfer->carried);
    transfer_count_moved(endpoint, transfer, transfer->carried);
}

void transfer_recall(Endpoint *endpoint, Operation *send)
{
    Transfer *transfer = endpoint->transfers.all[send->transfer];
    if (transfer->is_recalled)
        return;
    transfer->is_recalled = true;
    send_packet(endpoint, transfer->peer, PACKET_RECALL, (PacketHeader){transfer->id, 0}, NULL, 0);
}

static void require_sense(bool sensible, const Peer *peer, Packet packet)
{
    if (UNLIKELY(!sensible))
        fatal("peer %d sent a packet (kind %u) that does not fit transfer %" PRIu64
              "; has something overwritten the library's memory?",
              peer->index, packet.kind, packet.header.first);
}

static Transfer *transfer_named(Endpoint *endpoint, Peer *peer, Packet packet)
{
    uint32_t id = (uint32_t)packet.header.first;
    require_sense(id < endpoint->transfers.count && endpoint->transfers.all[id]->peer == peer, peer,
                  packet);
    peer->quiet_since = 0;
    return endpoint->transfers.all[id];
}

Transfer *transfer_of_fragment(Endpoint *endpoint, Peer *peer, PacketHeader header, uint32_t length)
{
    Packet packet = {PACKET_FRAGMENT, header, NULL, length};
    Transfer *transfer = transfer_named(endpoint, peer, packet);
    require_sense(!transfer->is_send && transfer->method != METHOD_IN_PIECES && length &&
                      header.second <= transfer->length &&
                      length <= transfer->length - header.second,
                  peer, packet);
    return transfer;
}

static bool is_offered(const Transfer *transfer)
{
    return transfer->operation->progress == OPERATION_OFFERED;
}

void transfer_handle(Endpoint *endpoint, Peer *peer, Packet packet)
{
    uint64_t value = packet.header.second;
    Transfer *transfer = packet.kind == PACKET_FRAGMENT
                             ? transfer_of_fragment(endpoint, peer, packet.header, packet.length)
                             : transfer_named(endpoint, peer, packet);
    if (packet.kind == PACKET_FRAGMENT) {
        Buffer buffer = transfer->operation->buffer;
        if (transfer->method == METHOD_STREAM_UNCACHED)
            copy_uncached((char *)buffer.base + value, packet.payload, packet.length);
        else
            buffer_write(buffer, value, packet.payload, packet.length);
        transfer_count_moved(endpoint, transfer, packet.length);
    } else if (packet.kind == PACKET_ACCEPT) {
        const Acceptance *terms = packet.payload;
        require_sense(is_offered(transfer) && terms->length <= transfer->operation->buffer.length,
                      peer, packet);
        bool in_pieces = terms->method == METHOD_IN_PIECES && terms->length > transfer->carried;
        if (!in_pieces)
            learn_place(transfer, terms, packet.length, sizeof *terms);
        transfer_accepted(endpoint, transfer, (uint32_t)value, *terms);
        if (UNLIKELY(in_pieces))
            pieces_send(endpoint, transfer, packet);
    } else if (packet.kind >= PACKET_PIECE && packet.kind <= PACKET_PIECE_DECLINED) {
        pieces_handle(endpoint, transfer, packet);
    } else if (packet.kind == PACKET_COPIED) {
        transfer_count_moved(endpoint, transfer, value);
    } else {
        require_sense(is_offered(transfer) && transfer->is_recalled, peer, packet);
        finish(endpoint, transfer, OPERATION_CANCELLED);
    }
}
