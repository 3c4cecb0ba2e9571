/* Starting the network, polling it, and what its link tells the core about peers. */
#include "core/network.h"

#include <stdlib.h>

#include "base/settings.h"
#include "job/job.h"

/* A poll is a system call, which a wait for a neighbour should seldom make while all is quiet. */
enum { QUIET_POLLS = 64, POLLS_TO_SKIP = 15 };

void network_listen(Endpoint *endpoint, Reach reach)
{
    Network *network = endpoint->network;
    if (reach <= (network ? network->reach : REACH_MEMORY))
        return;
    if (!(endpoint->links & LINK_TCP))
        fatal("DUNLIN_TRANSPORTS=%s leaves no link to other hosts; add tcp",
              setting_text(SETTING_TRANSPORTS));
    if (!network) {
        network = endpoint->network = allocate_zeroed(1, sizeof *network);
        network->endpoint = endpoint;
        network->has_neighbours = endpoint->links & LINK_SHM && job_join()->local_size > 1;
        list_init(&network->throttled);
        tcp_open_link(&network->link, core_peer_id(endpoint, endpoint->self));
    }
    network->reach = reach == REACH_LOOPBACK ? REACH_LOOPBACK : REACH_NETWORK;
    tcp_listen(&network->link, reach == REACH_LOOPBACK);
}

void network_close(Endpoint *endpoint)
{
    if (endpoint->network)
        tcp_close_link(&endpoint->network->link);
    free(endpoint->network);
}

static TcpPeer *make_remote(Network *network, Peer *peer)
{
    Endpoint *endpoint = network->endpoint;
    Remote *remote = peer->remote = allocate_zeroed(1, sizeof *remote);
    remote->peer = peer;
    remote->network = network;
    list_init(&remote->throttled);
    if (list_is_empty(&network->link.everyone)) {
        helper_start(endpoint);
        helper_step_aside(endpoint);
        tcp_start_sentry(&network->link);
    }
    tcp_add_peer(&network->link, &remote->link, peer->link.id);
    peer->throttling = &remote->throttling;
    return &remote->link;
}

void network_dial(Endpoint *endpoint, Peer *peer)
{
    Contact contact = address_contact(endpoint, peer->index);
    network_listen(endpoint, contact.reach ?: REACH_NETWORK);
    tcp_dial(make_remote(endpoint->network, peer), &contact.tcp);
}

static Network *network_of(TcpLink *link)
{
    return CONTAINER_OF(link, Network, link);
}

TcpPeer *link_find_caller(TcpLink *link, uint64_t id)
{
    Endpoint *endpoint = network_of(link)->endpoint;
    Peer *peer = peer_find(endpoint, address_index(endpoint, id));
    if (peer->link.segment || peer->index == endpoint->self)
        return NULL;
    return peer->remote ? &peer->remote->link : make_remote(network_of(link), peer);
}

/* A server outlives a client that fails, unless a message between them is left half way. */
bool link_needs(TcpPeer *link)
{
    const Remote *remote = remote_of(link);
    const Peer *peer = remote->peer;
    return peer->index < remote->network->endpoint->job_size || !list_is_empty(&peer->busy) ||
           peer->train.length;
}

void link_lost(TcpPeer *link, const char *why)
{
    Remote *remote = remote_of(link);
    int index = remote->peer->index;
    fatal("cannot reach %s %d: %s", index < remote->network->endpoint->job_size ? "rank" : "peer",
          index, why);
}

void link_stirred(TcpLink *link)
{
    shm_wake(network_of(link)->endpoint->link.segment);
}

void link_neglected(TcpLink *link)
{
    link_stirred(link);
    helper_nudge(network_of(link)->endpoint->board);
}

bool network_poll(Network *network, bool thorough)
{
    bool any = (network->endpoint->in_burst || network->left_at) && network_flush(network);
    network->in_progress = true;
    network->bursts++;
    if (!thorough && network->polls_to_skip) {
        network->polls_to_skip--;
        return any;
    }
    network->unpolled = 0;
    any |= tcp_poll(&network->link, thorough);
    network->idle_polls = any ? 0 : network->idle_polls + 1;
    network->polls_to_skip =
        network->has_neighbours && network->idle_polls > QUIET_POLLS ? POLLS_TO_SKIP : 0;
    return any;
}

static void tell_throttling(Network *network, Remote *remote, bool throttling)
{
    if (!remote->link.is_gone)
        send_packet(network->endpoint, remote->peer, PACKET_THROTTLE, (PacketHeader){throttling, 0},
                    NULL, 0);
}

void network_throttle(Network *network, Remote *remote)
{
    if (!list_is_empty(&remote->throttled))
        return;
    list_append(&network->throttled, &remote->throttled);
    tell_throttling(network, remote, true);
}

void network_unthrottle(Network *network)
{
    LIST_FOR_EACH (node, &network->throttled) {
        list_withdraw(node);
        tell_throttling(network, CONTAINER_OF(node, Remote, throttled), false);
    }
}
