/* A lane carries packets to one rank through that rank's shared memory.
 *
 * It is a circle of one-line slots beside a circle of data for payloads that outgrow a slot. Both
 * are used in order, so a writer and the reader agree on where a payload lies without saying so. A
 * slot is full when its stamp is its position plus one: an idle reader polls one line and writes
 * none. Positions count up and wrap at 2^32.
 */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"
#include "link/link.h"

enum { SLOT_PAYLOAD = 32 };

typedef struct {
    _Alignas(CACHE_LINE) atomic_uint stamp;
    uint16_t kind, length;
    union {
        uint64_t sender; /* in an inbox */
        uint32_t after;  /* in a baton: how many slots of the ring come before it */
    };
    PacketHeader header;
    unsigned char payload[SLOT_PAYLOAD];
} Slot;

typedef struct {
    uint32_t slot, data;
} Position;

typedef struct {
    _Alignas(CACHE_PAIR) _Atomic uint64_t reserved; /* a Position; only an inbox's writers use it */
    _Alignas(CACHE_PAIR) atomic_uint slots_consumed;
    atomic_uint data_consumed;
    _Alignas(CACHE_PAIR) Slot baton;
    _Alignas(CACHE_PAIR) Slot slots[];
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
    return &lane->memory->slots[position & lane->slot_mask];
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

static inline bool lane_seems_to_fit(const Lane *lane, Position end)
{
    return end.slot - lane->consumed.slot <= lane->slot_mask + 1 &&
           end.data - lane->consumed.data <= lane->data_mask + 1;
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

static inline Packet lane_open(Lane *lane, const Slot *slot)
{
    Packet packet = {slot->kind, slot->header, slot->payload, slot->length};
    if (packet.length > SLOT_PAYLOAD)
        packet.payload = lane_place(lane, &lane->at.data, packet.length);
    return packet;
}

static inline void lane_consume(Lane *lane)
{
    atomic_store_explicit(&lane->memory->slots_consumed, lane->at.slot, memory_order_release);
    atomic_store_explicit(&lane->memory->data_consumed, lane->at.data, memory_order_release);
}
