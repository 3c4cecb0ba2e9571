/* Rendezvous: how long, synchronous and throttled messages move.
 *
 * The sender offers the envelope, and the receive that matches it accepts. The rest of the message
 * is then chunks that the sender takes from the front and the receiver from the back, through one
 * word on the sender's board. The sender streams its chunks through the link or writes them
 * directly; the receiver can only read directly. So either side can finish alone. Each tells the
 * other what it has moved, and is done when the sum is the whole.
 */
#pragma once

#include "core/endpoint.h"
#include "layout/device.h"

enum { CHUNK = PACKET_DATA_MAX };

typedef struct {
    uint64_t length;
    uint64_t address; /* of a contiguous message; otherwise 0 */
    uint32_t transfer;
    uint32_t generation : 24; /* of the claim word; with 0, the sender moves it all */
    uint32_t advice : 8;      /* one more than a Method, or 0; see method.h */
    uint64_t device;          /* 0 for host memory; see pieces_announce */
} Offer;

typedef struct {
    uint64_t length; /* as much as the receive has room for */
    uint64_t address;
    uint64_t method; /* a Method, wide enough to leave no unset padding on the wire */
} Acceptance;

/* Between neighbours, a HeapPlace may follow either of those. */
static_assert(sizeof(Offer) + sizeof(HeapPlace) == PREFIX_PADDED, "data follows the place");

struct Transfer {
    List link; /* in one of its peer's lists, or unused */
    Operation *operation;
    Peer *peer;
    uint32_t id, other_id;
    bool is_send, is_recalled, by_advert;
    bool can_copy; /* directly, to or from `remote` */
    Method method;
    uint64_t remote;
    HeapPlace remote_place;          /* the same, if it is in the peer's heap */
    uint64_t carried, length, moved; /* chunks cover [carried, length) */
    _Atomic uint64_t *claims;        /* NULL if the sender moves it all */
    uint32_t generation;
    uint64_t next_chunk; /* used only without `claims` */
    uint64_t striped;    /* how much of it has gone to the rails of a remote peer */
    uint64_t envelope_number;
    Moment started; /* zeros unless it is being timed */
    /* Of one that moves in pieces: */
    Gpu *gpu;         /* that can copy this side's buffer, or NULL */
    uint64_t in_hand; /* bytes of pieces that have come and not yet ended */
    bool peer_reads_devices;
};

static inline Transfer *transfer_at(const List *node)
{
    return CONTAINER_OF(node, Transfer, link);
}

/* rendezvous.c: the protocol */
Transfer *transfer_create(Endpoint *endpoint, Peer *peer, Operation *operation);
void transfer_release(Endpoint *endpoint, Transfer *transfer);
void transfers_free(Endpoint *endpoint);
bool transfer_offer(Endpoint *endpoint, Peer *peer, Operation *send, bool may_carry);
void transfer_accepted(Endpoint *endpoint, Transfer *send, uint32_t other_id, Acceptance terms);
void transfer_accept(Endpoint *endpoint, Operation *receive, const void *offer, uint32_t length);
void transfer_recall(Endpoint *endpoint, Operation *send);
void transfer_handle(Endpoint *endpoint, Peer *peer, Packet packet);
Transfer *transfer_of_fragment(Endpoint *endpoint, Peer *peer, PacketHeader header,
                               uint32_t length);
void transfer_count_moved(Endpoint *endpoint, Transfer *transfer, uint64_t bytes);

/* chunks.c: moving the bytes. While `away_for` is not 0, this side does the other's share. */
void chunks_prepare(Endpoint *endpoint, Transfer *send);
bool chunks_move(Endpoint *endpoint, Peer *peer, int64_t away_for);

/* pieces.c: transfers with GPU memory on either side */
uint64_t
pieces_announce(Buffer buffer); /* which GPU, and whether a neighbour could read it there */
void pieces_send(Endpoint *endpoint, Transfer *send, Packet acceptance);
void pieces_receive(Endpoint *endpoint, Transfer *receive, const Offer *offer); /* accepts it */
void pieces_handle(Endpoint *endpoint, Transfer *whole, Packet packet);
bool pieces_move(Peer *peer);

/* advert.c */

/* As a receive's `advert`: its sender may be on another host, so the helper watches for it. */
enum { ADVERT_TO_HELPER = -1 };

void advert_post(Endpoint *endpoint, Operation *receive);
void adverts_refresh(Endpoint *endpoint);
bool adverts_claim(Endpoint *endpoint, Peer *peer);

/* Takes a receive's advert down. If its sender was quicker, `advert` stays set and this returns
 * the transfer that the sender is filling. */
Transfer *advert_withdraw(Endpoint *endpoint, Operation *receive);
void advert_forget(Endpoint *endpoint, Operation *receive);
