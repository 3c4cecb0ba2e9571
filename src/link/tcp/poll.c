/* Opening and closing the link, and finding which of its sockets need attention. */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/random.h"
#include "link/tcp/rail.h"

enum { EVENTS_FOR_EACH_POLL = 32, CALLS_FOR_EACH_POLL = 16 };

/* A rail that alone has brought the last few packets is read without asking epoll first. */
enum { HOT_STREAK = 4, HOT_POLLS = 32 };

/* An event's data is a rail, or the index of a door. */
static void listen_for(TcpLink *link, int operation, int socket, uint32_t events, uintptr_t data)
{
    if (epoll_ctl(link->net.events, operation, socket,
                  &(struct epoll_event){events, {.u64 = data}}))
        fatal("cannot watch a socket: %m");
}

void rail_listen_for(Rail *rail, int operation, uint32_t events)
{
    listen_for(rail->peer->link, operation, rail->socket, events, (uintptr_t)rail);
}

void rail_hang_up(Rail *rail, RailState next)
{
    TcpLink *link = rail->peer->link;
    if (rail->socket >= 0) {
        /* A child of fork may hold the socket too. */
        epoll_ctl(link->net.events, EPOLL_CTL_DEL, rail->socket, NULL);
        shutdown(rail->socket, SHUT_RDWR);
        close(rail->socket);
    }
    if (link->pipe.user == rail)
        pipe_close(&link->pipe);
    if (link->hot == rail)
        link->streak = 0;
    free(rail->stash);
    rail->stash = NULL;
    rail->socket = -1;
    rail->ticks = 0;
    rail->state = next;
}

static NetLink *tcp_open(uint64_t id, NetName *own, Excuse *excuse)
{
    (void)excuse;
    TcpLink *link = allocate(sizeof *link);
    *link = (TcpLink){
        .id = id, .name = &own->tcp, .input = allocate(INPUT_SIZE + 2 * PACKET_PAYLOAD_MAX)};
    own->tcp.secret = (Secret){{random_bits(), random_bits()}};
    descriptors_make_room();
    net_link_init(&link->net, &tcp_type, epoll_create1(EPOLL_CLOEXEC));
    if (link->net.events < 0)
        fatal("cannot watch sockets: %m");
    list_init(&link->watched);
    list_init(&link->everyone);
    return &link->net;
}

void tcp_listen(NetLink *net, bool this_host_only)
{
    TcpLink *link = tcp_link(net);
    descriptors_make_room();
    int listener = interfaces_listen(this_host_only, &link->name->whereabouts);
    if (listener < 0)
        fatal("cannot listen for TCP connections: %m");
    Door *door = &link->doors[link->door_count];
    door_open(door, listener, link->name->secret);
    listen_for(link, EPOLL_CTL_ADD, door->events, EPOLLIN, (uintptr_t)link->door_count++);
}

static void tcp_add_peer(NetPeer *net)
{
    TcpPeer *peer = tcp_peer(net);
    peer->link = tcp_link(net->link);
    FOR_EACH_RAIL (rail, peer)
        *rail = (Rail){.peer = peer, .socket = -1};
    list_init(&peer->watched);
    list_append(&peer->link->everyone, &peer->everyone);
}

static void tcp_close(NetLink *net)
{
    TcpLink *link = tcp_link(net);
    LIST_FOR_EACH (node, &link->everyone) {
        TcpPeer *peer = CONTAINER_OF(node, TcpPeer, everyone);
        FOR_EACH_RAIL (rail, peer) {
            rail_hang_up(rail, RAIL_GONE);
            queue_clear(&rail->queue);
        }
        queue_clear(&peer->waiting);
    }
    for (int index = 0; index < link->door_count; index++)
        door_close(&link->doors[index]);
    pipe_close(&link->pipe);
    close(link->net.events);
    free(link->input);
    free(link);
}

void peer_watch(TcpPeer *peer)
{
    if (LIKELY(!list_is_empty(&peer->watched)))
        return;
    list_append(&peer->link->watched, &peer->watched);
    atomic_store_explicit(&peer->link->net.wants_ticks, true, memory_order_relaxed);
}

static void tick(TcpLink *link)
{
    if (!net_take_tick(&link->net, clock_now()))
        return;
    LIST_FOR_EACH (node, &link->watched)
        if (!peer_tick(CONTAINER_OF(node, TcpPeer, watched)))
            list_withdraw(node);
    atomic_store_explicit(&link->net.wants_ticks, !list_is_empty(&link->watched),
                          memory_order_relaxed);
}

static void handle(TcpLink *link, Rail *rail, uint32_t events)
{
    if (rail->state != RAIL_UP) {
        dial_advance(rail);
        return;
    }
    if (events & EPOLLOUT && rail->is_blocked) {
        rail->is_blocked = false;
        peer_mark_unflushed(rail->peer);
    } else if (events & EPOLLOUT) {
        rail->awaits_room = false;
        rail_listen_for(rail, EPOLL_CTL_MOD, EPOLLIN);
    }
    if (events & ~EPOLLOUT) {
        link->streak = rail == link->hot ? link->streak + 1 : 0;
        link->hot = rail;
        rail_read(rail);
    }
}

static bool tcp_poll(NetLink *net, bool thorough)
{
    TcpLink *link = tcp_link(net);
    if (!thorough && link->streak >= HOT_STREAK && !net->stalled && ++link->polls % HOT_POLLS)
        return rail_read(link->hot);
    struct epoll_event events[EVENTS_FOR_EACH_POLL];
    int count = epoll_wait(link->net.events, events, EVENTS_FOR_EACH_POLL, 0);
    for (int index = 0; index < count; index++) {
        uintptr_t data = events[index].data.u64;
        if (data >= COUNT_OF(link->doors))
            handle(link, (Rail *)data, events[index].events);
        else
            for (int calls = 0; calls < CALLS_FOR_EACH_POLL; calls++)
                if (!dial_answer(link, &link->doors[data]))
                    break;
    }
    if (!list_is_empty(&link->watched))
        tick(link);
    return count > 0;
}

const NetType tcp_type = {
    .name = "tcp",
    .peer_size = sizeof(TcpPeer),
    .batch_max = BATCH_MAX,
    .polls_in_kernel = true,
    .open = tcp_open,
    .close = tcp_close,
    .add_peer = tcp_add_peer,
    .dial = tcp_dial,
    .reserve = tcp_reserve,
    .commit = tcp_commit,
    .write = tcp_write,
    .flush = tcp_flush,
    .send_long = tcp_send_long,
    .load = tcp_load,
    .stripe = tcp_stripe,
    .poll = tcp_poll,
    .settle = tcp_settle,
    .report = tcp_report,
};
