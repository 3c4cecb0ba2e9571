/* The receiving side. Each poll is bounded, so no sender can starve the others or the caller. */
#include "link/shm/shm.h"

enum { PACKETS_FOR_EACH_POLL = 256, READ_AHEAD = 6 };

static bool poll_ring(ShmLink *link, ShmPeer *peer)
{
    Lane *ring = &peer->in;
    int packets = 0;
    for (bool more = true; more && packets < PACKETS_FOR_EACH_POLL; packets++) {
        /* The slot is read first: a baton that was sent before it is then sure to be seen. */
        Slot *slot = lane_slot(ring, ring->at.slot);
        bool in_slot = slot_has_stamp(slot, ring->at.slot + 1);
        bool in_baton = peer->baton_state == BATON_AWAITED &&
                        slot_has_stamp(peer->baton, peer->baton_stamp) &&
                        peer->baton->after == ring->at.slot;
        if (!in_baton && !in_slot)
            break;
        Packet packet =
            in_baton ? lane_open(ring, peer->baton, 0) : lane_open(ring, slot, ring->at.slot);
        if (!in_baton)
            ring->at.slot += ring_slot_halves(ring->at.slot, packet.length);
        /* A second packet says that a burst is under way. */
        if (packets)
            __builtin_prefetch(lane_slot(ring, ring->at.slot + READ_AHEAD));
        more = link_deliver(link, peer, packet);
        if (in_baton) {
            peer->baton_state = BATON_HELD;
            peer->baton_stamp++;
        }
        lane_consume(ring);
    }
    return packets > 0;
}

static void adopt_ring(ShmLink *link, ShmPeer *peer, uint64_t index)
{
    if (index >= link->segment->ring_count)
        return;
    peer->in = shm_ring(link->segment, (uint32_t)index);
    link->ring_owners[link->ring_count++] = peer;
    shm_start_baton(peer);
}

static Slot *next_in_inbox(const Lane *inbox)
{
    Slot *slot = lane_slot(inbox, inbox->at.slot);
    return slot_has_stamp(slot, inbox->at.slot + 1) ? slot : NULL;
}

NOINLINE static void drain_inbox(ShmLink *link)
{
    Lane *inbox = &link->inbox;
    Slot *slot;
    for (int packets = 0; packets < PACKETS_FOR_EACH_POLL && (slot = next_in_inbox(inbox));
         packets++) {
        ShmPeer *peer = link_find_peer(link, slot->sender);
        Packet packet = lane_open(inbox, slot, 0);
        bool more = true;
        if (packet.kind == SHM_RING_ANNOUNCED)
            adopt_ring(link, peer, packet.header.first);
        else
            more = link_deliver(link, peer, packet);
        inbox->at.slot += 2;
        lane_consume(inbox);
        if (!more)
            break;
    }
}

bool shm_poll(ShmLink *link)
{
    bool any = next_in_inbox(&link->inbox);
    if (UNLIKELY(any))
        drain_inbox(link);
    for (int i = 0; i < link->ring_count; i++)
        any |= poll_ring(link, link->ring_owners[i]);
    return any;
}
