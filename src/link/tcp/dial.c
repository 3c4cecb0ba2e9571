/* Making connections, one for each rail, through the peer's door (base/door.h). A claim gives the
 * caller's identity, the rail, and whether there are more.
 *
 * If both sides call at once, the lower identity stays the caller, provided it has got through.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "link/tcp/rail.h"

enum { PATIENCE = 18 * TICKS_FOR_SECOND, ATTEMPT = 4 * TICKS_FOR_SECOND };

static Visit visit_of(const Rail *rail)
{
    const TcpPeer *peer = rail->peer;
    return (Visit){peer->name.secret,
                   peer->name.whereabouts.addresses[rail->address],
                   {peer->link->id, (uint32_t)rail_index(rail), peer->has_many_rails}};
}

static int next_address(const Rail *rail, int after)
{
    const Whereabouts *whereabouts = &rail->peer->name.whereabouts;
    for (int index = after + 1; index < whereabouts->count; index++)
        if (whereabouts->interface[index] == rail_index(rail) &&
            interfaces_may_reach(whereabouts, index))
            return index;
    return -1;
}

/* Tries the rail's addresses after the one given. When none is left, it rests until a tick. */
static void attempt(Rail *rail, int after)
{
    const Whereabouts *whereabouts = &rail->peer->name.whereabouts;
    rail_hang_up(rail, RAIL_RESTING);
    while ((after = next_address(rail, after)) >= 0) {
        descriptors_make_room();
        rail->socket = interfaces_dial(whereabouts->addresses[after], whereabouts->port);
        if (rail->socket >= 0) {
            rail->address = after;
            rail->state = RAIL_DIALLING;
            rail_listen_for(rail, EPOLL_CTL_ADD, EPOLLOUT);
            return;
        }
        rail->error = errno;
    }
}

static void give_up_address(Rail *rail, int error)
{
    rail->error = error;
    attempt(rail, rail->address);
}

void tcp_dial(NetPeer *net, const NetName *name)
{
    TcpPeer *peer = tcp_peer(net);
    peer->name = name->tcp;
    peer->name.whereabouts.count = (uint8_t)smaller(name->tcp.whereabouts.count, ADDRESSES_MAX);
    peer->role = ROLE_CALLER;
    peer->patience = PATIENCE;
    int rails = 0;
    FOR_EACH_RAIL (rail, peer) {
        if (next_address(rail, -1) >= 0) {
            attempt(rail, -1);
            rails++;
        }
    }
    peer->has_many_rails = rails > 1;
    peer_watch(peer);
}

void dial_advance(Rail *rail)
{
    if (rail->state != RAIL_DIALLING && rail->state != RAIL_GREETED)
        return;
    Visit visit = visit_of(rail);
    int error = rail->state == RAIL_DIALLING ? door_greet(rail->socket, &visit)
                                             : door_hear_welcome(rail->socket, &visit);
    if (error == EAGAIN)
        return;
    if (error) {
        give_up_address(rail, error);
    } else if (rail->state == RAIL_GREETED) {
        rail_come_up(rail);
    } else {
        rail->state = RAIL_GREETED;
        rail_listen_for(rail, EPOLL_CTL_MOD, EPOLLIN);
    }
}

static bool has_been_heard(const Rail *rail)
{
    return rail->state == RAIL_GREETED && !rail_is_silent(rail);
}

static bool has_got_through(TcpPeer *peer)
{
    bool any = false;
    FOR_EACH_RAIL (rail, peer)
        any |= has_been_heard(rail);
    return any;
}

void dial_tick(TcpPeer *peer)
{
    /* A listener that says nothing may be a peer that is computing. */
    bool may_wait = peer->rails_up || !peer->has_connected;
    if (peer->patience && (peer->has_connected || !has_got_through(peer)))
        peer->patience--;
    FOR_EACH_RAIL (rail, peer) {
        if (!rail_is_pending(rail) || (may_wait && has_been_heard(rail)))
            continue;
        if (!peer->patience) {
            rail_give_up(rail);
        } else if (rail->state == RAIL_RESTING) {
            attempt(rail, -1);
        } else if (++rail->ticks > ATTEMPT) {
            give_up_address(rail, ETIMEDOUT);
        }
    }
}

/* Returns the rail that the call is to be, or NULL. */
static Rail *consider(TcpLink *link, Claim claim)
{
    NetPeer *net = claim.path < RAILS_MAX ? link_find_caller(&link->net, claim.caller) : NULL;
    if (!net || net->is_gone)
        return NULL;
    TcpPeer *peer = tcp_peer(net);
    if (peer->role == ROLE_CALLER) {
        if (peer->has_connected || (link->id < net->id && has_got_through(peer)))
            return NULL;
        FOR_EACH_RAIL (rail, peer)
            rail_hang_up(rail, RAIL_UNUSED);
    }
    if (peer->role != ROLE_CALLED)
        peer->patience = claim.detail ? PATIENCE : 0;
    peer->role = ROLE_CALLED;
    return peer->rails[claim.path].state == RAIL_UNUSED ? &peer->rails[claim.path] : NULL;
}

bool dial_answer(TcpLink *link, Door *door)
{
    Visit visit;
    int socket = door_admit(door, &visit);
    if (socket < 0)
        return false;
    Rail *rail = consider(link, visit.claim);
    if (!rail) {
        close(socket);
        return true;
    }
    door_welcome(socket, &visit);
    rail->socket = socket;
    rail_listen_for(rail, EPOLL_CTL_ADD, EPOLLIN);
    rail_come_up(rail);
    return true;
}
