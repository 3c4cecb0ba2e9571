/* The link for InfiniBand and RoCE.
 *
 * It is connectionless: frames travel in unreliable datagrams, and a channel makes them reliable.
 * A *path* is a pair of ports that reach each other, and each path to a peer has a *track*, which
 * is a channel. Packets keep to track 0, and striped ones take any. A track whose path is dead goes
 * on over another, so nothing is replayed.
 *
 * RDMA is only ever a shortcut. Whatever it declines or fails to move is copied through the track.
 */
#pragma once

#include "link/verbs/channel.h"
#include "link/verbs/pin.h"

/* On the wire. A datagram is a Heading, then perhaps an Introduction, then a Report or frames. */

typedef struct {
    uint32_t handle : 29; /* the receiver's for the sender; 0 until that is known */
    uint32_t track : 2;
    uint32_t is_introduced : 1;
    Preamble preamble;
} Heading;

/* It goes with every datagram until one comes back that uses the handle. */
typedef struct {
    uint64_t secret; /* the receiver's */
    uint64_t id, handle;
    VerbsName name;
} Introduction;

enum {
    FRAME_PIECE = FRAME_OWN, /* a Notice, and after the frame its `piece` bytes, padded */
    FRAME_LOAN,              /* a Notice of bytes to read by RDMA */
    FRAME_RETURN,            /* a loan, and whether it must be copied after all */
    FRAME_CONNECT,           /* Terms */
    FRAME_CONNECTED,         /* Terms, with no queue pair for a refusal */
    FRAME_RECALL,            /* asks that a connection be given up if it is idle */
    FRAME_HANG_UP,
    FRAME_FAREWELL, /* all that went before has arrived, and the sender may exit */
    FRAME_NOTHING,
};

/* With its frame's header, it describes a long packet. */
typedef struct {
    uint32_t kind, length, arrived, piece;
    uint32_t loan; /* 0 unless it is striped */
    uint32_t key;
    uint64_t address;
} Notice;

typedef struct {
    uint32_t queue_pair, first_packet, reads, unused;
} Terms;

/* In memory. */

typedef struct VerbsLink VerbsLink;
typedef struct VerbsPeer VerbsPeer;
typedef struct Connection Connection;

/* Doubt grows with each tick in which the peer answers on other paths alone. */
enum { DOUBT_DEAD = TICKS_FOR_SECOND };

typedef struct {
    Port *port;
    Destination destination; /* its handle is NULL until it is needed */
    PortPair pair;
    uint8_t doubt, failures; /* to find a route */
    uint64_t sent, received;
} Path;

typedef struct {
    VerbsPeer *peer;
    int index;
    int arrived_by;        /* a path */
    unsigned asked_on;     /* a bit for each path that is owed a report */
    bool has_arrivals;     /* since the last sweep */
    List watched, stalled; /* each is empty, or in the link's list of that name */

    LongPacket arriving;
    uint32_t piece_left, arriving_loan;
    unsigned char *stash; /* the start of a frame */
    uint32_t stashed;

    List loans;
    int loan_count, copy_count;
    uint32_t last_loan;
    uint64_t striped;
    Connection *outgoing, *incoming;
    int64_t rdma_rests_until;

    uint32_t oldest_at_tick;
    int stuck_ticks;
    Channel channel;
} Track;

struct VerbsPeer {
    NetPeer net;
    VerbsLink *link;
    Track *tracks[PORTS_MAX]; /* NULL until used, but for the first */
    int path_count;
    uint32_t mtu;                           /* the least of the paths' */
    uint32_t handle, own_handle;            /* its for this side, and this side's for it */
    bool knows_us, was_heard, has_answered; /* the second, since the last tick */
    bool has_chores;                        /* more to flush than packets */
    bool said_farewell, was_bidden_farewell;
    int silence, doom; /* in ticks */
    int route_error;
    Path paths[PORTS_MAX];
    VerbsName name;
    struct ibv_ah *routes[PORTS_MAX][PORTS_MAX];
};

/* Connections of one direction, the longest unused first. */
typedef struct {
    List all;
    int count;
} ConnectionPool;

struct VerbsLink {
    NetLink net;
    int port_count;
    unsigned polls;
    uint8_t credit;
    List watched;      /* tracks that await or owe a confirmation */
    List stalled;      /* tracks with bytes that cannot leave yet */
    int64_t now;       /* as of the last sweep */
    int patience;      /* ticks for which a peer that must be there may stay silent */
    int down_ticks;    /* with every port down */
    VerbsPeer **peers; /* by handle, less one */
    uint32_t peer_count;
    bool uses_rdma;
    int connections_max; /* in each pool */
    ConnectionPool outgoing, incoming;
    unsigned accesses;
    Pins pins;
    uint64_t id;
    VerbsName name;
    Port ports[PORTS_MAX];
};

static inline VerbsPeer *verbs_peer(const NetPeer *peer)
{
    return CONTAINER_OF(peer, VerbsPeer, net);
}

static inline VerbsLink *verbs_link(const NetLink *link)
{
    return CONTAINER_OF(link, VerbsLink, net);
}

static inline bool path_is_alive(const Path *path)
{
    return path->doubt < DOUBT_DEAD && !path->port->is_down;
}

static inline enum ibv_mtu path_mtu(const VerbsPeer *peer, const Path *path)
{
    return smaller(path->port->berth.name.mtu, peer->name.ports[path->pair.other].mtu);
}

static inline void peer_mark_chores(VerbsPeer *peer)
{
    peer->has_chores = true;
    net_mark_unflushed(&peer->net);
}

static inline void track_owe_report(Track *track)
{
    track->asked_on |= 1U << track->arrived_by;
    peer_mark_chores(track->peer);
}

static inline void track_watch(Track *track)
{
    if (list_is_empty(&track->watched))
        list_append(&track->peer->link->watched, &track->watched);
}

#define FOR_EACH_TRACK(track, peer)                                                                \
    for (Track **next_ = (peer)->tracks, *track; next_ < (peer)->tracks + PORTS_MAX; next_++)      \
        if ((track = *next_))

#define FOR_EACH_PORT(port, link)                                                                  \
    for (Port *port = (link)->ports; port < (link)->ports + (link)->port_count; port++)

/* peer.c */
void verbs_add_peer(NetPeer *net);
void verbs_dial(NetPeer *net, const NetName *name);
void verbs_report(const NetPeer *net, RailReport rails[RAILS_MAX]);
void peer_learn_name(VerbsPeer *peer, const VerbsName *name);
Track *peer_track(VerbsPeer *peer, int index);
bool path_find_route(VerbsPeer *peer, Path *path);
bool peer_has_no_route(const VerbsPeer *peer);
void peer_dismantle(VerbsPeer *peer); /* once no port can be sending to it */

/* send.c */
void *verbs_reserve(NetPeer *net, uint32_t length);
uint64_t verbs_commit(NetPeer *net, unsigned kind, PacketHeader header, uint32_t length);
void verbs_write(NetPeer *net);
bool verbs_flush(NetPeer *net);
void verbs_send_long(NetPeer *net, unsigned kind, Buffer body);
void track_send_own(Track *track, unsigned kind, PacketHeader header, const void *body,
                    uint32_t length);
void track_send_piece(Track *track, PacketHeader header, Notice notice, Buffer data,
                      uint64_t offset);
void track_send_report(Track *track, int path, bool wants_one); /* unless the port is full */
int track_path(const Track *track);                             /* that it takes now */
void track_set_stalled(Track *track, bool is_stalled);
void link_retry_stalled(VerbsLink *link);
void link_post(VerbsLink *link);

/* receive.c. It does not trust the bytes, which are aligned to 8. */
void datagram_take(VerbsLink *link, const Port *port, uint32_t source, Slice datagram);

/* watch.c */
void link_share_credit(VerbsLink *link, unsigned senders);
void link_sweep(VerbsLink *link, int64_t now); /* if that is due */
int64_t link_time_to_sweep(VerbsLink *link, int64_t now);
void peer_refuse_output(VerbsPeer *peer); /* of one that is gone */
bool verbs_settle(NetLink *net, bool is_leaving);

/* loan.c */
bool verbs_reaches_gpu(NetPeer *net, Buffer buffer, bool is_send);
void verbs_load_rails(const NetPeer *net, RailLoad rails[RAILS_MAX]);
void verbs_stripe(NetPeer *net, int rail, unsigned kind, PacketHeader header, Buffer data,
                  uint64_t offset, uint32_t length);
bool loans_copy_more(Track *track);
void loan_fetch(Track *track, LongPacket packet, const Notice *notice);
void loan_give_back(Track *track, uint32_t id, bool must_copy);
void loan_take_return(Track *track, uint32_t id, bool must_copy);
void loans_abandon(Track *track, bool tells_core);

/* connection.c */

/* A read or write, whose `local` bytes are covered by `region`. It starts an allocated block. */
typedef struct Rdma Rdma;
struct Rdma {
    List link;
    Track *track;
    void *local;
    const struct ibv_mr *region;
    uint64_t remote;
    uint32_t key, length;
    bool is_write;
    void (*end)(Rdma *rdma, bool worked);
};

/* Whether rdma_start may be called. It may have made the track a connection. */
bool rdma_prepare(Track *track);
void rdma_start(Rdma *rdma);
void rdma_complete(const struct ibv_wc *completion);
bool connection_is_busy(const Connection *connection); /* which may be NULL */
void connection_take_frame(Track *track, const Frame *frame);
bool rdma_is_under_way(const Track *track);
void connections_abort(Track *track); /* their operations then fail */
void connections_close(VerbsLink *link);

/* window.c */
NetExposure *verbs_expose(NetLink *net, void *base, uint64_t length, NetKey *key);
void verbs_conceal(NetExposure *exposure);
bool verbs_access(NetPeer *net, const NetAccess *access);
