/* The receiving side. Each poll is bounded, so no sender can starve the others or the caller. */
#include "link/shm/shm.h"

enum { PACKETS_FOR_EACH_POLL = 256 };

static bool baton_is_next(const ShmPeer *peer)
{
    return UNLIKELY(peer->baton_state == BATON_AWAITED) &&
           slot_has_stamp(peer->baton, peer->baton_stamp) && peer->baton->after == peer->in.at.slot;
}

/* Apart from poll_ring, so that an idle ring costs none of its preparations. */
static bool has_news(const ShmPeer *peer)
{
    uint32_t position = peer->in.at.slot;
    return slot_has_stamp(lane_slot(&peer->in, position), position + 1) || baton_is_next(peer);
}

static bool is_in_shuttle(const Slot *slot)
{
    return slot->length >= SHUTTLE_FROM && slot->payload[0] != NO_SHUTTLE;
}

NOINLINE static bool deliver_shuttle(ShmLink *link, ShmPeer *peer, const Slot *slot)
{
    Shuttle shuttle = slot->payload[0];
    Packet packet = slot_packet(slot);
    packet.payload = shm_shuttle(peer, shuttle);
    bool more = link_deliver(link, peer, packet);
    peer->shuttles[peer->shuttle_count++] = shuttle;
    return more;
}

static bool poll_ring(ShmLink *link, ShmPeer *peer)
{
    Lane *ring = &peer->in;
    int left = PACKETS_FOR_EACH_POLL;
    for (bool more = true; more;) {
        /* The slot is read first: a baton that was sent before it is then sure to be seen. */
        uint32_t position = ring->at.slot;
        Slot *slot = lane_slot(ring, position);
        bool in_slot = slot_has_stamp(slot, position + 1);
        if (baton_is_next(peer)) {
            more = link_deliver(link, peer, slot_packet(peer->baton));
            peer->baton_state = BATON_HELD;
            peer->baton_stamp++;
        } else if (!in_slot) {
            break;
        } else if (LIKELY(slot->length <= HALF_SLOT_PAYLOAD)) {
            ring->at.slot = position + 1;
            more = link_deliver(link, peer, slot_packet(slot));
        } else {
            ring->at.slot = position + ring_slot_halves(position, slot->length);
            more = is_in_shuttle(slot) ? deliver_shuttle(link, peer, slot)
                                       : link_deliver(link, peer, lane_open(ring, slot, position));
            lane_consume(ring);
        }
        more &= --left > 0;
    }
    if (left == PACKETS_FOR_EACH_POLL)
        return false;
    lane_consume(ring);
    return true;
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
        if (has_news(link->ring_owners[i]))
            any |= poll_ring(link, link->ring_owners[i]);
    return any;
}
