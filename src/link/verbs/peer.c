/* A peer's paths and tracks. A peer costs memory here, but nothing that is pinned or a queue pair.
 */
#include <errno.h>
#include <stdio.h>

#include "link/verbs/verbs.h"

/* Near the wrap, so that every job shows that it is harmless. */
static const uint32_t FIRST_NUMBER = UINT32_MAX - 200;

enum { ROUTE_ATTEMPTS = 3 };

Track *peer_track(VerbsPeer *peer, int index)
{
    if (LIKELY(peer->tracks[index]))
        return peer->tracks[index];
    Track *track = peer->tracks[index] = allocate_zeroed(1, sizeof *track);
    track->peer = peer;
    track->index = track->arrived_by = index;
    list_init(&track->watched);
    list_init(&track->stalled);
    list_init(&track->loans);
    channel_open(&track->channel, FIRST_NUMBER);
    return track;
}

void verbs_add_peer(NetPeer *net)
{
    VerbsPeer *peer = verbs_peer(net);
    VerbsLink *link = peer->link = verbs_link(net->link);
    link->peers = grow(link->peers, link->peer_count, sizeof(VerbsPeer *));
    link->peers[link->peer_count++] = peer;
    peer->own_handle = link->peer_count;
    peer_track(peer, 0);
}

void peer_learn_name(VerbsPeer *peer, const VerbsName *name)
{
    PortPair pairs[PORTS_MAX];
    peer->name = *name;
    peer->path_count = name_pair_ports(&peer->link->name, name, pairs);
    frame_require_sense(&peer->net, peer->path_count);
    peer->mtu = DATAGRAM_MAX;
    for (int index = 0; index < peer->path_count; index++) {
        Path *path = &peer->paths[index];
        const PortName *other = &name->ports[pairs[index].other];
        *path = (Path){.port = &peer->link->ports[pairs[index].own],
                       .destination = {NULL, other->queue_pair, name_key(name)},
                       .pair = pairs[index]};
        peer->mtu = (uint32_t)smaller(peer->mtu, mtu_bytes(path_mtu(peer, path)));
    }
}

void verbs_dial(NetPeer *net, const NetName *name)
{
    VerbsName verbs_name = name_of_fabric(&name->fabric);
    peer_learn_name(verbs_peer(net), &verbs_name);
}

/* On RoCE the kernel must find the next hop's hardware address, which can take a second and fail.
 */
COLD bool path_find_route(VerbsPeer *peer, Path *path)
{
    struct ibv_ah **route = &peer->routes[path->pair.own][path->pair.other];
    struct ibv_ah_attr plan = port_route(path->port, &peer->name.ports[path->pair.other]);
    if (!*route && path->failures < ROUTE_ATTEMPTS &&
        !(*route = verbs.ibv_create_ah(path->port->domain, &plan))) {
        peer->route_error = errno;
        path->failures++;
        path->doubt = DOUBT_DEAD;
    }
    return (path->destination.handle = *route);
}

bool peer_has_no_route(const VerbsPeer *peer)
{
    for (int index = 0; index < peer->path_count; index++)
        if (peer->paths[index].failures < ROUTE_ATTEMPTS)
            return false;
    return true;
}

void verbs_report(const NetPeer *net, RailReport rails[RAILS_MAX])
{
    const VerbsPeer *peer = verbs_peer(net);
    for (int index = 0; index < peer->path_count; index++) {
        const Path *path = &peer->paths[index];
        const Track *track = peer->tracks[index];
        rails[index].sent = path->sent;
        rails[index].received = path->received;
        rails[index].has_bytes_in_flight =
            track && (queue_size(&track->channel.queue) || track->loan_count ||
                      connection_is_busy(track->outgoing));
        if (track || path->sent || path->received)
            snprintf(rails[index].name, sizeof rails[index].name, "%s", path->port->berth.label);
    }
}

void peer_dismantle(VerbsPeer *peer)
{
    FOR_EACH_TRACK (track, peer) {
        loans_abandon(track, false);
        channel_discard(&track->channel);
        free(track->stash);
        free(track);
    }
    for (int own = 0; own < PORTS_MAX; own++)
        for (int other = 0; other < PORTS_MAX; other++)
            if (peer->routes[own][other])
                verbs.ibv_destroy_ah(peer->routes[own][other]);
}
