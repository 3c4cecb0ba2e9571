/* Peers on other hosts. An endpoint has no Network until it needs one, and pays nothing till then.
 */
#pragma once

#include "base/fatal.h"
#include "core/endpoint.h"

/* What a rail has delivered lately, and in how much time with bytes under way. */
typedef struct {
    uint64_t bytes;
    int64_t time, since;
} Pace;

struct Remote {
    Peer *peer;
    Network *network;
    const NetType *type; /* of its link */
    uint64_t last_burst; /* the network's `bursts` at the last write, */
    int64_t last_write;  /* and the time */
    atomic_bool throttling;
    List throttled; /* in the network's list while it has been told to send envelopes only */
    Pace paces[RAILS_MAX];
    NetPeer link; /* and the rest of the link's structure */
};

typedef struct {
    pthread_t thread;
    int events, timer;
    atomic_bool stopping;
    bool started;
} Sentry;

struct Network {
    Endpoint *endpoint;
    /* The fabric if there is one, then TCP if it is allowed. TCP behind a fabric serves the peers
     * that the fabric does not join, and until there is one, the sentry alone watches it. */
    NetLink *links[3];
    bool in_progress, is_serving, spares_polls, has_threads;
    unsigned idle_polls, polls_to_skip;
    uint64_t bursts;   /* each call that waits, tests or probes ends one */
    uint64_t unpolled; /* bytes sent since the last look for news */
    int64_t left_at;   /* when the program left work here, or 0 if it has been back since */
    int64_t alarm;
    unsigned punctual; /* how often in a row it came back before an alarm would ring */
    List throttled;
    Reach reach;
    NetLink *fabric, *tcp;
    NetName name;
    Sentry sentry;
};

#define FOR_EACH_LINK(link, network) for (NetLink *const *link = (network)->links; *link; link++)

static inline Remote *remote_of(NetPeer *link)
{
    return CONTAINER_OF(link, Remote, link);
}

/* fabric.c. Returns NULL if the endpoint is to have none. */
NetLink *fabric_open(const Endpoint *endpoint, uint64_t id, NetName *own);

/* network.c: setting up, polling, and flow control */
void network_listen(Endpoint *endpoint, Reach reach);
void network_dial(Endpoint *endpoint, Peer *peer);
void network_close(Endpoint *endpoint);
bool network_poll(Network *network, bool thorough);
int64_t network_arm(Network *network); /* before a sleep; returns how long that may last */
bool network_settle(Network *network, bool is_leaving); /* see NetType's `settle` */
void network_throttle(Network *network, Remote *remote);
void network_unthrottle(Network *network);

/* Returns the name of the peer's link. Rails of different peers that have one name are one. */
const char *remote_report(const Remote *remote, RailReport rails[RAILS_MAX]);

/* batch.c: when packets leave */
bool network_flush(Network *network);
void network_alert(Network *network); /* has the helper look in soon, if the program has left */
void remote_note_output(const Remote *remote); /* that its link may hold for a flush */
bool remote_send_train(Remote *remote, Tag tag, Buffer buffer);

/* stripe.c */
bool stripe_next(Endpoint *endpoint, Transfer *send); /* false if no rail is ready for it */

/* sentry.c */
void sentry_start(Network *network);
void sentry_watch(Network *network, NetLink *link); /* until it next has work, and wakes sleepers */
void sentry_set_alarm(Network *network, int64_t nanoseconds); /* for the helper, unless set anew */
void sentry_stop(Network *network);
