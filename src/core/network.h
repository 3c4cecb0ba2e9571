/* Peers on other hosts. An endpoint has no Network until it needs one, and pays nothing till then.
 */
#pragma once

#include "core/endpoint.h"

/* What a rail has delivered lately, and in how much time with bytes under way. */
typedef struct {
    uint64_t bytes;
    int64_t time, since;
} Pace;

struct Remote {
    Peer *peer;
    Network *network;
    uint64_t last_burst; /* the network's `bursts` at the last write, */
    int64_t last_write;  /* and the time */
    atomic_bool throttling;
    List throttled; /* in the network's list while it has been told to send envelopes only */
    TcpPeer link;
    Pace paces[RAILS_MAX];
};

struct Network {
    Endpoint *endpoint;
    bool in_progress, is_serving, has_neighbours;
    unsigned idle_polls, polls_to_skip;
    uint64_t bursts;   /* each call that waits, tests or probes ends one */
    uint64_t unpolled; /* bytes sent since the last look for news */
    int64_t left_at;   /* when the program left work here, or 0 if it has been back since */
    int64_t alarm;
    unsigned punctual; /* how often in a row it came back before an alarm would ring */
    List throttled;
    Reach reach;
    TcpLink link;
};

static inline Remote *remote_of(TcpPeer *link)
{
    return CONTAINER_OF(link, Remote, link);
}

/* network.c: setting up, polling, and flow control */
void network_listen(Endpoint *endpoint, Reach reach);
void network_dial(Endpoint *endpoint, Peer *peer);
void network_close(Endpoint *endpoint);
bool network_poll(Network *network, bool thorough);
void network_throttle(Network *network, Remote *remote);
void network_unthrottle(Network *network);

/* batch.c: when packets leave */
bool network_flush(Network *network);
void network_alert(Network *network); /* has the helper look in soon, if the program has left */
bool remote_send_train(Remote *remote, Tag tag, Buffer buffer);

/* stripe.c */
bool stripe_next(Endpoint *endpoint, Transfer *send); /* false if no rail is ready for it */
