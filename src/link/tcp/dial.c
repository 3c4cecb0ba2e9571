/* Making connections. The caller says hello, with proof that it knows the listener's secret, and
 * the listener's welcome proves the same. A proof holds only for the address that was dialled, so a
 * stranger who answers at another learns nothing of use.
 *
 * If both sides call at once, the lower identity stays the caller, provided it has got through.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/tcp/rail.h"

enum { PATIENCE = 18 * TICKS_FOR_SECOND, ATTEMPT = 4 * TICKS_FOR_SECOND };

/* It differs between versions of the protocol, and between byte orders. */
static const uint32_t mark = 0x646e6c01;

typedef struct {
    uint32_t mark;
    uint16_t rail, rails;
    uint64_t caller, proof;
} Hello;

const int hello_length = sizeof(Hello);

typedef enum { PROOF_HELLO, PROOF_WELCOME } Proof;

static uint64_t prove(Proof proof, Secret secret, IpAddress address, uint64_t caller, int rail)
{
    uint64_t words[] = {proof, address.words[0], address.words[1], caller, (uint64_t)rail};
    return siphash(secret, words, COUNT_OF(words));
}

static uint64_t prove_as_caller(Proof proof, const Rail *rail)
{
    const TcpPeer *peer = rail->peer;
    return prove(proof, peer->name.secret, peer->name.whereabouts.addresses[rail->address],
                 peer->link->id, rail_index(rail));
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
        IpAddress address = whereabouts->addresses[after];
        while ((rail->socket = interfaces_dial(address, whereabouts->port)) < 0 && errno == EMFILE)
            descriptors_raise_limit();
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
    FOR_EACH_RAIL (rail, peer)
        if (next_address(rail, -1) >= 0)
            attempt(rail, -1);
    peer_watch(peer);
}

static void say_hello(Rail *rail)
{
    Hello hello = {mark, (uint16_t)rail_index(rail), 0, rail->peer->link->id,
                   prove_as_caller(PROOF_HELLO, rail)};
    FOR_EACH_RAIL (other, rail->peer)
        hello.rails += other->state != RAIL_UNUSED;
    if (send(rail->socket, &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello) {
        rail->state = RAIL_GREETED;
        rail_listen_for(rail, EPOLL_CTL_MOD, EPOLLIN);
    } else if (errno != EAGAIN) {
        give_up_address(rail, errno);
    }
}

static void hear_welcome(Rail *rail)
{
    uint64_t welcome = 0;
    ssize_t got = recv(rail->socket, &welcome, sizeof welcome, 0);
    if (got == sizeof welcome && welcome == prove_as_caller(PROOF_WELCOME, rail))
        rail_come_up(rail);
    else if (got >= 0 || errno != EAGAIN)
        give_up_address(rail, got < 0 ? errno : ECONNREFUSED);
}

void dial_advance(Rail *rail)
{
    if (rail->state == RAIL_DIALLING)
        say_hello(rail);
    else if (rail->state == RAIL_GREETED)
        hear_welcome(rail);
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
static Rail *consider(TcpLink *link, const Hello *hello)
{
    NetPeer *net = link_find_caller(&link->net, hello->caller);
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
        peer->patience = hello->rails > 1 ? PATIENCE : 0;
    peer->role = ROLE_CALLED;
    return peer->rails[hello->rail].state == RAIL_UNUSED ? &peer->rails[hello->rail] : NULL;
}

bool door_answer(TcpLink *link, Door *door)
{
    Hello hello;
    int socket = door_admit(door, &hello);
    if (socket < 0)
        return false;
    IpAddress address = interfaces_address_of(socket);
    Secret secret = link->name->secret;
    bool is_known = hello.mark == mark && hello.rail < RAILS_MAX &&
                    hello.proof == prove(PROOF_HELLO, secret, address, hello.caller, hello.rail);
    Rail *rail = is_known ? consider(link, &hello) : NULL;
    if (!rail) {
        close(socket);
        return true;
    }
    uint64_t welcome = prove(PROOF_WELCOME, secret, address, hello.caller, hello.rail);
    send(socket, &welcome, sizeof welcome, MSG_NOSIGNAL);
    rail->socket = socket;
    rail_listen_for(rail, EPOLL_CTL_ADD, EPOLLIN);
    rail_come_up(rail);
    return true;
}
