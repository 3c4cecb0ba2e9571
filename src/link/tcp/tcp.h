/* The link between hosts, over TCP.
 *
 * Whoever speaks first dials each of the other's interfaces, and each connection that works is a
 * rail, used both ways. Packets keep to one rail, which keeps their order; striped ones take any.
 *
 * While a peer has several rails, a frame is kept until a receipt covers it. When a rail fails,
 * both sides close it and tell each other how many frames they took from it. The rest is replayed
 * on another rail, and later packets wait behind that. With one rail nothing is kept.
 *
 * The link calls the core only from tcp_poll and tcp_flush, but for link_borrow.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/door.h"
#include "base/interfaces.h"
#include "base/list.h"
#include "base/siphash.h"
#include "link/tcp/frame.h"

enum { RAILS_MAX = ADDRESSES_MAX };

/* Whoever knows this may connect. */
typedef struct {
    Whereabouts whereabouts;
    Secret secret;
} TcpName;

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
} Rail;

typedef enum { ROLE_NONE, ROLE_CALLER, ROLE_CALLED } Role;

struct TcpPeer {
    TcpLink *link;
    Rail *open;      /* takes packets now; if NULL, they wait */
    Rail *ordered;   /* took the last ones */
    List unflushed;  /* each of these is empty, or in the link's list of that name */
    bool has_chores; /* more to flush than the packets on the open rail */
    bool keeps_frames;
    FrameQueue waiting;
    List watched, everyone;
    uint64_t id;
    Role role;
    int rails_up;
    int patience; /* ticks for which further rails may come up */
    int doom;     /* ticks until its loss is reported */
    bool is_stalled, has_connected, said_farewell, is_gone;
    TcpName name; /* if this side is the caller */
    IpAddress seen_at;
    Rail rails[RAILS_MAX];
};

typedef struct {
    pthread_t thread;
    int events, timer;
    atomic_bool stopping, wants_ticks;
    bool started;
} Sentry;

typedef struct {
    int ends[2];
    bool is_open, is_refused;
    Rail *user;
    uint64_t held;
} Pipe;

struct TcpLink {
    List unflushed, watched, everyone;
    int events;
    int stalled; /* peers whose frames wait for a connection or for room in it */
    Rail *hot;   /* the last to bring anything, and how often in a row */
    unsigned streak, polls;
    int64_t last_tick;
    unsigned char *input;
    uint64_t id;
    TcpName name;
    Door doors[2]; /* one for this host alone, and one for all */
    int door_count;
    Pipe pipe;
    Sentry sentry;
};

void tcp_open_link(TcpLink *link, uint64_t id);
void tcp_listen(TcpLink *link, bool this_host_only);
void tcp_close_link(TcpLink *link);

void tcp_add_peer(TcpLink *link, TcpPeer *peer, uint64_t id);
void tcp_dial(TcpPeer *peer, const TcpName *name);

/* Sending. Nothing leaves before tcp_write or tcp_flush. */

bool tcp_has_room(const TcpPeer *peer);
void *tcp_reserve(TcpPeer *peer, uint32_t length);
void tcp_commit(TcpPeer *peer, unsigned kind, PacketHeader header, uint32_t length);

/* Commits a long packet and writes. Only what the kernel does not take at once is copied. */
void tcp_send_long(TcpPeer *peer, unsigned kind, Buffer body);

/* A long packet on any rail that is up: `length` bytes of `data` from `offset`. Contiguous ones are
 * not copied, but asked for with link_borrow. Either kind ends with link_return, which may wait for
 * the peer. */
void tcp_stripe(Rail *rail, unsigned kind, PacketHeader header, Buffer data, uint64_t offset,
                uint32_t length);

static inline uint64_t tcp_unwritten(const Rail *rail)
{
    return rail->queue.end - rail->written;
}

void tcp_write(TcpPeer *peer);
bool tcp_flush(TcpLink *link); /* returns whether anything happened */

static inline bool tcp_has_output(const TcpLink *link)
{
    return link->stalled || !list_is_empty(&link->unflushed);
}

/* Returns whether this process could exit with no loss to anything it sent. Peers take the end of
 * their connections for a failure unless it `is_leaving`. */
bool tcp_settle(TcpLink *link, bool is_leaving);

/* Handles what has arrived. One who will poll again at once need not be `thorough`. */
bool tcp_poll(TcpLink *link, bool thorough);

/* The sentry is a thread that only waits, for those who cannot wait on sockets. */

void tcp_start_sentry(TcpLink *link);
void tcp_arm(TcpLink *link);                            /* link_stirred, once there is work */
void tcp_set_alarm(TcpLink *link, int64_t nanoseconds); /* link_neglected, unless set anew */
