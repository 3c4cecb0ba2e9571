/* A lane carries packets to one rank through that rank's shared memory.
 *
 * It is a circle of slots beside a circle of data for payloads that outgrow a slot. Both are used
 * in order, so a writer and the reader agree on where a payload lies without saying so. A slot is
 * full when its stamp is its position plus one: an idle reader polls one line and writes none.
 *
 * Positions count half lines, and wrap at 2^32. The cost of a message is the lines that it moves,
 * so in a ring a slot that needs only half a line takes only that.
 */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"
#include "link/link.h"

enum { SLOT_PAYLOAD = 32, HALF_SLOT_PAYLOAD = 8, HALF_SLOT = CACHE_LINE / 2 };

typedef struct {
    atomic_uint stamp;
    uint16_t kind, length;
    PacketHeader header;
    unsigned char payload[SLOT_PAYLOAD];
    union {
        uint64_t sender; /* in an inbox */
        uint32_t after;  /* in a baton: the position in the ring that it comes at */
    };
} Slot;

static_assert(sizeof(Slot) == CACHE_LINE &&
                  offsetof(Slot, payload) + HALF_SLOT_PAYLOAD == HALF_SLOT,
              "a slot is a line, and a short packet is half of one");

typedef struct {
    uint32_t slot, data;
} Position;

typedef struct {
    alignas(CACHE_PAIR) _Atomic uint64_t reserved; /* a Position; only an inbox's writers use it */
    alignas(CACHE_PAIR) atomic_uint slots_consumed;
    atomic_uint data_consumed;
    alignas(CACHE_PAIR) Slot baton;
    alignas(CACHE_PAIR) Slot slots[];
} LaneMemory;

/* One side's private view of a lane. */
typedef struct {
    LaneMemory *memory;
    unsigned char *data;
    uint32_t slot_mask, data_mask;
    Position at;
    Position consumed; /* as the writer last saw it */
} Lane;

static inline Slot *lane_slot(const Lane *lane, uint32_t position)
{
    return (Slot *)((char *)lane->memory->slots + (size_t)(position & lane->slot_mask) * HALF_SLOT);
}

/* A ring's shuttles lie behind its data, and have as much room. */
static inline uint32_t lane_shuttle_count(const Lane *ring)
{
    return (ring->data_mask + 1) / PACKET_BULK_MAX;
}

static inline unsigned char *lane_shuttle(const Lane *ring, uint32_t index)
{
    return ring->data + ring->data_mask + 1 + (size_t)index * PACKET_BULK_MAX;
}

/* Whether a payload lies in its slot. A ring's slot that starts in mid-line cannot be a whole one.
 */
static inline bool slot_holds(uint32_t position, uint32_t length)
{
    return LIKELY(length <= HALF_SLOT_PAYLOAD) || (length <= SLOT_PAYLOAD && position % 2 == 0);
}

static inline uint32_t ring_slot_halves(uint32_t position, uint32_t length)
{
    return length > HALF_SLOT_PAYLOAD && position % 2 == 0 ? 2 : 1;
}

/* Moves `position` past a payload and returns where that lies. It never straddles the end. */
static inline unsigned char *lane_place(const Lane *lane, uint32_t *position, uint32_t length)
{
    uint32_t room = ROUND_UP(length, CACHE_LINE), offset = *position & lane->data_mask;
    if (offset + room > lane->data_mask + 1) {
        *position += lane->data_mask + 1 - offset;
        offset = 0;
    }
    *position += room;
    return lane->data + offset;
}

static inline bool lane_seems_to_have_slots(const Lane *lane, uint32_t end)
{
    return LIKELY(end - lane->consumed.slot <= lane->slot_mask + 1);
}

static inline bool lane_seems_to_fit(const Lane *lane, Position end)
{
    return lane_seems_to_have_slots(lane, end.slot) &&
           LIKELY(end.data - lane->consumed.data <= lane->data_mask + 1);
}

/* Reads the reader's line, which costs both sides a miss: a ring's writer does it only when short
 * of room. */
static inline bool lane_fits(Lane *lane, Position end)
{
    /* Pair with the releases in lane_consume: the reader is done with what will be overwritten. */
    lane->consumed.slot = atomic_load_explicit(&lane->memory->slots_consumed, memory_order_acquire);
    lane->consumed.data = atomic_load_explicit(&lane->memory->data_consumed, memory_order_acquire);
    return lane_seems_to_fit(lane, end);
}

static inline bool slot_has_stamp(Slot *slot, uint32_t stamp)
{
    /* Pairs with the release in shm_commit: the packet is visible before its stamp is. */
    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == stamp;
}

static inline Packet slot_packet(const Slot *slot)
{
    return (Packet){
        slot->kind, {slot->header.first, slot->header.second}, slot->payload, slot->length};
}

static inline Packet lane_open(Lane *lane, const Slot *slot, uint32_t position)
{
    Packet packet = slot_packet(slot);
    if (!slot_holds(position, packet.length))
        packet.payload = lane_place(lane, &lane->at.data, packet.length);
    return packet;
}

static inline void lane_consume(Lane *lane)
{
    atomic_store_explicit(&lane->memory->slots_consumed, lane->at.slot, memory_order_release);
    atomic_store_explicit(&lane->memory->data_consumed, lane->at.data, memory_order_release);
}
