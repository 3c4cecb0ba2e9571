/* The sending side: finding room in a peer's inbox or ring, and earning a ring. */
#include <string.h>

#include "link/shm/shm.h"

enum { PACKETS_TO_EARN_RING = 32, WRITE_AHEAD = 8, FEW_LINES = 2048 };

bool shm_reserve_in_inbox(ShmPeer *peer, uint32_t length, Reservation *room)
{
    Lane *inbox = &peer->inbox;
    _Atomic uint64_t *reserved = &inbox->memory->reserved;
    uint64_t start = atomic_load_explicit(reserved, memory_order_relaxed);
    for (;;) {
        Position end = {(uint32_t)start + 2, (uint32_t)(start >> 32)};
        Slot *slot = lane_slot(inbox, (uint32_t)start);
        void *payload =
            length > SLOT_PAYLOAD ? lane_place(inbox, &end.data, length) : slot->payload;
        if (!lane_fits(inbox, end)) {
            uint64_t latest = atomic_load_explicit(reserved, memory_order_relaxed);
            if (latest == start)
                return false;
            start = latest;
        } else if (atomic_compare_exchange_weak_explicit(
                       reserved, &start, (uint64_t)end.data << 32 | end.slot, memory_order_relaxed,
                       memory_order_relaxed)) {
            slot->sender = peer->own_id;
            *room = (Reservation){slot, payload, (uint32_t)start + 1};
            return true;
        }
    }
}

static void *give_shuttle(ShmPeer *peer, Slot *slot)
{
    Shuttle shuttle = peer->shuttles[--peer->shuttle_count];
    slot->payload[0] = shuttle ^ 1; /* as the reader knows it */
    return shm_shuttle(peer, shuttle);
}

bool shm_reserve_in_ring(ShmPeer *peer, uint32_t length, Reservation *room)
{
    Lane *ring = &peer->out;
    if (UNLIKELY(peer->baton_state == BATON_HELD) && length <= SLOT_PAYLOAD) {
        peer->baton_state = BATON_AWAITED;
        peer->baton->after = ring->at.slot;
        *room = (Reservation){peer->baton, peer->baton->payload, peer->baton_stamp++};
        return true;
    }
    bool by_shuttle = length >= SHUTTLE_FROM && peer->shuttle_count;
    uint32_t position = ring->at.slot;
    Slot *slot = lane_slot(ring, position);
    Position end = {position + ring_slot_halves(position, length), ring->at.data};
    bool in_data = !slot_holds(position, length) && !by_shuttle;
    void *payload = in_data ? lane_place(ring, &end.data, length) : slot->payload;
    Position beyond = {position + 2, end.data};
    bool seems_to_fit =
        in_data ? lane_seems_to_fit(ring, beyond) : lane_seems_to_have_slots(ring, beyond.slot);
    if (UNLIKELY(!seems_to_fit) && !lane_fits(ring, beyond))
        return false;
    if (by_shuttle)
        payload = give_shuttle(peer, slot);
    else if (length >= SHUTTLE_FROM)
        slot->payload[0] = NO_SHUTTLE;
    /* The second half of a line may hold an old payload, which could pass for a stamp. */
    if (end.slot % 2)
        atomic_store_explicit(&lane_slot(ring, end.slot)->stamp, position, memory_order_relaxed);
    /* Owning slots in advance lets stores leave at once. With a payload of a few lines it only lets
     * the reader catch up, and then every line is fought over. */
    if (length <= SLOT_PAYLOAD || length > FEW_LINES)
        prefetch_to_write(lane_slot(ring, position + WRITE_AHEAD));
    ring->at.slot = end.slot;
    if (in_data)
        ring->at.data = end.data;
    *room = (Reservation){slot, payload, position + 1};
    return true;
}

bool shm_ring_has_room(ShmPeer *peer, uint32_t packets, uint32_t bytes)
{
    /* One packet's worth may be lost to the end of the circle. */
    Lane *ring = &peer->out;
    Position end = {ring->at.slot + 2 * packets + 2,
                    ring->at.data + bytes + packets * CACHE_LINE + PACKET_PAYLOAD_MAX};
    return ring->memory && (lane_seems_to_fit(ring, end) || lane_fits(ring, end));
}

/* The baton lies in the ring that the lower identity writes, which also holds it first. */
void shm_start_baton(ShmPeer *peer)
{
    if (!peer->in.memory || !peer->out.memory || peer->id == peer->own_id || peer->is_checked)
        return;
    bool first = peer->own_id < peer->id;
    peer->baton = first ? &peer->out.memory->baton : &peer->in.memory->baton;
    peer->baton_state = first ? BATON_HELD : BATON_AWAITED;
    peer->baton_stamp = 1;
}

static void take_ring(ShmPeer *peer, Reservation announcement)
{
    Segment *segment = peer->segment;
    uint32_t index = atomic_fetch_add_explicit(&segment->rings_taken, 1, memory_order_relaxed);
    shm_commit(peer, announcement, SHM_RING_ANNOUNCED, (PacketHeader){index, 0}, 0);
    if (index < segment->ring_count) {
        peer->out = shm_ring(segment, index);
        shm_populate(&peer->out);
        shm_start_baton(peer);
        for (uint32_t left = peer->is_checked ? 0 : lane_shuttle_count(&peer->out); left; left--)
            peer->shuttles[peer->shuttle_count++] = shuttle_in_own_ring(left - 1);
    }
}

NOINLINE static bool reserve_without_ring(ShmPeer *peer, uint32_t length, Reservation *room)
{
    if (peer->inbox_packets == PACKETS_TO_EARN_RING) {
        if (!shm_reserve_in_inbox(peer, 0, room))
            return false;
        take_ring(peer, *room);
    }
    peer->inbox_packets += peer->inbox_packets <= PACKETS_TO_EARN_RING;
    return peer->out.memory ? shm_reserve_in_ring(peer, length, room)
                            : shm_reserve_in_inbox(peer, length, room);
}

bool shm_reserve(ShmPeer *peer, uint32_t length, Reservation *room)
{
    return LIKELY(peer->out.memory) ? shm_reserve_in_ring(peer, length, room)
                                    : reserve_without_ring(peer, length, room);
}

bool shm_reserve_bulk(ShmPeer *peer, uint32_t length, Reservation *room)
{
    /* A pipeline wants depth, and a small ring has less of it than the inbox. */
    return peer->out.data_mask >= peer->inbox.data_mask ? shm_reserve_in_ring(peer, length, room)
                                                        : shm_reserve_in_inbox(peer, length, room);
}

void shm_commit(ShmPeer *peer, Reservation room, unsigned kind, PacketHeader header,
                uint32_t length)
{
    room.slot->kind = (uint16_t)kind;
    room.slot->length = (uint16_t)length;
    room.slot->header = header;
    /* Pairs with the acquire in slot_has_stamp. */
    atomic_store_explicit(&room.slot->stamp, room.stamp, memory_order_release);
    shm_wake(peer->segment);
}
