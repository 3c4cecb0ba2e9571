/* The receiving side. A frame that lies within one datagram is delivered from the port's buffer,
 * and the bytes of a long packet go from there to their place. Only other frames are put together
 * first.
 */
#include "link/verbs/verbs.h"

static LongPacket long_packet(Track *track, const Frame *frame)
{
    const Notice *notice = (const Notice *)(frame + 1);
    frame_require_sense(&track->peer->net, frame->length == sizeof *notice &&
                                               notice->arrived < notice->length && notice->piece &&
                                               notice->piece <= notice->length - notice->arrived);
    return (LongPacket){notice->kind, frame->header, notice->length, notice->arrived};
}

NOINLINE static void take_own(Track *track, const Frame *frame)
{
    const Notice *notice = (const Notice *)(frame + 1);
    switch (frame->kind) {
    case FRAME_PIECE:
        track->arriving = long_packet(track, frame);
        track->arriving_loan = notice->loan;
        track->piece_left = notice->piece;
        break;
    case FRAME_LOAN:
        loan_fetch(track, long_packet(track, frame), notice);
        break;
    case FRAME_RETURN:
        loan_take_return(track, (uint32_t)frame->header.first, frame->header.second);
        break;
    case FRAME_FAREWELL:
        track->peer->said_farewell = true;
        track_owe_report(track);
        break;
    case FRAME_NOTHING:
        break;
    default:
        connection_take_frame(track, frame);
    }
}

static void take_frame(Track *track, const Frame *frame)
{
    if (UNLIKELY(!frame_is_packet(frame))) {
        take_own(track, frame);
        return;
    }
    track->peer->said_farewell = false;
    link_deliver_remote(&track->peer->net,
                        (Packet){frame->kind, frame->header, frame + 1, frame->length});
}

/* Each of these returns how many bytes it took. Pieces and datagrams start on multiples of 8. */
NOINLINE static uint32_t take_piece(Track *track, Slice stream)
{
    LongPacket packet = track->arriving;
    uint32_t length = (uint32_t)smaller(stream.length, track->piece_left);
    track->piece_left -= length;
    track->arriving.arrived += length;
    if (track->arriving_loan && track->arriving.arrived == packet.length)
        loan_give_back(track, track->arriving_loan, false);
    link_land(&track->peer->net, packet, stream.bytes, length);
    return (uint32_t)frame_padded(length);
}

NOINLINE static uint32_t take_part(Track *track, Slice stream)
{
    if (!track->stash)
        track->stash = allocate(sizeof(Frame) + PACKET_PAYLOAD_MAX);
    const Frame *frame = (const Frame *)track->stash;
    uint64_t wanted = track->stashed < sizeof *frame ? sizeof *frame : frame_size(frame->length);
    uint32_t length = (uint32_t)smaller(stream.length, wanted - track->stashed);
    memcpy(track->stash + track->stashed, stream.bytes, length);
    track->stashed += length;
    if (track->stashed < sizeof *frame)
        return length;
    frame_require_sense(&track->peer->net, frame->length <= PACKET_PAYLOAD_MAX);
    if (track->stashed == frame_size(frame->length)) {
        take_frame(track, frame);
        free(track->stash);
        track->stash = NULL;
        track->stashed = 0;
    }
    return length;
}

static void track_take(Track *track, Slice stream)
{
    for (uint32_t taken; stream.length; stream.bytes += taken, stream.length -= taken) {
        const Frame *frame = (const Frame *)stream.bytes;
        if (UNLIKELY(track->piece_left)) {
            taken = take_piece(track, stream);
        } else if (UNLIKELY(track->stashed || stream.length < sizeof *frame ||
                            stream.length < frame_size(frame->length))) {
            taken = take_part(track, stream);
        } else {
            taken = (uint32_t)frame_size(frame->length);
            take_frame(track, frame);
        }
    }
}

COLD static VerbsPeer *meet(VerbsLink *link, const Introduction *introduction)
{
    PortPair pairs[PORTS_MAX];
    if (introduction->secret != link->name.secret ||
        !name_pair_ports(&link->name, &introduction->name, pairs))
        return NULL;
    NetPeer *net = link_find_caller(&link->net, introduction->id);
    if (!net)
        return NULL;
    /* The name that this side has dialled may have been cut short. */
    VerbsPeer *peer = verbs_peer(net);
    if (!peer->has_answered &&
        (!peer->path_count || memcmp(&peer->name, &introduction->name, sizeof peer->name) != 0))
        peer_learn_name(peer, &introduction->name);
    peer->handle = (uint32_t)introduction->handle;
    peer->has_answered = true;
    return peer;
}

/* Returns -1 if no path of the peer's joins that queue pair to that port. */
static int path_between(const VerbsPeer *peer, const Port *port, uint32_t source)
{
    for (int index = 0; index < peer->path_count; index++)
        if (peer->paths[index].port == port && peer->paths[index].destination.queue_pair == source)
            return index;
    return -1;
}

static void take_body(Track *track, const Preamble *preamble, Slice body)
{
    Channel *channel = &track->channel;
    bool is_next = channel_receive(channel, preamble, body);
    track->has_arrivals = true;
    track_watch(track);
    if (UNLIKELY(channel->owes_report))
        track_owe_report(track);
    else if (UNLIKELY(channel->lost || !list_is_empty(&track->stalled)))
        peer_mark_chores(track->peer);
    if (UNLIKELY(!is_next))
        return;
    track_take(track, body);
    for (Held *held; UNLIKELY(held = channel_next_early(channel)); free(held))
        track_take(track, (Slice){held->bytes, held->length});
}

/* A datagram that is not from a peer is dropped without a word: it may be meant for an earlier user
 * of the queue pair's number. */
void datagram_take(VerbsLink *link, const Port *port, uint32_t source, Slice datagram)
{
    const Heading *heading = (const Heading *)datagram.bytes;
    if (UNLIKELY(datagram.length < sizeof *heading || datagram.length % 8))
        return;
    uint32_t start = sizeof *heading + (heading->is_introduced ? sizeof(Introduction) : 0);
    VerbsPeer *peer = NULL;
    if (LIKELY(!heading->is_introduced) && LIKELY(heading->handle - 1U < link->peer_count))
        peer = link->peers[heading->handle - 1];
    else if (heading->is_introduced && datagram.length >= start)
        peer = meet(link, (const Introduction *)(heading + 1));
    if (UNLIKELY(!peer || peer->net.is_gone || heading->track >= peer->path_count))
        return;
    int index = path_between(peer, port, source);
    if (UNLIKELY(index < 0) && !heading->is_introduced)
        return;
    Track *track = peer_track(peer, heading->track);
    track->arrived_by = index < 0 ? 0 : index;
    /* A path can fail in one direction. Only an answer shows that this side is heard on it. */
    if (heading->preamble.flags == DATAGRAM_IS_REPORT)
        peer->paths[track->arrived_by].doubt = 0;
    peer->paths[track->arrived_by].received += datagram.length;
    peer->knows_us |= heading->handle != 0;
    peer->was_heard = true;
    take_body(track, &heading->preamble, (Slice){datagram.bytes + start, datagram.length - start});
}
