/* The table of peers. One that was never spoken to is a null pointer in it. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/descriptors.h"
#include "base/fatal.h"
#include "core/network.h"

Peer *peer_find(Endpoint *endpoint, int index)
{
    if (LIKELY(endpoint->peers[index]))
        return endpoint->peers[index];
    Peer *peer = allocate_zeroed(1, sizeof *peer);
    peer->index = index;
    peer->link.id = core_peer_id(endpoint, index);
    list_init(&peer->backlog);
    list_init(&peer->offered);
    list_init(&peer->sending);
    list_init(&peer->receiving);
    list_init(&peer->in_pieces);
    list_init(&peer->busy);
    return endpoint->peers[index] = peer;
}

ShmPeer *link_find_peer(ShmLink *link, uint64_t id)
{
    Endpoint *endpoint = CONTAINER_OF(link, Endpoint, link);
    return &peer_find(endpoint, address_index(endpoint, id))->link;
}

void peer_greet(Endpoint *endpoint, Peer *peer)
{
    Contact self = address_contact(endpoint, endpoint->self);
    send_packet(endpoint, peer, PACKET_HELLO, (PacketHeader){}, &self, sizeof self);
}

COLD Peer *peer_try_connect(Endpoint *endpoint, int index)
{
    Peer *peer = peer_find(endpoint, index);
    if (core_peer_is_local(endpoint, index)) {
        SharedName name = address_shared_name(endpoint, index);
        descriptors_make_room();
        if (!shm_connect(&endpoint->link, &peer->link, &name))
            return NULL;
        peer->throttling = &peer_board(peer)->throttling;
    } else {
        network_dial(endpoint, peer);
    }
    if (index >= endpoint->job_size)
        peer_greet(endpoint, peer);
    return peer;
}

bool core_try_connect(Endpoint *endpoint, int index)
{
    const Peer *peer = endpoint->peers[index];
    return (peer && peer->throttling) || peer_try_connect(endpoint, index);
}

COLD Peer *peer_connect_slowly(Endpoint *endpoint, int index)
{
    Peer *peer = peer_try_connect(endpoint, index);
    if (peer)
        return peer;
    int cause = errno;
    bool is_shortage = cause == ENOMEM || cause == EMFILE || cause == ENFILE;
    /* A rank that died is for the launcher to name; give it the time to end the job. */
    for (struct timespec left = {.tv_sec = 1}; !is_shortage && nanosleep(&left, &left);)
        continue;
    fatal("cannot map the memory of %s %d through /proc: %s%s", peer_noun(endpoint, index), index,
          strerror(cause),
          is_shortage ? "" : "; it has exited, or belongs to another user or PID namespace");
}

void peer_mark_busy(Endpoint *endpoint, Peer *peer)
{
    peer->quiet_since = 0;
    if (list_is_empty(&peer->busy))
        list_append(&endpoint->busy_peers, &peer->busy);
}

void peers_free(Endpoint *endpoint)
{
    for (int index = 0; index < endpoint->peer_count; index++) {
        Peer *peer = endpoint->peers[index];
        if (!peer)
            continue;
        shm_disconnect(&endpoint->link, &peer->link);
        free(peer->remote);
        free(peer->contact);
        free(peer->chooser);
        views_free(peer->views);
        free(peer->pipeline);
        free(peer);
    }
    free(endpoint->peers);
    free(endpoint->guests.contacts);
    free(endpoint->guests.slots);
}

int core_peer_count(const Endpoint *endpoint)
{
    return endpoint->peer_count;
}

bool core_peer_is_crowded(Endpoint *endpoint, int index)
{
    return index == endpoint->self ? endpoint->crowded
                                   : peer_board(peer_connect(endpoint, index))->crowded;
}

bool core_can_access(Endpoint *endpoint, int index)
{
    return core_peer_is_local(endpoint, index) &&
           shm_can_access(&peer_connect(endpoint, index)->link);
}

bool core_access(Endpoint *endpoint, int index, bool write, const struct iovec *local,
                 int local_count, const struct iovec *remote, int remote_count)
{
    return shm_access(&peer_connect(endpoint, index)->link, write, local, local_count, remote,
                      remote_count);
}
