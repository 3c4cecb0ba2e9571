/* Transfers that have GPU memory on either side. They move in pieces, while the GPU copies on.
 *
 * On one host, one side exposes memory and the other copies. The receiver's acceptance exposes its
 * buffer if it can, and the sender then writes it all. Otherwise the sender lends pieces for the
 * receiver to read: its own buffer, or slots that it fills, on its device or pinned. A peer that
 * has no access to a device declines, and gets pinned slots.
 *
 * Between hosts, each piece is a transfer of its own from and to a pinned slot, unless the link
 * can reach the buffer itself. It is offered and accepted like any other, but names its whole and
 * skips matching.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "core/mapping.h"
#include "core/network.h"
#include "core/transfer.h"

/* So many pieces hide the first and the last copy, unless they would be too short to be fast. */
enum { PIECES_WANTED = 16, PIECE_MIN = 256 << 10 };

typedef struct {
    List link;
    Endpoint *endpoint;
    Transfer *whole;
    uint64_t offset, length;
    StageSlot *slot;
    Mapping *mapping;
    GpuMark *mark; /* while the GPU copies */
    bool is_in_place;
    Offer offer;     /* that came from another host */
    Operation apart; /* its own transfer with that host */
} Piece;

/* A refusal of access may have been for lack of room, so it is not final. */
enum { REFUSAL_LASTS = 2 * SECOND };

enum { IN, OUT };

struct Pipeline {
    List waiting[2]; /* for a slot */
    List copying[2];
    List lent;
    int64_t no_access_until[2]; /* IN: this side's to the other's device; OUT: the reverse */
};

/* What follows an Acceptance on one host. */
typedef struct {
    Acceptance terms;
    bool reads_devices;
    Exposure buffer;
} LocalAcceptance;

typedef struct {
    uint64_t length;
    Exposure source;
} Loan;

static Buffer buffer_of(const Piece *piece)
{
    return piece->whole->operation->buffer;
}

static Pipeline *pipeline_of(Peer *peer)
{
    if (!peer->pipeline) {
        Pipeline *pipeline = peer->pipeline = allocate_zeroed(1, sizeof *pipeline);
        for (int way = IN; way <= OUT; way++) {
            list_init(&pipeline->waiting[way]);
            list_init(&pipeline->copying[way]);
            pipeline->no_access_until[way] = setting_value(SETTING_CROSS_MEMORY) ? 0 : INT64_MAX;
        }
        list_init(&pipeline->lent);
    }
    return peer->pipeline;
}

static bool may_have_access(const Pipeline *pipeline, int way)
{
    return !pipeline->no_access_until[way] || clock_now() > pipeline->no_access_until[way];
}

static Piece *piece_create(Endpoint *endpoint, Transfer *whole, uint64_t offset, uint64_t length)
{
    Piece *piece = allocate(sizeof *piece);
    *piece = (Piece){.endpoint = endpoint, .whole = whole, .offset = offset, .length = length};
    list_init(&piece->link);
    return piece;
}

static Piece *first_of(const List *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, Piece, link);
}

static void move_to(List *list, Piece *piece)
{
    list_move(list, &piece->link);
    piece->whole->peer->quiet_since = 0;
}

static void release_slot(Piece *piece)
{
    if (piece->slot)
        slot_give_back(piece->slot);
    piece->slot = NULL;
}

static void piece_end(Piece *piece)
{
    list_remove(&piece->link);
    release_slot(piece);
    mapping_close(piece->mapping);
    piece->whole->peer->quiet_since = 0;
    piece->whole->in_hand -= piece->whole->is_send ? 0 : piece->length;
    transfer_count_moved(piece->endpoint, piece->whole, piece->length);
    free(piece);
}

/* Copies between the piece's part of its buffer and `packed`, and lists it as copying. */
static void start_copy(Piece *piece, char *packed, bool is_on_device)
{
    Transfer *whole = piece->whole;
    Buffer buffer = buffer_of(piece);
    GpuQueue queue = {whole->gpu, whole->is_send ? LANE_OUT : LANE_IN};
    if (is_on_device || buffer_is_on_device(buffer)) {
        if (whole->is_send)
            device_start_read(queue, buffer, piece->offset, packed, piece->length);
        else
            device_start_write(queue, buffer, piece->offset, packed, piece->length);
        piece->mark = gpu_mark(queue);
        if (!is_on_device)
            gpu_counts.staged += piece->length;
    } else if (whole->is_send) {
        buffer_read(buffer, piece->offset, packed, piece->length);
    } else {
        buffer_write(buffer, piece->offset, packed, piece->length);
    }
    move_to(&whole->peer->pipeline->copying[whole->is_send], piece);
}

/* Starts to copy to or from a neighbour's memory. False if this side's GPU has no access to it. */
static bool start_copy_with(Piece *piece, const Exposure *exposure)
{
    Transfer *whole = piece->whole;
    Pipeline *pipeline = whole->peer->pipeline;
    if (exposure->is_on_device && (!whole->gpu || !may_have_access(pipeline, IN)))
        return false;
    char *memory =
        mapping_open(piece->endpoint, whole->peer, exposure, whole->gpu, &piece->mapping);
    if (!memory) {
        pipeline->no_access_until[IN] = clock_now() + REFUSAL_LASTS;
        return false;
    }
    start_copy(piece, memory, exposure->is_on_device);
    gpu_counts.by_ipc += exposure->is_on_device ? piece->length : 0;
    return true;
}

/* The GPU whose engines can copy the buffer: the one that holds it, or has pinned it. */
static Gpu *gpu_for(Buffer buffer)
{
    return !buffer.layout || buffer.layout->on_device
               ? gpu_allocation(buffer_first_byte(buffer)).gpu
               : NULL;
}

static void begin(Endpoint *endpoint, Transfer *whole)
{
    pipeline_of(whole->peer);
    whole->gpu = gpu_for(whole->operation->buffer);
    whole->can_copy = false;
    list_move(&whole->peer->in_pieces, &whole->link);
    peer_mark_busy(endpoint, whole->peer);
}

static void require_sense(bool sensible, const Peer *peer)
{
    if (!sensible)
        fatal("peer %d sent a piece of a GPU message that fits no transfer", peer->index);
}

/* The sender's side. */

NOINLINE uint64_t pieces_announce(Buffer buffer)
{
    Allocation allocation = gpu_allocation(buffer_first_byte(buffer));
    bool is_exposable = allocation.has_ipc_handle && buffer_is_contiguous(buffer);
    return gpu_identity(allocation.gpu) << 1 | is_exposable;
}

NOINLINE void pieces_send(Endpoint *endpoint, Transfer *send, Packet acceptance)
{
    const LocalAcceptance *local = send->peer->remote ? NULL : acceptance.payload;
    begin(endpoint, send);
    send->peer_reads_devices = local && local->reads_devices;
    Piece *all = piece_create(endpoint, send, send->carried, send->length - send->carried);
    if (!local || !local->buffer.process || !start_copy_with(all, &local->buffer))
        move_to(&send->peer->pipeline->waiting[OUT], all);
}

static void lend(Piece *piece, Exposure source)
{
    Transfer *whole = piece->whole;
    send_packet(piece->endpoint, whole->peer, PACKET_PIECE,
                (PacketHeader){whole->other_id, piece->offset}, &(Loan){piece->length, source},
                sizeof(Loan));
    move_to(&whole->peer->pipeline->lent, piece);
}

/* Leaves the rest of the piece where it is. */
static Piece *cut_front(Piece *piece)
{
    uint64_t length =
        smaller(ROUND_UP(piece->whole->length / PIECES_WANTED + 1, PIECE_MIN), SLOT_SIZE);
    if (piece->length <= length)
        return piece;
    Piece *front = piece_create(piece->endpoint, piece->whole, piece->offset, length);
    piece->offset += length;
    piece->length -= length;
    return front;
}

/* Decides what a piece for another host is sent from or received into: its own place if the link
 * can reach that, or else its slot. It holds the slot either way, to bound how many are under way.
 */
static void choose_place(Piece *piece)
{
    Remote *remote = piece->whole->peer->remote;
    Buffer place = buffer_of(piece);
    place.base = (void *)((uintptr_t)place.base + piece->offset);
    place.length = piece->length;
    bool by_adapter = place.layout == device_bytes && remote->type->reaches_gpu &&
                      remote->type->reaches_gpu(&remote->link, place, piece->whole->is_send);
    piece->is_in_place = by_adapter || !place.layout;
    piece->apart.buffer =
        piece->is_in_place ? place : buffer_of_bytes(piece->slot->memory, piece->length);
    gpu_counts.by_adapter += by_adapter ? piece->length : 0;
}

static bool start_sending(Piece *piece)
{
    Transfer *whole = piece->whole;
    Pipeline *pipeline = whole->peer->pipeline;
    Buffer buffer = buffer_of(piece);
    bool is_on_device = buffer_is_on_device(buffer);
    bool by_ipc = is_on_device && whole->peer_reads_devices && may_have_access(pipeline, OUT);
    if (by_ipc && buffer_is_contiguous(buffer)) {
        Exposure own = expose_device_memory((char *)buffer.base + piece->offset, piece->length);
        if (own.process) {
            lend(piece, own);
            return true;
        }
    }
    StageSlot *slot = by_ipc ? slot_take_on_device(whole->gpu)
                             : slot_take(true, is_on_device ? whole->gpu : NULL);
    if (!slot)
        return false;
    piece = cut_front(piece);
    piece->slot = slot;
    if (whole->peer->remote)
        choose_place(piece);
    if (piece->is_in_place)
        move_to(&pipeline->copying[OUT], piece);
    else
        start_copy(piece, slot->memory, slot->device);
    return true;
}

static void end_sent_apart(Operation *apart)
{
    piece_end(CONTAINER_OF(apart, Piece, apart));
}

static void restage(Piece *piece)
{
    Pipeline *pipeline = piece->whole->peer->pipeline;
    pipeline->no_access_until[OUT] = clock_now() + REFUSAL_LASTS;
    release_slot(piece);
    move_to(&pipeline->waiting[OUT], piece);
}

/* Returns false if the link has no room yet. */
static bool finish_sending(Piece *piece)
{
    Transfer *whole = piece->whole;
    if (whole->peer->remote) {
        piece->apart = (Operation){.envelope.tag = {whole->other_id, piece->offset},
                                   .buffer = piece->apart.buffer,
                                   .on_end = end_sent_apart,
                                   .packet_kind = PACKET_PIECE_OFFER};
        if (!transfer_offer(piece->endpoint, whole->peer, &piece->apart, false))
            return false;
        list_withdraw(&piece->link);
    } else if (piece->slot) {
        Exposure source = expose_slot(piece->slot);
        if (source.process)
            lend(piece, source);
        else
            restage(piece);
    } else {
        send_packet(piece->endpoint, whole->peer, PACKET_COPIED,
                    (PacketHeader){whole->other_id, piece->length}, NULL, 0);
        piece_end(piece);
    }
    return true;
}

static void take_back(Transfer *send, uint64_t offset, bool is_declined)
{
    LIST_FOR_EACH (node, &send->peer->pipeline->lent) {
        Piece *piece = CONTAINER_OF(node, Piece, link);
        if (piece->whole == send && piece->offset == offset) {
            (is_declined ? restage : piece_end)(piece);
            return;
        }
    }
    require_sense(false, send->peer);
}

/* The receiver's side. */

/* Processes that share a GPU take turns on it, so one of the two had better do all the copying. */
static bool prefers_to_read(const Transfer *receive, const Offer *offer)
{
    const ShmPeer *link = &receive->peer->link;
    return offer->device == (gpu_identity(receive->gpu) << 1 | 1) && link->own_id < link->id;
}

NOINLINE void pieces_receive(Endpoint *endpoint, Transfer *receive, const Offer *offer)
{
    Buffer buffer = receive->operation->buffer;
    Peer *peer = receive->peer;
    begin(endpoint, receive);
    LocalAcceptance local = {.terms = {receive->length, 0, METHOD_IN_PIECES},
                             .reads_devices = receive->gpu};
    if (!peer->remote && buffer.layout == device_bytes &&
        (!may_have_access(peer->pipeline, IN) || !prefers_to_read(receive, offer)))
        local.buffer = expose_device_memory((char *)buffer.base + receive->carried,
                                            receive->length - receive->carried);
    send_packet(endpoint, peer, PACKET_ACCEPT, (PacketHeader){offer->transfer, receive->id}, &local,
                peer->remote ? sizeof local.terms : sizeof local);
}

static void give_back(const Piece *piece, bool is_declined)
{
    send_packet(piece->endpoint, piece->whole->peer,
                is_declined ? PACKET_PIECE_DECLINED : PACKET_PIECE_TAKEN,
                (PacketHeader){piece->whole->other_id, piece->offset}, NULL, 0);
}

static void end_received_apart(Operation *apart)
{
    Piece *piece = CONTAINER_OF(apart, Piece, apart);
    if (piece->is_in_place)
        piece_end(piece);
    else
        start_copy(piece, piece->slot->memory, false);
}

static bool start_receiving(Piece *piece)
{
    Transfer *whole = piece->whole;
    piece->slot = slot_take(false, buffer_is_on_device(buffer_of(piece)) ? whole->gpu : NULL);
    if (!piece->slot)
        return false;
    list_withdraw(&piece->link);
    choose_place(piece);
    piece->apart = (Operation){.envelope.source = whole->peer->index,
                               .buffer = piece->apart.buffer,
                               .on_end = end_received_apart,
                               .progress = OPERATION_MATCHED};
    transfer_accept(piece->endpoint, &piece->apart, &piece->offer, sizeof piece->offer);
    return true;
}

static bool finish_receiving(Piece *piece)
{
    if (!piece->whole->peer->remote)
        give_back(piece, false);
    piece_end(piece);
    return true;
}

NOINLINE void pieces_handle(Endpoint *endpoint, Transfer *whole, Packet packet)
{
    Peer *peer = whole->peer;
    uint64_t offset = packet.header.second;
    bool is_answer = packet.kind == PACKET_PIECE_TAKEN || packet.kind == PACKET_PIECE_DECLINED;
    require_sense(whole->method == METHOD_IN_PIECES && whole->is_send == is_answer, peer);
    if (is_answer) {
        take_back(whole, offset, packet.kind == PACKET_PIECE_DECLINED);
        return;
    }
    const Loan *loan = packet.payload;
    const Offer *offer = packet.payload;
    uint64_t length = peer->remote ? offer->length : loan->length;
    require_sense(length && offset <= whole->length && length <= whole->length - offset &&
                      length <= whole->length - whole->moved - whole->in_hand,
                  peer);
    Piece *piece = piece_create(endpoint, whole, offset, length);
    if (peer->remote) {
        require_sense(length <= SLOT_SIZE && !offer->device, peer);
        piece->offer = *offer;
        move_to(&peer->pipeline->waiting[IN], piece);
    } else if (!start_copy_with(piece, &loan->source)) {
        give_back(piece, true);
        free(piece);
        return;
    }
    whole->in_hand += length;
}

/* Both sides. */

static bool has_been_copied(Piece *piece)
{
    if (piece->mark && gpu_has_passed(piece->mark))
        piece->mark = NULL;
    return !piece->mark;
}

NOINLINE bool pieces_move(Peer *peer)
{
    Pipeline *pipeline = peer->pipeline;
    bool any = false;
    for (int way = IN; way <= OUT; way++) {
        Piece *piece;
        while ((piece = first_of(&pipeline->copying[way])) && has_been_copied(piece) &&
               (way == OUT ? finish_sending : finish_receiving)(piece))
            any = true;
        /* One at a time, so that a piece that is ready does not wait for all others to start. */
        if ((piece = first_of(&pipeline->waiting[way])))
            any |= (way == OUT ? start_sending : start_receiving)(piece);
    }
    return any;
}
