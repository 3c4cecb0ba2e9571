/* What the files of the ofi link share.
 *
 * Frames travel in parcels, each one untagged message into any of the receiver's posted buffers.
 * libfabric completes those in no set order, so each peer's parcels are numbered. A long contiguous
 * body is lent instead: a frame announces it, and it follows as a tagged message from buffer to
 * buffer. The tag holds the number that the receiver gave the sender, so no two senders share one.
 *
 * All that is for a peer waits in one line, which keeps its order whenever the provider is full.
 */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include "link/frame.h"
#include "link/ofi/library.h"
#include "link/ofi/ofi.h"

typedef struct {
    uint64_t key;    /* whoever knows this may send */
    uint64_t family; /* the same for providers that understand each other */
    uint64_t address[COUNT_OF(((FabricName *)0)->words) - 2];
} OfiName;

typedef struct {
    uint64_t key, sender;
    uint32_t sequence;
    uint32_t number; /* for the tags of the receiver's loans to the sender */
} Label;

enum {
    OFI_INTRODUCTION = FRAME_OWN, /* an OfiName; it opens the first parcel */
    OFI_RECEIPT,   /* whether the sender is leaving, and how many parcels it has had */
    OFI_STATEMENT, /* the same, to be answered with a receipt */
    OFI_INQUIRY,   /* the same, to be answered with a statement */
};

/* A frame with either flag is a long packet, and its body starts with a Span. */
enum { OFI_PIECE = 1, OFI_LENT = 2 };

typedef struct {
    uint32_t length; /* of the whole packet */
    uint32_t at;     /* where a piece belongs in it, or the low bits of a loan's tag */
} Span;

/* Only the longest packets make a parcel longer than what ofi_rxm sends with no handshake. */
enum { PARCEL_FULL = 16384, LOAN_TAG_BITS = 16 };
enum {
    PARCEL_MAX = ROUND_UP(sizeof(Label) + 2 * sizeof(Frame) + sizeof(OfiName) + PACKET_PAYLOAD_MAX,
                          CACHE_LINE)
};

typedef struct OfiPeer OfiPeer;

typedef enum { TASK_SEND_PARCEL, TASK_RECEIVE_PARCEL, TASK_LEND, TASK_BORROW } OfiTaskKind;

/* One operation of libfabric's. */
typedef struct {
    struct fi_context2 context;
    List line; /* wherever it is, it is in one list */
    OfiTaskKind kind;
    OfiPeer *peer;
    char *bytes;
    uint32_t length;
    bool has_packets, has_receipt; /* a parcel */
    bool owns_bytes;               /* a loan */
    void *descriptor;
    struct iovec piece; /* under FI_ASYNC_IOV, it must last as long as the operation */
    struct fid_mr *region;
    uint64_t tag;
    LongPacket packet;
} OfiTask;

/* A parcel that overtook another. */
typedef struct {
    List line;
    size_t length;
    Label label[];
} Early;

struct OfiPeer {
    NetPeer net;
    List line;       /* tasks that the provider has yet to take, */
    List under_way;  /* those that it has, */
    List returnable; /* and loans that are done with */
    List busy;       /* in the link's list while either of the first two has an entry */
    fi_addr_t address;
    uint64_t key;
    uint32_t own_number, number; /* what it calls this side, and what this side calls it */
    uint32_t sent, received;     /* parcels, */
    uint32_t last_packets,
        confirmed; /* as are these: up to the last with packets; that it has had */
    uint32_t last_inquiry, last_statement;
    uint32_t loans_made;
    int parcels, loans; /* outstanding */
    uint64_t unwritten, striped, bytes_sent, bytes_received;
    int silence, doom;       /* in ticks, */
    int suspense, lingering; /* as are these: while an inquiry awaits its answer; a statement */
    int error;
    bool has_address, is_introduced, said_farewell, told_farewell;
    LongPacket arriving;
    List early, everyone;
};

typedef struct Slab {
    struct Slab *next;
    char *memory;
    struct fid_mr *region;
    OfiTask tasks[];
} Slab;

typedef struct {
    NetLink net;
    struct fid_ep *endpoint;
    struct fid_cq *queue;
    List spare;    /* parcels */
    List unposted; /* receives that the provider has yet to take, */
    List posted;   /* and those that it has */
    List busy, everyone;
    int parcels; /* being sent */
    uint32_t peer_count;
    bool has_countdowns;
    uint64_t id, last_region_key;
    OfiName name;
    Slab *slabs;
    const Libfabric *libfabric;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *vector;
} OfiLink;

static inline OfiLink *ofi_link(NetLink *net)
{
    return CONTAINER_OF(net, OfiLink, net);
}

static inline OfiPeer *ofi_peer(const NetPeer *net)
{
    return CONTAINER_OF(net, OfiPeer, net);
}

static inline OfiTask *ofi_task_at(const List *node)
{
    return CONTAINER_OF(node, OfiTask, line);
}

/* open.c */
extern bool ofi_is_unloaded;
uint64_t ofi_family(const struct fi_info *info);
void ofi_learn_address(OfiPeer *peer, const OfiName *name);

/* memory.c. Those that can fail return 0 or libfabric's error. */
int ofi_add_parcels(OfiLink *link, OfiTaskKind kind, int count, List *line);
OfiTask *ofi_make_loan(OfiPeer *peer, OfiTaskKind kind, LongPacket packet);
int ofi_attach(OfiTask *loan, void *bytes);
void ofi_free_loan(OfiTask *loan);
void ofi_free_tasks(List *line);
void ofi_free_parcels(OfiLink *link);
[[noreturn]] void ofi_lack_memory(const OfiLink *link, int error);

/* send.c */
void *ofi_reserve(NetPeer *net, uint32_t length);
uint64_t ofi_commit(NetPeer *net, unsigned kind, PacketHeader header, uint32_t length);
void ofi_write(NetPeer *net);
bool ofi_flush(NetPeer *net);
void ofi_send_long(NetPeer *net, unsigned kind, Buffer body);
void ofi_load(const NetPeer *net, RailLoad rails[RAILS_MAX]);
void ofi_stripe(NetPeer *net, int rail, unsigned kind, PacketHeader header, Buffer data,
                uint64_t offset, uint32_t length);
void ofi_answer(OfiPeer *peer, unsigned kind);
bool ofi_settle(NetLink *net, bool is_leaving);
void ofi_end_sending(OfiTask *task, int error);
void ofi_attend_peers(OfiLink *link); /* retries what was refused, and keeps time */

/* receive.c */
void ofi_post_receives(OfiLink *link);
bool ofi_poll(NetLink *net, bool thorough);

/* Handles any bytes that arrived as a parcel. They are aligned to 8. */
void ofi_unpack(OfiLink *link, const void *bytes, size_t length);
