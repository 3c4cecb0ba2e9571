/* The link between ranks of one host.
 *
 * Each endpoint owns a segment of shared memory that holds the lanes leading to it: one inbox for
 * all senders, and a few private rings for the first to prove busy. So memory grows with ranks and
 * not with pairs. A sender announces its ring through the inbox, which keeps the order.
 *
 * Two peers with a ring each way also pass a baton: one slot that whoever read it last may write.
 * A reply then travels in the cache line that brought the request, which saves a miss.
 *
 * Shuttles do the same for long payloads. Each ring comes with a few, and one passes to whoever
 * reads it. Nobody sends them back: traffic that goes one way soon uses the ring's data alone.
 */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "link/link.h"
#include "link/shm/lane.h"
#include "memory/shared.h"

enum { SHM_RINGS_MAX = 9 };

/* The link's own packet; the core's kinds are smaller. */
enum { SHM_RING_ANNOUNCED = UINT16_MAX };

typedef struct {
    uint64_t id;
    void *address; /* in its owner */
    uint32_t board_size, ring_count, ring_data;
    bool is_checked; /* by a tool that tracks its owner's bytes; see base/checker.h */
    atomic_uint rings_taken;
    alignas(CACHE_PAIR) atomic_uint bell; /* odd while some thread of the owner means to sleep */
    alignas(CACHE_PAIR) unsigned char board[]; /* the core's; the lanes follow it */
} Segment;

/* Twice its number from 1, and odd if it lies in the ring that its holder writes. */
typedef uint8_t Shuttle;
enum { NO_SHUTTLE = 0, SHUTTLES_MAX = 8, SHUTTLE_FROM = 4 << 10 };

typedef enum { BATON_UNUSED, BATON_HELD, BATON_AWAITED } BatonState;
typedef enum : uint8_t { ACCESS_UNTRIED, ACCESS_ALLOWED, ACCESS_DENIED } Access;

struct ShmPeer {
    Lane out;         /* our ring in its segment, if `memory` is set */
    Segment *segment; /* NULL until connected */
    Slot *baton;
    BatonState baton_state;
    uint32_t baton_stamp; /* of the next packet in it, whichever way that goes */
    Lane in;              /* its ring in our segment, if `memory` is set */
    Lane inbox;
    uint64_t id, own_id;
    SharedName name;
    uint32_t inbox_packets;
    Access access;
    bool is_checked; /* on either side, so there is no baton, no shuttle and no access */
    uint8_t shuttle_count;
    Shuttle shuttles[2 * SHUTTLES_MAX]; /* that this side holds, the latest last */
};

static inline Shuttle shuttle_in_own_ring(uint32_t index)
{
    return (Shuttle)(2 * (index + 1) + 1);
}

static inline unsigned char *shm_shuttle(const ShmPeer *peer, Shuttle shuttle)
{
    return lane_shuttle(shuttle % 2 ? &peer->out : &peer->in, shuttle / 2 - 1);
}

struct ShmLink {
    Lane inbox;
    int ring_count;
    ShmPeer *ring_owners[SHM_RINGS_MAX];
    Segment *segment;
    SharedName name;
    bool has_spare_ring; /* for packets to itself */
};

/* `neighbours` is how many peers to expect. Both return false with errno set. */
bool shm_open_link(ShmLink *link, uint64_t id, int neighbours, uint32_t board_size);
bool shm_connect(ShmLink *link, ShmPeer *peer, const SharedName *name);
void shm_disconnect(ShmLink *link, ShmPeer *peer);
void shm_close_link(ShmLink *link);

/* Whether a connected peer has closed its link or exited. */
bool shm_is_gone(const ShmPeer *peer);

Lane shm_ring(Segment *segment, uint32_t index);

/* Takes all of a lane's pages in one call. A fault for each would slow its first lap. */
void shm_populate(const Lane *lane);

/* Room for a packet. Fill `payload` and commit it before anything else is sent to the peer. */
typedef struct {
    Slot *slot;
    void *payload;
    uint32_t stamp;
} Reservation;

/* These return false if the lane is full. The last two keep no order with other packets. */
bool shm_reserve(ShmPeer *peer, uint32_t length, Reservation *room);
bool shm_reserve_in_ring(ShmPeer *peer, uint32_t length, Reservation *room);
bool shm_reserve_in_inbox(ShmPeer *peer, uint32_t length, Reservation *room);
bool shm_reserve_bulk(ShmPeer *peer, uint32_t length, Reservation *room); /* to PACKET_BULK_MAX */
bool shm_ring_has_room(ShmPeer *peer, uint32_t packets, uint32_t bytes);
void shm_commit(ShmPeer *peer, Reservation room, unsigned kind, PacketHeader header,
                uint32_t length);

/* Passes arrived packets to link_deliver. Returns whether there were any. */
bool shm_poll(ShmLink *link);

void shm_start_baton(ShmPeer *peer);

/* To sleep: arm, look once more for work, then sleep on what shm_arm returned. Senders use no
 * fence, so a packet sent in the very moment of arming may not ring: always give a timeout. */
uint32_t shm_arm(ShmLink *link);
void shm_sleep(ShmLink *link, uint32_t bell, int64_t nanoseconds);
void shm_wake(Segment *segment);

/* Cross-memory attach. `launcher` is an ancestor of the processes that will reach into this one. */
void shm_allow_access(pid_t launcher);
bool shm_can_access(ShmPeer *peer);
bool shm_access(const ShmPeer *peer, bool write, const struct iovec *local, int local_count,
                const struct iovec *remote, int remote_count);
