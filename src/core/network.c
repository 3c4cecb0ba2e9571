/* Starting the network, polling it, and what its links tell the core about peers. */
#include "core/network.h"

#include <stdlib.h>

#include "base/descriptors.h"
#include "base/settings.h"
#include "job/job.h"
#include "link/tcp/tcp.h"

/* Where a poll is a system call, a wait for a neighbour should seldom make it while all is quiet.
 */
enum { QUIET_POLLS = 64, POLLS_TO_SKIP = 15 };

static bool is_spare(const Network *network, const NetLink *link)
{
    return link != network->links[0] && !link->has_peers;
}

static void start_threads(Network *network)
{
    if (network->has_threads)
        return;
    network->has_threads = true;
    helper_start(network->endpoint);
    helper_step_aside(network->endpoint);
    sentry_start(network);
}

static Network *open_network(Endpoint *endpoint)
{
    Network *network = allocate_zeroed(1, sizeof *network);
    uint64_t id = core_peer_id(endpoint, endpoint->self);
    network->endpoint = endpoint;
    list_init(&network->throttled);
    descriptors_make_room();
    network->name.tcp.whereabouts.stack = interfaces_stack();
    network->fabric = network->links[0] = fabric_open(endpoint, id, &network->name);
    if (endpoint->links & LINK_TCP)
        network->tcp = network->links[!!network->fabric] = tcp_type.open(id, &network->name, NULL);
    if (!network->links[0])
        fatal("DUNLIN_TRANSPORTS=%s leaves no link to other hosts; add tcp",
              setting_text(SETTING_TRANSPORTS));
    FOR_EACH_LINK (link, network)
        (*link)->network = network;
    network->spares_polls = network->links[0]->type->polls_in_kernel &&
                            endpoint->links & LINK_SHM && job_join()->local_size > 1;
    return network;
}

void network_listen(Endpoint *endpoint, Reach reach)
{
    reach = smaller(reach, REACH_NETWORK); /* it may be a peer's word */
    if (reach <= (endpoint->network ? endpoint->network->reach : REACH_MEMORY))
        return;
    Network *network = endpoint->network = endpoint->network ?: open_network(endpoint);
    network->reach = reach;
    if (network->tcp)
        tcp_listen(network->tcp, reach == REACH_LOOPBACK);
    /* No kernel answers a fabric's callers while the program computes. */
    if (network->fabric)
        start_threads(network);
    if (network->fabric && network->tcp)
        sentry_watch(network, network->tcp);
}

void network_close(Endpoint *endpoint)
{
    Network *network = endpoint->network;
    if (!network)
        return;
    sentry_stop(network);
    FOR_EACH_LINK (link, network)
        (*link)->type->close(*link);
    free(network);
}

static NetPeer *make_remote(NetLink *link, Peer *peer)
{
    Remote *remote = peer->remote =
        allocate_zeroed(1, offsetof(Remote, link) + link->type->peer_size);
    remote->peer = peer;
    remote->network = link->network;
    remote->type = link->type;
    remote->link = (NetPeer){.link = link,
                             .id = peer->link.id,
                             .is_guest = peer->index >= link->network->endpoint->job_size};
    list_init(&remote->link.unflushed);
    list_init(&remote->throttled);
    start_threads(link->network);
    link->has_peers = true;
    link->type->add_peer(&remote->link);
    peer->throttling = &remote->throttling;
    return &remote->link;
}

/* Both sides come to the same choice, as it depends on their names alone. */
static NetLink *choose_link(const Network *network, const Peer *peer, const NetName *name)
{
    const FabricName *own = &network->name.fabric;
    if (network->fabric && own->kind == name->fabric.kind &&
        network->fabric->type->joins(own, &name->fabric))
        return network->fabric;
    if (!network->tcp || (name->fabric.kind && !name->tcp.whereabouts.count))
        fatal("cannot reach %s %d: no fabric joins the two, and DUNLIN_TRANSPORTS keeps %s from "
              "using tcp",
              peer_noun(network->endpoint, peer->index), peer->index,
              network->tcp ? "it" : "this rank");
    return network->tcp;
}

void network_dial(Endpoint *endpoint, Peer *peer)
{
    Contact contact = address_contact(endpoint, peer->index);
    network_listen(endpoint, contact.reach ?: REACH_NETWORK);
    NetLink *link = choose_link(endpoint->network, peer, &contact.net);
    link->type->dial(make_remote(link, peer), &contact.net);
}

NetPeer *link_find_caller(NetLink *link, uint64_t id)
{
    Endpoint *endpoint = link->network->endpoint;
    Peer *peer = peer_find(endpoint, address_index(endpoint, id));
    if (peer->link.segment || peer->index == endpoint->self)
        return NULL;
    if (!peer->remote)
        return make_remote(link, peer);
    return peer->remote->link.link == link ? &peer->remote->link : NULL;
}

/* A server outlives a client that fails, unless a message between them is left half way. */
bool link_needs(NetPeer *link)
{
    const Remote *remote = remote_of(link);
    const Peer *peer = remote->peer;
    return peer->index < remote->network->endpoint->job_size || !list_is_empty(&peer->busy) ||
           peer->train.length;
}

void link_lost(NetPeer *link, const char *why)
{
    const Remote *remote = remote_of(link);
    fatal("cannot reach %s %d: %s", peer_noun(remote->network->endpoint, remote->peer->index),
          remote->peer->index, why);
}

NOINLINE static bool poll_second(Network *network, NetLink *link, bool thorough)
{
    if (link->has_peers)
        return link->type->poll(link, thorough);
    atomic_store_explicit(&link->is_stirred, false, memory_order_relaxed);
    bool any = link->type->poll(link, true);
    sentry_watch(network, link);
    return any;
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
    NetLink *first = network->links[0], *second = network->links[1];
    any |= first->type->poll(first, thorough);
    if (UNLIKELY(second) &&
        (second->has_peers || atomic_load_explicit(&second->is_stirred, memory_order_relaxed)))
        any |= poll_second(network, second, thorough);
    network->idle_polls = any ? 0 : network->idle_polls + 1;
    network->polls_to_skip =
        network->idle_polls > QUIET_POLLS && (network->spares_polls || !first->has_peers)
            ? POLLS_TO_SKIP
            : 0;
    return any;
}

int64_t network_arm(Network *network)
{
    uint64_t longest = INT64_MAX;
    FOR_EACH_LINK (link, network) {
        if ((*link)->type->arm)
            longest = smaller(longest, (uint64_t)(*link)->type->arm(*link));
        if (!is_spare(network, *link))
            sentry_watch(network, *link);
    }
    return (int64_t)longest;
}

bool network_settle(Network *network, bool is_leaving)
{
    bool is_settled = true;
    FOR_EACH_LINK (link, network)
        is_settled &= (*link)->type->settle(*link, is_leaving);
    return is_settled;
}

const char *remote_report(const Remote *remote, RailReport rails[RAILS_MAX])
{
    memset(rails, 0, RAILS_MAX * sizeof *rails);
    remote->type->report(&remote->link, rails);
    return remote->type->name;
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
