/* Striped packets. The sender lends the bytes, and the receiver reads them by RDMA, straight into
 * their place. So no peer may ever write to a message's buffer. If either side cannot do that, the
 * sender copies them through the track, a piece at a time. The loan is returned either way.
 */
#include "layout/device.h"
#include "link/verbs/verbs.h"

/* Below RDMA_MIN, a copy costs less than a round trip. Pieces are short, so that packets get by. */
enum { RDMA_MIN = 16 * 1024, PIECE = 32 * 1024, LOANS_MAX = 8 };

typedef struct {
    List link;
    uint32_t id;
    LongPacket packet; /* `arrived` counts what has been copied */
    Buffer data;
    uint64_t offset;
    Pin *pin; /* NULL while it is to be copied */
} Loan;

typedef struct {
    Rdma rdma;
    LongPacket packet;
    uint32_t loan;
    Pin *pin;
} Fetch;

static Loan *loan_at(const List *node)
{
    return CONTAINER_OF(node, Loan, link);
}

static Notice notice_of(const Loan *loan, uint64_t most)
{
    LongPacket packet = loan->packet;
    return (Notice){.kind = packet.kind,
                    .length = packet.length,
                    .arrived = packet.arrived,
                    .piece = (uint32_t)smaller(packet.length - packet.arrived, most),
                    .loan = loan->id};
}

void verbs_load_rails(const NetPeer *net, RailLoad rails[RAILS_MAX])
{
    const VerbsPeer *peer = verbs_peer(net);
    for (int index = 0; !net->is_gone && index < peer->path_count; index++) {
        const Track *track = peer->tracks[index];
        rails[index] =
            (RailLoad){path_is_alive(&peer->paths[index]), !track || track->loan_count < LOANS_MAX,
                       track ? track->striped : 0};
    }
    if (!net->is_gone)
        rails[track_path(peer->tracks[0])].is_up = true;
}

bool verbs_reaches_gpu(NetPeer *net, Buffer buffer, bool is_send)
{
    VerbsPeer *peer = verbs_peer(net);
    Pins *pins = &peer->link->pins;
    if (!peer->link->uses_rdma || !peer->path_count || buffer.length < RDMA_MIN)
        return false;
    Pin *pin = pin_acquire(pins, peer->paths[0].port, is_send ? PIN_FOR_READERS : PIN_LOCAL, buffer,
                           0, buffer.length);
    if (pin)
        pin_release(pins, pin);
    return pin;
}

void verbs_stripe(NetPeer *net, int rail, unsigned kind, PacketHeader header, Buffer data,
                  uint64_t offset, uint32_t length)
{
    VerbsPeer *peer = verbs_peer(net);
    Track *track = peer_track(peer, rail);
    Loan *loan = allocate(sizeof *loan);
    track->last_loan = track->last_loan % UINT32_MAX + 1;
    *loan = (Loan){.id = track->last_loan,
                   .packet = {kind, header, length, 0},
                   .data = data,
                   .offset = offset};
    list_append(&track->loans, &loan->link);
    track->loan_count++;
    track->striped += length;
    if (peer->link->uses_rdma && buffer_is_contiguous(data) && length >= RDMA_MIN)
        loan->pin = pin_acquire(&peer->link->pins, peer->paths[rail].port, PIN_FOR_READERS, data,
                                offset, length);
    if (!loan->pin) {
        track->copy_count++;
        peer_mark_chores(peer);
        return;
    }
    Notice notice = notice_of(loan, length);
    notice.key = loan->pin->region->rkey;
    notice.address = (uintptr_t)data.base + offset;
    track_send_own(track, FRAME_LOAN, header, &notice, sizeof notice);
    /* The peer reads it while the next is being pinned. */
    verbs_flush(net);
    link_post(peer->link);
}

static bool awaits_copying(const Loan *loan)
{
    return !loan->pin && loan->packet.arrived < loan->packet.length;
}

bool loans_copy_more(Track *track)
{
    if (channel_unsent(&track->channel))
        return false;
    const List *node = track->loans.next;
    while (!awaits_copying(loan_at(node)))
        node = node->next;
    Loan *loan = loan_at(node);
    Notice notice = notice_of(loan, PIECE);
    track_send_piece(track, loan->packet.header, notice, loan->data, loan->offset + notice.arrived);
    loan->packet.arrived += notice.piece;
    track->copy_count -= !awaits_copying(loan);
    return true;
}

static void unpin(Track *track, Loan *loan)
{
    if (loan->pin)
        pin_release(&track->peer->link->pins, loan->pin);
    loan->pin = NULL;
}

static void end_loan(Track *track, Loan *loan, bool tells_core)
{
    LongPacket packet = loan->packet;
    track->copy_count -= awaits_copying(loan);
    track->loan_count--;
    track->striped -= packet.length;
    unpin(track, loan);
    list_remove(&loan->link);
    free(loan);
    if (tells_core)
        link_return(&track->peer->net, track->index, packet.header, packet.length);
}

void loan_take_return(Track *track, uint32_t id, bool must_copy)
{
    const List *node = track->loans.next;
    while (node != &track->loans && loan_at(node)->id != id)
        node = node->next;
    frame_require_sense(&track->peer->net,
                        node != &track->loans && (loan_at(node)->pin || !must_copy));
    Loan *loan = loan_at(node);
    if (must_copy) {
        unpin(track, loan);
        track->copy_count++;
        peer_mark_chores(track->peer);
        return;
    }
    if (loan->pin)
        track->peer->paths[track->index].sent += loan->packet.length;
    end_loan(track, loan, true);
}

void loans_abandon(Track *track, bool tells_core)
{
    LIST_FOR_EACH (node, &track->loans)
        end_loan(track, loan_at(node), tells_core);
}

void loan_give_back(Track *track, uint32_t id, bool must_copy)
{
    track_send_own(track, FRAME_RETURN, (PacketHeader){id, must_copy}, NULL, 0);
}

static void end_fetch(Rdma *rdma, bool worked)
{
    Fetch *fetch = CONTAINER_OF(rdma, Fetch, rdma);
    VerbsPeer *peer = rdma->track->peer;
    pin_release(&peer->link->pins, fetch->pin);
    loan_give_back(rdma->track, fetch->loan, !worked);
    if (worked)
        link_land(&peer->net, fetch->packet, NULL, fetch->packet.length);
    free(fetch);
}

void loan_fetch(Track *track, LongPacket packet, const Notice *notice)
{
    VerbsPeer *peer = track->peer;
    frame_require_sense(&peer->net, !packet.arrived);
    uint64_t start;
    Buffer buffer = link_destination(&peer->net, packet, &start);
    Pin *pin = NULL;
    if (buffer_is_contiguous(buffer) && start + packet.length <= buffer.length &&
        rdma_prepare(track))
        pin = pin_acquire(&peer->link->pins, peer->paths[track->index].port, PIN_LOCAL, buffer,
                          start, packet.length);
    if (!pin) {
        loan_give_back(track, notice->loan, true);
        return;
    }
    Fetch *fetch = allocate(sizeof *fetch);
    *fetch = (Fetch){.rdma = {.track = track,
                              .local = (char *)buffer.base + start,
                              .region = pin->region,
                              .remote = notice->address,
                              .key = notice->key,
                              .length = packet.length,
                              .end = end_fetch},
                     .packet = packet,
                     .loan = notice->loan,
                     .pin = pin};
    rdma_start(&fetch->rdma);
}
