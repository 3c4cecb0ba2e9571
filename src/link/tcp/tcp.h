/* The link between hosts, over TCP.
 *
 * Whoever speaks first dials each of the other's interfaces, and each connection that works is a
 * rail, used both ways. Packets keep to one rail, which keeps their order; striped ones take any.
 *
 * While a peer has several rails, a frame is kept until a receipt covers it. When a rail fails,
 * both sides close it and tell each other how many frames they took from it. The rest is replayed
 * on another rail, and later packets wait behind that. With one rail nothing is kept.
 */
#pragma once

#include "base/door.h"
#include "link/tcp/frame.h"

typedef struct TcpLink TcpLink;
typedef struct TcpPeer TcpPeer;

typedef enum {
    RAIL_UNUSED,
    RAIL_RESTING, /* until the next attempt */
    RAIL_DIALLING,
    RAIL_GREETED,
    RAIL_UP,
    RAIL_CLOSED, /* here; the peer has yet to say what it took */
    RAIL_GONE,
} RailState;

typedef struct {
    TcpPeer *peer;
    RailState state;
    int socket;
    int error;       /* why the last attempt or the connection failed */
    int address;     /* of the peer's, that is being tried */
    int ticks;       /* spent on this attempt, or without an answer from the peer's kernel */
    bool is_blocked; /* by a full socket */
    bool awaits_room, said_farewell;

    FrameQueue queue;
    uint64_t written;
    uint64_t loan_at, loan_written; /* where the next lent body belongs, or 0 */
    uint32_t loans_unwritten;
    uint64_t striped, unasked; /* bytes: striped and not released; since a receipt was asked for */
    uint64_t queued, released, confirmed; /* counts of frames */
    uint64_t last_packet, last_settling;
    uint64_t last_unkept; /* the last packet that could not be replayed */

    uint64_t received;
    bool owes_receipt;
    Frame arriving; /* a long frame, while `arrived` is short of its padded length */
    uint64_t arrived;
    void *stash; /* the start of any other */
    uint32_t stashed;

    IpAddress own_address;
    uint64_t bytes_sent, bytes_received;
} Rail;

typedef enum { ROLE_NONE, ROLE_CALLER, ROLE_CALLED } Role;

struct TcpPeer {
    NetPeer net;
    TcpLink *link;
    Rail *open;      /* takes packets now; if NULL, they wait */
    Rail *ordered;   /* took the last ones */
    bool has_chores; /* more to flush than the packets on the open rail */
    bool keeps_frames;
    FrameQueue waiting;
    List watched, everyone; /* each is empty, or in the link's list of that name */
    Role role;
    int rails_up;
    int patience; /* ticks for which further rails may come up */
    int doom;     /* ticks until its loss is reported */
    bool is_stalled, has_connected, said_farewell;
    TcpName name; /* these two if this side is the caller */
    bool has_many_rails;
    IpAddress seen_at;
    Rail rails[RAILS_MAX];
};

typedef struct {
    int ends[2];
    bool is_open, is_refused;
    Rail *user;
    uint64_t held;
} Pipe;

struct TcpLink {
    NetLink net;
    List watched, everyone;
    Rail *hot; /* the last to bring anything, and how often in a row */
    unsigned streak, polls;
    unsigned char *input;
    uint64_t id;
    TcpName *name;
    Door doors[2]; /* one for this host alone, and one for all */
    int door_count;
    Pipe pipe;
};

/* After `open`, and again to listen more widely. */
void tcp_listen(NetLink *net, bool this_host_only);

static inline TcpPeer *tcp_peer(const NetPeer *peer)
{
    return CONTAINER_OF(peer, TcpPeer, net);
}

static inline TcpLink *tcp_link(const NetLink *link)
{
    return CONTAINER_OF(link, TcpLink, net);
}
