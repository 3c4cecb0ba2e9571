/* Where links and the core meet.
 *
 * A link delivers each peer's packets reliably and in order. A packet is a kind, a header and a
 * payload, and only the core knows what those mean.
 */
#pragma once

#include <stdbool.h>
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

/* One that is too long for any buffer, and so is delivered as it arrives. It starts anew from 0 if
 * its rail fails. */
typedef struct {
    unsigned kind;
    PacketHeader header;
    uint32_t length, arrived;
} LongPacket;

typedef struct ShmLink ShmLink;
typedef struct ShmPeer ShmPeer;
typedef struct TcpLink TcpLink;
typedef struct TcpPeer TcpPeer;

/* The core defines all that follows, and a link calls it while it is polled. */

/* The peer with this identity, which is made if it is new. */
ShmPeer *link_find_peer(ShmLink *link, uint64_t id);

/* Returns false if the peer's further packets had better wait for the next poll. */
bool link_deliver(ShmLink *link, ShmPeer *from, Packet packet);

TcpPeer *link_find_caller(TcpLink *link, uint64_t id); /* NULL refuses the call */
void link_deliver_remote(TcpPeer *from, Packet packet);

/* Where the next bytes belong, which is empty if they must go through link_land. That is called
 * either way, with NULL for `bytes` that are in place. */
struct iovec link_landing(TcpPeer *from, LongPacket packet);
void link_land(TcpPeer *from, LongPacket packet, const void *bytes, uint32_t length);

/* The body of a striped packet, and word that it is no longer needed. */
const void *link_borrow(TcpPeer *to, PacketHeader header);
void link_return(TcpPeer *to, int rail, PacketHeader header, uint32_t length);

/* Whether the job cannot go on without a peer whose connections have ended unannounced. */
bool link_needs(TcpPeer *peer);
_Noreturn void link_lost(TcpPeer *peer, const char *why);

/* These two are called on the sentry's thread, without the lock. */
void link_stirred(TcpLink *link);
void link_neglected(TcpLink *link);
