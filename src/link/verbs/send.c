/* The sending side. Frames wait in their track's queue, which is ordinary memory, and are copied to
 * a port as they leave. So a peer that is slow to confirm them holds up no other.
 */
#include "link/verbs/verbs.h"

enum { UNSENT_MAX = 128 * 1024 };

static Channel *packet_channel(const NetPeer *net)
{
    return &verbs_peer(net)->tracks[0]->channel;
}

static void keep(VerbsPeer *peer, Channel *channel, unsigned kind, PacketHeader header,
                 uint32_t length)
{
    *(Frame *)queue_at(&channel->queue, channel->queue.end) =
        (Frame){length, (uint16_t)kind, 0, header};
    channel->queue.end += frame_size(length);
    peer->was_bidden_farewell = false;
    net_mark_unflushed(&peer->net);
}

FLATTEN void *verbs_reserve(NetPeer *net, uint32_t length)
{
    Channel *channel = packet_channel(net);
    return channel_unsent(channel) < UNSENT_MAX ? queue_reserve(&channel->queue, length) + 1 : NULL;
}

uint64_t verbs_commit(NetPeer *net, unsigned kind, PacketHeader header, uint32_t length)
{
    Channel *channel = packet_channel(net);
    keep(verbs_peer(net), channel, kind, header, length);
    return channel_unsent(channel);
}

void track_send_own(Track *track, unsigned kind, PacketHeader header, const void *body,
                    uint32_t length)
{
    if (track->peer->net.is_gone)
        return;
    copy_bytes(queue_reserve(&track->channel.queue, length) + 1, body, length);
    keep(track->peer, &track->channel, kind, header, length);
    track->peer->has_chores = true;
}

void track_send_piece(Track *track, PacketHeader header, Notice notice, Buffer data,
                      uint64_t offset)
{
    FrameQueue *queue = &track->channel.queue;
    Notice *place = (Notice *)(queue_reserve(queue, sizeof notice + notice.piece) + 1);
    *place = notice;
    buffer_read(data, offset, place + 1, notice.piece);
    keep(track->peer, &track->channel, FRAME_PIECE, header, sizeof notice);
    queue->end += frame_padded(notice.piece);
}

void verbs_send_long(NetPeer *net, unsigned kind, Buffer body)
{
    uint32_t length = (uint32_t)body.length;
    track_send_piece(verbs_peer(net)->tracks[0], (PacketHeader){},
                     (Notice){.kind = kind, .length = length, .piece = length}, body, 0);
    verbs_write(net);
}

int track_path(const Track *track)
{
    const VerbsPeer *peer = track->peer;
    if (LIKELY(path_is_alive(&peer->paths[track->index])))
        return track->index;
    for (int index = 0; index < peer->path_count; index++)
        if (path_is_alive(&peer->paths[index]))
            return index;
    return track->index;
}

static bool is_open(VerbsPeer *peer, Path *path)
{
    if (UNLIKELY(!port_has_room(path->port))) {
        path->port->is_wanted = true;
        return false;
    }
    return LIKELY(path->destination.handle) || path_find_route(peer, path);
}

static uint32_t overhead(const VerbsPeer *peer)
{
    return sizeof(Heading) + (LIKELY(peer->knows_us) ? 0 : sizeof(Introduction));
}

static void emit(const Track *track, Path *path, Preamble preamble, Slice body)
{
    const VerbsPeer *peer = track->peer;
    uint32_t start = overhead(peer);
    Heading *heading = port_add(path->port, &path->destination, start + body.length);
    *heading = (Heading){peer->handle, (uint32_t)track->index, !peer->knows_us, preamble};
    if (UNLIKELY(!peer->knows_us))
        *(Introduction *)(heading + 1) =
            (Introduction){peer->name.secret, peer->link->id, peer->own_handle, peer->link->name};
    memcpy((char *)heading + start, body.bytes, body.length);
    path->sent += start + body.length;
}

NOINLINE void track_send_report(Track *track, int index, bool wants_one)
{
    Path *path = &track->peer->paths[index];
    bool is_sent = is_open(track->peer, path);
    /* A question is no answer. One that waited for a dead path might wait for ever. */
    if (is_sent ? !wants_one : !path_is_alive(path))
        track->asked_on &= ~(1U << index);
    if (!is_sent)
        return;
    Preamble preamble;
    Report report =
        channel_report(&track->channel, wants_one, track->peer->link->credit, &preamble);
    emit(track, path, preamble, (Slice){(const unsigned char *)&report, sizeof report});
}

void track_set_stalled(Track *track, bool is_stalled)
{
    VerbsLink *link = track->peer->link;
    if (LIKELY(is_stalled != list_is_empty(&track->stalled)))
        return;
    link->net.stalled += is_stalled ? 1 : -1;
    if (is_stalled)
        list_append(&link->stalled, &track->stalled);
    else
        list_withdraw(&track->stalled);
}

void link_retry_stalled(VerbsLink *link)
{
    LIST_FOR_EACH (node, &link->stalled)
        peer_mark_chores(CONTAINER_OF(node, Track, stalled)->peer);
}

static bool transmit(Track *track)
{
    VerbsPeer *peer = track->peer;
    Channel *channel = &track->channel;
    Path *path = &peer->paths[track_path(track)];
    bool any = false;
    for (; channel_may_send(channel) && is_open(peer, path); any = true) {
        Preamble preamble;
        Slice body =
            channel_send(channel, peer->mtu - overhead(peer), peer->link->credit, &preamble);
        emit(track, path, preamble, body);
    }
    for (int index = 0; UNLIKELY(track->asked_on >> index); index++)
        if (track->asked_on >> index & 1)
            track_send_report(track, index, false);
    track_set_stalled(track, channel_unsent(channel) || channel->lost || track->asked_on);
    track_watch(track);
    return any;
}

void link_post(VerbsLink *link)
{
    FOR_EACH_PORT (port, link)
        port_post(port);
}

FLATTEN void verbs_write(NetPeer *net)
{
    VerbsPeer *peer = verbs_peer(net);
    if (UNLIKELY(net->is_gone))
        return;
    transmit(peer->tracks[0]);
    link_post(peer->link);
    if (LIKELY(!peer->has_chores))
        list_withdraw(&net->unflushed);
}

/* What is for several peers shares a doorbell, which is rung after the last. */
bool verbs_flush(NetPeer *net)
{
    VerbsPeer *peer = verbs_peer(net);
    bool any = false;
    if (UNLIKELY(net->is_gone))
        peer_refuse_output(peer);
    else
        FOR_EACH_TRACK (track, peer)
            do
                any |= transmit(track);
            while (UNLIKELY(track->copy_count) && loans_copy_more(track));
    peer->has_chores = false;
    list_withdraw(&net->unflushed);
    if (list_is_empty(&net->link->unflushed))
        link_post(peer->link);
    return any;
}
