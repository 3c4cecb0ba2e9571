/* Where the core and a link between hosts meet. Bursts, striping, throttling, rendezvous and sleep
 * are the core's, and the same for all of them.
 *
 * A link's own structures start with a NetLink and a NetPeer. Everything here is called under the
 * library's lock. A link calls the core only from `poll` and `flush`, but for link_borrow and
 * link_lost; what the core sends meanwhile reaches `reserve`, `commit` and `write`.
 */
#pragma once

#include <stdatomic.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/interfaces.h"
#include "base/list.h"
#include "base/settings.h"
#include "base/siphash.h"
#include "link/link.h"

enum { RAILS_MAX = ADDRESSES_MAX };

/* Time is counted in ticks that this process saw, so being stopped makes nothing time out. */
enum { TICK = 200 * MILLISECOND, TICKS_FOR_SECOND = SECOND / TICK };

/* From the loss of a peer until link_lost. Meanwhile a farewell may yet arrive, a process that
 * needs nothing more of it can end, and the launcher, which is to name a rank that died, can end
 * the job. */
enum { LOSS_GRACE = 2 * TICKS_FOR_SECOND };

/* Whoever knows this may connect. */
typedef struct {
    Whereabouts whereabouts;
    Secret secret;
} TcpName;

typedef struct {
    uint64_t kind;      /* a Link bit, or 0 if the endpoint has no fabric */
    uint64_t words[24]; /* the link's own */
} FabricName;

enum { BRIEF_NAME_LENGTH = 40 };

/* Plain data, for other hosts. Each link fills in and reads its own part. */
typedef struct {
    TcpName tcp;
    FabricName fabric;
} NetName;

typedef struct NetType NetType;
typedef struct Network Network;

typedef struct {
    const NetType *type;
    List unflushed; /* peers for `flush` */
    int stalled;    /* peers whose packets wait for a connection or for room, as `poll` finds */
    int events;     /* a descriptor that is readable when there is work after `arm`, or -1 */
    atomic_bool wants_ticks; /* a `poll` every TICK, even while the program computes */
    int64_t last_tick;
    /* The rest is the core's. */
    Network *network;
    bool has_peers;
    atomic_bool is_stirred;
} NetLink;

typedef struct {
    NetLink *link;
    List unflushed; /* empty, or in the link's list */
    uint64_t id;
    bool is_guest; /* of another job, so no launcher would tell of its death */
    bool is_gone;  /* nothing more will be delivered either way */
} NetPeer;

/* One that is too long for any buffer, and so is delivered as it arrives. It starts anew from 0 if
 * its rail fails. */
typedef struct {
    unsigned kind;
    PacketHeader header;
    uint32_t length, arrived;
} LongPacket;

typedef struct {
    bool is_up, is_ready; /* for another call of `stripe` */
    uint64_t striped;     /* bytes that link_return has yet to give back */
} RailLoad;

typedef struct {
    char name[40]; /* of this host's interface or port; empty if the rail was never used */
    uint64_t sent, received; /* bytes, with the link's own headers */
    bool has_bytes_in_flight;
} RailReport;

/* What a peer needs to read and write a range of this process's memory by itself. */
typedef struct {
    uint64_t address; /* 0 if it cannot */
    uint32_t keys[4];
} NetKey;

typedef struct NetExposure NetExposure;

/* Contiguous bytes, to or from what a peer has exposed. If it has not `worked`, any part of it may
 * have been done. */
typedef struct {
    const NetKey *key;
    uint64_t offset;
    void *local;
    uint32_t length;
    bool is_write;
    void (*end)(void *context, bool worked); /* a write is then in the peer's memory */
    void *context;
} NetAccess;

typedef struct {
    char text[256];
} Excuse;

struct NetType {
    const char *name;
    size_t peer_size;
    uint64_t batch_max;   /* so many unwritten bytes are worth a `write` of their own */
    bool polls_in_kernel; /* so a wait for a neighbour should seldom poll */

    /* Returns NULL, and says why, if this host lacks what the link needs. */
    NetLink *(*open)(uint64_t id, NetName *own, Excuse *excuse);
    void (*close)(NetLink *link); /* the core then frees the peers */

    /* For a fabric: whether it joins two of its names. Their order must not matter. */
    bool (*joins)(const FabricName *first, const FabricName *second);

    /* For a fabric under the provider: a name in BRIEF_NAME_LENGTH bytes, which may leave out
     * rails. It is lengthened into zeros, and must then join what the whole name would. */
    void (*shorten)(const FabricName *name, unsigned char *brief);
    void (*lengthen)(const unsigned char *brief, FabricName *name);

    /* A peer starts as zeros but for its NetPeer. One that this side speaks to first is dialled;
     * the other side may be dialling too, or may know nothing of this one. */
    void (*add_peer)(NetPeer *peer);
    void (*dial)(NetPeer *peer, const NetName *name);

    /* Room for a payload of up to PACKET_PAYLOAD_MAX, aligned to 8 bytes, or NULL for now. A commit
     * returns the peer's unwritten bytes, its own among them, and marks the peer as unflushed. */
    void *(*reserve)(NetPeer *peer, uint32_t length);
    uint64_t (*commit)(NetPeer *peer, unsigned kind, PacketHeader header, uint32_t length);
    void (*write)(NetPeer *peer); /* what is committed leaves, as far as there is room */
    bool (*flush)(NetPeer *peer); /* that, and the link's chores; returns whether any were done */

    /* Commits a long packet, in order with the others, and writes. It follows a commit and cannot
     * be refused, and the body is not used afterwards. */
    void (*send_long)(NetPeer *peer, unsigned kind, Buffer body);

    /* A long packet on a rail that is ready, in any order: `length` bytes of `data` from `offset`.
     * Contiguous ones may be left where they are until link_return, which ends either kind. */
    void (*load)(const NetPeer *peer, RailLoad rails[RAILS_MAX]); /* they start as zeros */
    void (*stripe)(NetPeer *peer, int rail, unsigned kind, PacketHeader header, Buffer data,
                   uint64_t offset, uint32_t length);

    /* Whether the adapter can itself send, or receive into, a contiguous buffer in GPU memory. NULL
     * if none can. Such a buffer may then be striped, and is copied if that fails after all. */
    bool (*reaches_gpu)(NetPeer *peer, Buffer buffer, bool is_send);

    /* Handles what has arrived, and returns whether anything had. One who will poll again at once
     * need not be `thorough`. */
    bool (*poll)(NetLink *link, bool thorough);

    /* Before a sleep. Returns for how many nanoseconds the link can then go unpolled unless
     * `events` becomes readable. NULL if it is always so, and for ever. */
    int64_t (*arm)(NetLink *link);

    /* Returns whether this process could exit with no loss to anything it sent. Peers take its exit
     * for a failure unless it `is_leaving`. */
    bool (*settle)(NetLink *link, bool is_leaving);

    void (*report)(const NetPeer *peer, RailReport rails[RAILS_MAX]); /* they start as zeros */

    /* These three may be NULL. `expose` may fail, and `access` may decline. */
    NetExposure *(*expose)(NetLink *link, void *base, uint64_t length, NetKey *key);
    void (*conceal)(NetExposure *exposure);
    bool (*access)(NetPeer *peer, const NetAccess *access);
};

extern const NetType verbs_type;
extern const NetType tcp_type;

/* Says which ports the verbs link would open, or else why it cannot. */
bool verbs_probe(Excuse *answer);

/* What a packet counts for among the unwritten bytes. */
static inline uint64_t net_packet_size(uint32_t length)
{
    return 8 + sizeof(PacketHeader) + ROUND_UP((uint64_t)length, 8);
}

static inline void net_link_init(NetLink *link, const NetType *type, int events)
{
    link->type = type;
    link->events = events;
    list_init(&link->unflushed);
}

/* Returns whether a tick is due, and if so counts it as taken. */
static inline bool net_take_tick(NetLink *link, int64_t now)
{
    if (now - link->last_tick < TICK)
        return false;
    link->last_tick = now;
    return true;
}

static inline void net_mark_unflushed(NetPeer *peer)
{
    if (list_is_empty(&peer->unflushed))
        list_append(&peer->link->unflushed, &peer->unflushed);
}

static inline bool net_has_output(const NetLink *link)
{
    return link->stalled || !list_is_empty(&link->unflushed);
}

/* The core defines all that follows. */

/* The peer with this identity, which is added if it is new. NULL refuses the call. */
NetPeer *link_find_caller(NetLink *link, uint64_t id);
void link_deliver_remote(NetPeer *from, Packet packet);

/* Where the next bytes belong, which is empty if they must go through link_land. That is called
 * either way, in order, with NULL for `bytes` that are in place. */
struct iovec link_landing(NetPeer *from, LongPacket packet);
void link_land(NetPeer *from, LongPacket packet, const void *bytes, uint32_t length);

/* The whole buffer that a long packet is part of, and where in it that part starts. */
Buffer link_destination(NetPeer *from, LongPacket packet, uint64_t *start);

/* The contiguous body of a striped packet, and word that it is no longer needed. */
const void *link_borrow(NetPeer *to, PacketHeader header);
void link_return(NetPeer *to, int rail, PacketHeader header, uint32_t length);

/* Whether the job cannot go on without a peer that has vanished unannounced. */
bool link_needs(NetPeer *peer);
[[noreturn]] void link_lost(NetPeer *peer, const char *why);
