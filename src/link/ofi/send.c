/* Filling parcels, handing them to the provider, and what follows if a peer does not take them.
 *
 * Nothing is injected: a completion for each parcel bounds memory. A peer counts as stalled until
 * its last completion, since many providers move data only while they are polled.
 *
 * Only the peer's word tells that it is safe to exit. The PSM providers ignore
 * FI_TRANSMIT_COMPLETE, and complete a short send while the host still has to repeat it if it is
 * lost. That word could itself be lost in an exit, so its sender lingers for a receipt.
 */
#include <stdio.h>

#include "link/ofi/parcel.h"

/* Past the link's share, a peer gets one parcel at a time; so none can hold up the others. */
enum { PARCELS_FOR_PEER = 32, PARCELS_FOR_LINK = 512, PARCELS_IN_SLAB = 16 };
enum { LOANS_MAX = 4, LOAN_MIN = 64 * 1024 };

/* ofi_rxm says of a peer that it cannot connect to only that it is worth another try. */
enum { PATIENCE = 60 * TICKS_FOR_SECOND, SHORT_PATIENCE = 5 * TICKS_FOR_SECOND };

/* The last receipt of all has nothing to vouch for it, so it is not awaited for long. */
enum { LINGERING = 3 };

static OfiLink *link_of(const OfiPeer *peer)
{
    return ofi_link(peer->net.link);
}

static void line_up(OfiPeer *peer, OfiTask *task)
{
    list_move(&peer->line, &task->line);
    if (list_is_empty(&peer->busy)) {
        list_append(&link_of(peer)->busy, &peer->busy);
        peer->net.link->stalled++;
        peer->silence = 0;
    }
}

static void add_frame(OfiPeer *peer, Frame frame)
{
    OfiTask *parcel = ofi_task_at(peer->line.previous);
    uint32_t size = (uint32_t)frame_size(frame.length);
    *(Frame *)(parcel->bytes + parcel->length) = frame;
    parcel->length += size;
    peer->unwritten += size;
    if (frame_is_packet(&frame)) {
        parcel->has_packets = true;
        peer->told_farewell = false;
        peer->last_packets = peer->sent;
    }
}

NOINLINE static OfiTask *start_parcel(OfiPeer *peer)
{
    OfiLink *link = link_of(peer);
    int error = list_is_empty(&link->spare)
                    ? ofi_add_parcels(link, TASK_SEND_PARCEL, PARCELS_IN_SLAB, &link->spare)
                    : 0;
    if (error)
        ofi_lack_memory(link, error);
    OfiTask *parcel = ofi_task_at(link->spare.previous);
    parcel->peer = peer;
    parcel->length = sizeof(Label);
    parcel->has_packets = parcel->has_receipt = false;
    *(Label *)parcel->bytes = (Label){0, link->id, peer->sent++, peer->number};
    line_up(peer, parcel);
    peer->parcels++, link->parcels++;
    if (UNLIKELY(!peer->is_introduced)) {
        memcpy(parcel->bytes + parcel->length + sizeof(Frame), &link->name, sizeof link->name);
        add_frame(peer, (Frame){sizeof link->name, OFI_INTRODUCTION, 0, {0, 0}});
        peer->is_introduced = true;
    }
    return parcel;
}

/* The room in the last parcel for the body of one more frame. */
static int64_t room_left(const OfiPeer *peer)
{
    const OfiTask *last = ofi_task_at(peer->line.previous);
    if (list_is_empty(&peer->line) || last->kind != TASK_SEND_PARCEL)
        return -1;
    return PARCEL_FULL - (int64_t)(last->length + sizeof(Frame));
}

static void *make_room(OfiPeer *peer, uint32_t length)
{
    OfiTask *parcel =
        room_left(peer) >= length ? ofi_task_at(peer->line.previous) : start_parcel(peer);
    char *body = parcel->bytes + parcel->length + sizeof(Frame);
    memset(body + frame_padded(length) - 8, 0, 8);
    return body;
}

static bool may_start_parcel(const OfiPeer *peer)
{
    return peer->parcels < (link_of(peer)->parcels < PARCELS_FOR_LINK ? PARCELS_FOR_PEER : 1);
}

void *ofi_reserve(NetPeer *net, uint32_t length)
{
    OfiPeer *peer = ofi_peer(net);
    return room_left(peer) >= length || may_start_parcel(peer) ? make_room(peer, length) : NULL;
}

uint64_t ofi_commit(NetPeer *net, unsigned kind, PacketHeader header, uint32_t length)
{
    add_frame(ofi_peer(net), (Frame){length, (uint16_t)kind, 0, header});
    net_mark_unflushed(net);
    return ofi_peer(net)->unwritten;
}

/* Loans are returned at the next flush, as the core may be in the middle of a send. */
static void finish(OfiTask *task)
{
    OfiPeer *peer = task->peer;
    OfiLink *link = link_of(peer);
    if (task->kind == TASK_LEND) {
        list_move(&peer->returnable, &task->line);
        net_mark_unflushed(&peer->net);
    } else {
        list_move(&link->spare, &task->line);
        peer->parcels--, link->parcels--;
    }
    if (list_is_empty(&peer->line) && list_is_empty(&peer->under_way)) {
        list_withdraw(&peer->busy);
        link->net.stalled--;
    }
}

static void give_up(OfiPeer *peer, int error)
{
    peer->error = peer->error ?: error;
    peer->net.is_gone = true;
    net_mark_unflushed(&peer->net);
}

static void note_loss(const OfiTask *task)
{
    OfiPeer *peer = task->peer;
    bool matters = task->kind == TASK_LEND || (task->has_packets && link_needs(&peer->net));
    if (matters && !peer->said_farewell && !peer->doom) {
        peer->doom = LOSS_GRACE;
        link_of(peer)->has_countdowns = true;
    }
}

void ofi_end_sending(OfiTask *task, int error)
{
    task->peer->silence = 0;
    if (UNLIKELY(error)) {
        note_loss(task);
        give_up(task->peer, error);
    }
    finish(task);
}

static ssize_t post(const OfiLink *link, const OfiPeer *peer, OfiTask *task)
{
    if (task->kind == TASK_LEND)
        return fi_tsend(link->endpoint, task->bytes, task->length, task->descriptor, peer->address,
                        task->tag, task);
    ((Label *)task->bytes)->key = peer->key;
    if (LIKELY(!task->has_receipt))
        return fi_send(link->endpoint, task->bytes, task->length, task->descriptor, peer->address,
                       task);
    task->piece = (struct iovec){task->bytes, task->length};
    struct fi_msg message = {&task->piece, &task->descriptor, 1, peer->address, task, 0};
    return fi_sendmsg(link->endpoint, &message, FI_COMPLETION | FI_TRANSMIT_COMPLETE);
}

void ofi_write(NetPeer *net)
{
    OfiPeer *peer = ofi_peer(net);
    if (UNLIKELY(ofi_is_unloaded))
        return;
    while (!list_is_empty(&peer->line) && (peer->has_address || net->is_gone)) {
        OfiTask *task = ofi_task_at(peer->line.next);
        int error = net->is_gone ? peer->error : (int)-post(link_of(peer), peer, task);
        if (error == FI_EAGAIN)
            return;
        if (task->kind == TASK_SEND_PARCEL)
            peer->unwritten -= task->length - sizeof(Label);
        peer->bytes_sent += task->length;
        list_move(&peer->under_way, &task->line);
        if (UNLIKELY(error))
            ofi_end_sending(task, error);
    }
}

bool ofi_flush(NetPeer *net)
{
    OfiPeer *peer = ofi_peer(net);
    ofi_write(net);
    bool any = false;
    /* A send must not seem to have worked while the loss of its peer is yet to be reported. */
    while (UNLIKELY(!list_is_empty(&peer->returnable)) && !peer->doom) {
        OfiTask *loan = ofi_task_at(peer->returnable.next);
        LongPacket packet = loan->packet;
        ofi_free_loan(loan);
        peer->loans--;
        peer->striped -= packet.length;
        link_return(net, 0, packet.header, packet.length);
        any = true;
    }
    return any;
}

static void send_pieces(OfiPeer *peer, LongPacket packet, Buffer data, uint64_t offset)
{
    enum {
        PIECE_MAX = PARCEL_FULL - sizeof(Label) - sizeof(Frame) - sizeof(Span),
        PIECE_MIN = 256
    };
    for (uint32_t at = 0, length; at < packet.length; at += length) {
        int64_t room = room_left(peer) - (int64_t)sizeof(Span);
        length =
            (uint32_t)smaller(packet.length - at, room < PIECE_MIN ? PIECE_MAX : (uint64_t)room);
        Span *span = make_room(peer, sizeof *span + length);
        *span = (Span){packet.length, at};
        buffer_read(data, offset + at, span + 1, length);
        add_frame(peer,
                  (Frame){sizeof *span + length, (uint16_t)packet.kind, OFI_PIECE, packet.header});
        if (room_left(peer) < PIECE_MIN)
            ofi_write(&peer->net);
    }
}

void ofi_send_long(NetPeer *net, unsigned kind, Buffer body)
{
    send_pieces(ofi_peer(net), (LongPacket){.kind = kind, .length = (uint32_t)body.length}, body,
                0);
    ofi_write(net);
}

void ofi_load(const NetPeer *net, RailLoad rails[RAILS_MAX])
{
    const OfiPeer *peer = ofi_peer(net);
    rails[0] = (RailLoad){true, peer->loans < LOANS_MAX && may_start_parcel(peer), peer->striped};
}

/* What cannot be lent goes in pieces. */
void ofi_stripe(NetPeer *net, int rail, unsigned kind, PacketHeader header, Buffer data,
                uint64_t offset, uint32_t length)
{
    (void)rail;
    OfiPeer *peer = ofi_peer(net);
    OfiTask *loan = ofi_make_loan(peer, TASK_LEND, (LongPacket){kind, header, length, 0});
    peer->loans++;
    peer->striped += length;
    if (data.layout || length < LOAN_MIN || length > link_of(peer)->info->ep_attr->max_msg_size ||
        ofi_attach(loan, (char *)data.base + offset)) {
        send_pieces(peer, loan->packet, data, offset);
        list_move(&peer->returnable, &loan->line);
    } else {
        uint16_t low_bits = (uint16_t)peer->loans_made++;
        *(Span *)make_room(peer, sizeof(Span)) = (Span){length, low_bits};
        add_frame(peer, (Frame){sizeof(Span), (uint16_t)kind, OFI_LENT, header});
        loan->tag = (uint64_t)peer->own_number << LOAN_TAG_BITS | low_bits;
        line_up(peer, loan);
    }
    ofi_write(net);
    net_mark_unflushed(net);
}

static bool has_confirmed(const OfiPeer *peer, uint32_t parcels)
{
    return (int32_t)(peer->confirmed - parcels) >= 0;
}

static void send_receipt(OfiPeer *peer, uint16_t kind, bool is_leaving)
{
    make_room(peer, 0);
    add_frame(peer, (Frame){0, kind, 0, {is_leaving, peer->received}});
    ofi_task_at(peer->line.previous)->has_receipt = true;
    peer->told_farewell = is_leaving;
    if (kind != OFI_RECEIPT) {
        peer->last_statement = peer->sent;
        peer->lingering = LINGERING;
        link_of(peer)->has_countdowns = true;
    }
    ofi_write(&peer->net);
}

void ofi_answer(OfiPeer *peer, unsigned kind)
{
    send_receipt(peer, kind == OFI_INQUIRY ? OFI_STATEMENT : OFI_RECEIPT, peer->told_farewell);
    net_mark_unflushed(&peer->net);
}

/* One that said farewell may have exited, so it is asked nothing. */
static bool settle_peer(OfiPeer *peer, bool is_leaving)
{
    if (peer->net.is_gone)
        return !peer->doom;
    if ((int32_t)(peer->last_packets - peer->last_inquiry) > 0) {
        send_receipt(peer, peer->said_farewell ? OFI_RECEIPT : OFI_INQUIRY, is_leaving);
        peer->last_inquiry = peer->sent;
        peer->suspense = link_needs(&peer->net) ? PATIENCE : SHORT_PATIENCE;
    } else if (is_leaving > peer->told_farewell) {
        send_receipt(peer, peer->said_farewell ? OFI_RECEIPT : OFI_STATEMENT, true);
    }
    bool has_packets = has_confirmed(peer, peer->last_packets);
    if (peer->said_farewell || has_packets)
        peer->suspense = 0;
    if (peer->suspense ||
        (is_leaving && peer->lingering && !has_confirmed(peer, peer->last_statement)))
        return false;
    /* One that is leaving needs nothing further, once it has all the packets. */
    return list_is_empty(&peer->busy) || (peer->said_farewell && has_packets);
}

bool ofi_settle(NetLink *net, bool is_leaving)
{
    bool is_settled = true;
    LIST_FOR_EACH (node, &ofi_link(net)->everyone)
        is_settled &= settle_peer(CONTAINER_OF(node, OfiPeer, everyone), is_leaving);
    return is_settled;
}

/* What the provider has taken is waited for without limit, unless its receiver is leaving. */
static bool is_hopeless(OfiPeer *peer)
{
    if (peer->said_farewell)
        return peer->silence > SHORT_PATIENCE;
    if (!list_is_empty(&peer->under_way))
        return false;
    bool matters = ofi_task_at(peer->line.next)->has_packets && link_needs(&peer->net);
    return peer->silence > (matters || peer->loans || !peer->received ? PATIENCE : SHORT_PATIENCE);
}

static void tick(OfiLink *link)
{
    link->has_countdowns = false;
    LIST_FOR_EACH (node, &link->everyone) {
        OfiPeer *peer = CONTAINER_OF(node, OfiPeer, everyone);
        if (!list_is_empty(&peer->busy) && !peer->net.is_gone &&
            (peer->silence++, is_hopeless(peer)))
            give_up(peer, FI_ETIMEDOUT);
        if (peer->doom && peer->said_farewell) {
            peer->doom = 0;
            net_mark_unflushed(&peer->net);
        } else if (peer->doom && !--peer->doom) {
            Excuse why;
            snprintf(why.text, sizeof why.text, "libfabric's provider %s on %s says: %s",
                     link->info->fabric_attr->prov_name, link->info->domain_attr->name,
                     link->libfabric->strerror(peer->error));
            link_lost(&peer->net, why.text);
        }
        peer->suspense -= peer->suspense > 0;
        peer->lingering -= peer->lingering > 0;
        link->has_countdowns |= peer->doom || peer->suspense || peer->lingering;
    }
}

void ofi_attend_peers(OfiLink *link)
{
    LIST_FOR_EACH (node, &link->busy) {
        OfiPeer *peer = CONTAINER_OF(node, OfiPeer, busy);
        if (!list_is_empty(&peer->line))
            net_mark_unflushed(&peer->net);
    }
    if (net_take_tick(&link->net, clock_now()))
        tick(link);
}
