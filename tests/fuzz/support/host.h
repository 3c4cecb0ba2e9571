/* An endpoint with one peer on another host, and with sends and receives for that peer to meddle
 * with. It starts no thread and listens nowhere. */
#pragma once

#include "core/core.h"
#include "fuzz/support/fuzz.h"
#include "link/net.h"

enum { OPERATIONS = 8, PEER_ID = 77, LONGEST_OPERATION = 300000 };

typedef struct {
    Endpoint *endpoint;
    Network *network;
    NetType type;
    NetPeer *peer;
    int index;    /* of the peer */
    bool has_gpu; /* so that some buffers are said to be on it */
    Operation operations[OPERATIONS];
    Buffer buffers[OPERATIONS];
    int operation_count;
} Host;

extern Host host;

/* `open` makes the link, as a NetType's does. */
void host_open(NetLink *(*open)(uint64_t id, NetName *own, Excuse *excuse));
void host_close(void);

/* The program's side: it sends, receives or cancels. */
void host_act(Input *input);

/* Every other byte, if it is not contiguous. */
Buffer take_buffer(Input *input);

/* Often one that the host's own operations have. */
uint64_t take_length(Input *input);

/* A packet of the core's, mostly of the length that its kind has. The caller frees the payload. */
Packet take_packet(Input *input);

/* mock_link.c: a link that swallows what it is given, but shows active messages to `mock_overhear`.
 */
extern void (*mock_overhear)(Tag header, const void *payload, uint32_t length);
NetLink *mock_open(uint64_t id, NetName *own, Excuse *excuse);
void mock_deliver(Packet packet); /* and takes over its payload */
void mock_deliver_active(int id, Tag header, const void *payload, uint32_t length);
void mock_deliver_long(Input *input);
