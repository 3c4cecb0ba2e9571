/* Where links and the core meet.
 *
 * A link delivers each peer's packets reliably and in order. A packet is a kind, a header and a
 * payload, and only the core knows what those mean. net.h has the part for links between hosts.
 */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

#include "layout/buffer.h"

/* The core's payloads start with at most one cache line of its own. */
enum { PACKET_DATA_MAX = 16384, PACKET_PAYLOAD_MAX = PACKET_DATA_MAX + 64 };
enum { PACKET_BULK_MAX = 2 * PACKET_DATA_MAX };

typedef struct {
    uint64_t first, second;
} PacketHeader;

typedef struct {
    unsigned kind;
    PacketHeader header;
    const void *payload; /* aligned to 8 bytes */
    uint32_t length;
} Packet;

typedef struct ShmLink ShmLink;
typedef struct ShmPeer ShmPeer;

/* The core defines all that follows, and a link calls it while it is polled. */

/* The peer with this identity, which is made if it is new. */
ShmPeer *link_find_peer(ShmLink *link, uint64_t id);

/* Returns false if the peer's further packets had better wait for the next poll. */
bool link_deliver(ShmLink *link, ShmPeer *from, Packet packet);
