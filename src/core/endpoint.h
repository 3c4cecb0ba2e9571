/* The state of an endpoint and of its peers, and what the core's files call in each other. */
#pragma once

#include <pthread.h>

#include "base/settings.h"
#include "core/account.h"
#include "core/address.h"
#include "core/board.h"
#include "core/match.h"
#include "core/method.h"
#include "core/usage.h"
#include "core/view.h"
#include "layout/handover.h"
#include "link/shm/shm.h"

/* A message that outgrows a packet still needs no handshake if the link has room for all of it: it
 * goes as a train of packets, one right behind the other. Any other goes by rendezvous. */
enum { EAGER_MAX = PACKET_DATA_MAX, TRAIN_MAX = 8 * PACKET_DATA_MAX };

/* The core's part of a payload is padded to this where data follows, to keep that aligned. */
enum { PREFIX_PADDED = PACKET_PAYLOAD_MAX - PACKET_DATA_MAX };

typedef enum {
    PACKET_EAGER,    /* tag; the whole message */
    PACKET_TRAIN,    /* tag; the length, then the start of the message */
    PACKET_CARRIAGE, /* nothing; the next bytes of the train */
    PACKET_OFFER,    /* tag; an Offer, then perhaps the start of the message */
    PACKET_ACCEPT,   /* the send's transfer and the receive's; an Acceptance */
    PACKET_FRAGMENT, /* the receive's transfer, offset; bytes of the message */
    PACKET_COPIED,   /* the other side's transfer, how many bytes this side copied directly */
    PACKET_PIECE,    /* the receive's transfer, offset; where a neighbour can read a piece of it */
    PACKET_PIECE_OFFER,    /* the same; an Offer of the piece, between hosts */
    PACKET_PIECE_TAKEN,    /* the send's transfer, offset */
    PACKET_PIECE_DECLINED, /* the same */
    PACKET_RECALL,         /* the send's transfer, which is to be cancelled */
    PACKET_RECALLED,       /* the send's transfer, which has been */
    PACKET_HELLO,          /* nothing; the sender's Contact, for a guest or after PACKET_LISTEN */
    PACKET_LISTEN,         /* a Reach */
    PACKET_THROTTLE,       /* between hosts, what the board's `throttling` says on one */
    PACKET_CLOSING,        /* the round of the barrier */
    PACKET_ACTIVE,         /* plus the handler's number */
} PacketKind;

/* The train that is arriving goes to a receive, or else to an unexpected message. */
typedef struct {
    Operation *receive;
    Message *message;
    uint64_t arrived, length;
} Train;

typedef struct Remote Remote;
typedef struct Pipeline Pipeline;
typedef struct Mappings Mappings;

/* Made when the first packet goes either way. */
typedef struct {
    ShmPeer link;
    atomic_bool *throttling; /* NULL until connected */
    Remote *remote;          /* if it is reached by network, and not by `link` */
    int index;
    uint64_t envelopes_sent, envelopes_seen, bytes_sent;
    List backlog; /* Operations that wait for room in the link, in order */
    List offered; /* Transfers: sends that wait for a receive, */
    List sending; /* sends that have one, */
    List receiving;
    List in_pieces;      /* of both kinds, for GPU memory */
    List busy;           /* in the endpoint's list while any of those five has an entry */
    int64_t quiet_since; /* 0 if something has moved since the last look */
    int64_t nudge_after; /* so long a quiet */
    bool watched;
    uint64_t envelopes_settled; /* ours below this number are known not to match any advert */
    Train train;
    Handover handover;
    MethodChooser *chooser;
    uint64_t bytes_moved; /* by transfers, either way */
    Views *views;
    Pipeline *pipeline;
    Contact *contact; /* of a rank that has come to listen more widely than its job */
} Peer;

typedef struct Transfer Transfer;

typedef struct {
    Transfer **all;
    uint32_t count;
    List unused;
} TransferPool;

typedef struct {
    pthread_t thread;
    bool started, parked;
    atomic_bool stopping;
    atomic_int duties; /* pieces of work that no peer would nudge it for */
} Helper;

typedef struct {
    Witness *witness;
    Account *draft;
    int64_t last_look, next_for_looks; /* see core_note_vain_look */
    uint64_t helpings;                 /* how often the helper has found work */
} Accounts;

struct dunlin_endpoint {
    Peer **peers; /* NULL where never spoken to */
    Network *network;
    bool in_burst; /* the program has sent over it since the last core_push or poll */
    ShmLink link;
    PostedQueue posted;
    List busy_peers, tasks;
    atomic_bool attended; /* set when the program polls, and cleared by the helper */
    int sleepers;
    int advert_count;
    bool crowded, is_measuring;
    bool steps_slowly;      /* either of those */
    uint64_t uncounted_max; /* the longest message that may be sent with no note of its size */
    uint64_t counters[DUNLIN_COUNTERS];
    UnexpectedQueue unexpected;
    Message *spare_messages;
    uint32_t spare_message_count;
    uint64_t unreceived_limit;
    bool throttling, is_leaving;

    Board *board;
    int self, job_size, peer_count;
    unsigned generation; /* how many endpoints this process opened before */
    uint64_t first_id;   /* the job's ranks have consecutive identities */
    unsigned links;      /* Link bits */
    Reach job_reach;
    Guests guests;
    TransferPool transfers;
    Transfer *advertised[ADVERTS];
    void *bounce;
    Mappings *mappings;
    Helper helper;
    unsigned idle_polls, busy_polls;
    int crowding; /* as in Job */
    int64_t avoid_yield_until;
    uint64_t closing_rounds;
    Accounts accounts;
    Usage usage;
    int64_t last_step; /* of any wait, while measuring */
    struct {
        ActiveHandler *function;
        void *context;
    } handlers[ACTIVE_COUNT];
};

static inline Board *peer_board(const Peer *peer)
{
    return (Board *)peer->link.segment->board;
}

/* For messages to the user. */
static inline const char *peer_noun(const Endpoint *endpoint, int index)
{
    return index < endpoint->job_size ? "rank" : "peer";
}

static inline bool peer_is_throttling(const Peer *peer)
{
    return atomic_load_explicit(peer->throttling, memory_order_relaxed);
}

static inline PacketHeader header_of(Tag tag)
{
    return (PacketHeader){tag.high, tag.low};
}

static inline Tag tag_of(PacketHeader header)
{
    return (Tag){header.first, header.second};
}

static inline void operation_end(Operation *operation, Progress outcome)
{
    operation->progress = outcome;
    if (UNLIKELY(operation->on_end))
        operation->on_end(operation);
}

/* peer.c */
Peer *peer_find(Endpoint *endpoint, int index);
Peer *peer_try_connect(Endpoint *endpoint, int index); /* NULL, with errno set, if it is gone */
Peer *peer_connect_slowly(Endpoint *endpoint, int index);
void peer_greet(Endpoint *endpoint, Peer *peer);
void peer_mark_busy(Endpoint *endpoint, Peer *peer);
void peers_free(Endpoint *endpoint);

static inline Peer *peer_connect(Endpoint *endpoint, int index)
{
    Peer *peer = endpoint->peers[index];
    return LIKELY(peer && peer->throttling) ? peer : peer_connect_slowly(endpoint, index);
}

/* batch.c */
void *remote_reserve(Remote *remote, uint32_t length);
void remote_commit(Remote *remote, unsigned kind, PacketHeader header, uint32_t length);

/* Room for a packet in whichever link leads to the peer. Commit it before sending another. */
static inline bool peer_reserve(Peer *peer, uint32_t length, Reservation *room)
{
    if (LIKELY(!peer->remote))
        return shm_reserve(&peer->link, length, room);
    *room = (Reservation){.payload = remote_reserve(peer->remote, length)};
    return room->payload;
}

/* Writes part of a buffer into reserved room, at `to`. */
static inline void peer_fill(Peer *peer, Buffer from, uint64_t offset, void *to, uint64_t length)
{
    if (length >= HANDOVER_LONG && !peer->remote)
        hand_over_long(&peer->handover, from, offset, to, length);
    else
        buffer_read(from, offset, to, length);
}

static inline void peer_commit(Peer *peer, Reservation room, unsigned kind, PacketHeader header,
                               uint32_t length)
{
    if (LIKELY(room.slot))
        shm_commit(&peer->link, room, kind, header, length);
    else
        remote_commit(peer->remote, kind, header, length);
}

/* send.c */
void send_packet(Endpoint *endpoint, Peer *peer, unsigned kind, PacketHeader header,
                 const void *payload, uint32_t length);
bool backlog_flush(Endpoint *endpoint, Peer *peer);
void backlog_cancel(Operation *send);
void backlog_discard(Peer *peer);

/* receive.c */
void messages_free(Endpoint *endpoint);

/* helper.c */
void helper_start(Endpoint *endpoint);
void helper_step_aside(Endpoint *endpoint);
void helper_stop(Endpoint *endpoint);
void helper_watch(Endpoint *endpoint, Peer *peer); /* a duty until the busy peer is idle */
bool helper_nudge(Board *board);

/* progress.c */
bool progress_make(Endpoint *endpoint, bool thorough); /* see NetType's `poll` */

/* usage.c */
void usage_note_size(Endpoint *endpoint, uint64_t length);

/* wait.c */
void wait_asleep(Endpoint *endpoint, uint32_t bell, int64_t waited);
