/* The core as the libfabric provider `dunlin`. Each libfabric endpoint is a Port, which wraps one
 * endpoint of the core. The core matches and moves every message; these files only translate.
 *
 * Every entry holds the library's lock, so all of libfabric's threading models are met.
 */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/lock.h"
#include "core/core.h"

enum { INJECT_MAX = 4096, PIECES_MAX = 16 };

/* An access up to this long is one active message, and so keeps its order with all others. */
enum { SHORT_ACCESS_MAX = 8192 };

/* Before libfabric 1.5, the mode in which regions have virtual addresses and the provider's keys.
 * Newer headers deprecate its name. */
enum { MR_MODE_BASIC = 1, MR_MODE_SCALABLE = 2 };

/* A core tag is libfabric's tag, and then a word of these and the 32 bits of completion data. */
#define TAG_HAS_DATA (UINT64_C(1) << 32)
#define TAG_UNTAGGED (UINT64_C(1) << 33)
#define TAG_WRITTEN (UINT64_C(2) << 33)
#define TAG_READ (UINT64_C(3) << 33)
#define TAG_KIND_MASK (UINT64_C(3) << 33)

#define COMPLETION_LEVELS                                                                          \
    (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

typedef struct Port Port;

/* The ports that are bound to an object. */
typedef struct {
    Port **all;
    int count;
    int waiters; /* threads that may be asleep until the object changes */
} PortSet;

typedef struct {
    struct fid_fabric fid;
    int users;
} Fabric;

typedef struct {
    struct fid_domain fid;
    Fabric *fabric;
    int users;
    void *regions; /* a search tree, by key */
    bool is_basic;
    uint64_t last_key;
} Domain;

typedef struct {
    struct fid_av fid;
    Domain *domain;
    PortSet ports;
    BriefAddress *addresses; /* zero where one has been removed */
    size_t count, capacity, first_gap;
} AddressVector;

typedef struct {
    struct fi_cq_tagged_entry entry; /* each format is a prefix of this */
    fi_addr_t source;
    size_t excess;
    int error;
} Completion;

/* It grows as needed, and so never overruns. */
typedef struct {
    struct fid_cq fid;
    Domain *domain;
    PortSet ports;
    Completion *ring;
    size_t read, written, capacity, entry_size;
    bool is_signalled;
} Queue;

typedef struct {
    struct fid_cntr fid;
    Domain *domain;
    PortSet ports;
    uint64_t value, errors;
} Counter;

/* An operation that did not end in the call that started it. */
typedef struct {
    Operation operation; /* for an access, its buffer is the local one */
    List link;           /* among the port's active or spare requests */
    Port *port;
    void *context;
    uint64_t flags; /* those of its completion, FI_COMPLETION if it gets one, and its call's */
    uint32_t ticket;
    int awaited; /* how many of the operation's end and the peer's answer are still to come */
    int error, peer;
    void *copy;                   /* of an injected message */
    Message *claimed;             /* by a peek */
    uint64_t origin_ticket, data; /* at the target of a long write */
} Request;

/* The sending or the receiving side of a port. */
typedef struct {
    Queue *queue;
    uint64_t flags;  /* of the calls that take none */
    uint64_t forced; /* FI_COMPLETION, unless completions are selective */
} Side;

typedef enum { COUNT_SENDS, COUNT_RECEIVES, COUNT_READS, COUNT_WRITES, COUNT_KINDS } Counted;

typedef struct {
    int peer; /* plus one; 0 until it is first used */
    bool is_connected;
} Destination;

struct Port {
    struct fid_ep fid;
    Endpoint *endpoint;
    Side sending, receiving;
    Counter *counters[COUNT_KINDS];
    Destination *destinations; /* by fi_addr_t */
    size_t destination_count;
    fi_addr_t *sources; /* by peer, with FI_SOURCE */
    int source_count;
    AddressVector *vector;
    Domain *domain;
    uint64_t capabilities;
    bool is_enabled, is_automatic;
    int pollers; /* threads that may let go of the lock while inside its endpoint */

    List active, spare;
    Request **requests; /* by ticket */
    uint32_t request_count, copy_count;

    /* Untagged receives wait their turn while a buffer for many messages is posted. */
    Request *multiple;
    List waiting;
    size_t least_room;
};

static inline Port *port_of(struct fid_ep *fid)
{
    return CONTAINER_OF(fid, Port, fid);
}

static inline Request *request_of(Operation *operation)
{
    return CONTAINER_OF(operation, Request, operation);
}

/* A waiter sleeps on a futex, which cannot be handed out as a descriptor. */
static inline bool is_offered_wait(enum fi_wait_obj wait)
{
    return wait == FI_WAIT_NONE || wait == FI_WAIT_UNSPEC || wait == FI_WAIT_YIELD;
}

/* offer.c */
ssize_t refuse(void);

/* Fills the entry of a table for a call that is not offered, whatever its arguments. */
#define REFUSED ((void *)refuse)
#define OBJECT_OPERATIONS(closer, binder, controller)                                              \
    {.size = sizeof(struct fi_ops),                                                                \
     .close = (closer),                                                                            \
     .bind = (binder),                                                                             \
     .control = (controller),                                                                      \
     .ops_open = REFUSED}

#define PIECE(bytes, length) (&(struct iovec){(void *)(bytes), length})

/* domain.c */
int provider_open(struct fi_fabric_attr *attributes, struct fid_fabric **fid, void *context);

/* Returns false unless one region allows `access` to all of the range. */
bool domain_locate(const Domain *domain, uint64_t key, uint64_t address, uint64_t length,
                   uint64_t access, void **memory);

/* addresses.c */
int vector_open(struct fid_domain *domain, struct fi_av_attr *attributes, struct fid_av **fid,
                void *context);
int port_find_peer(Port *port, fi_addr_t address); /* these return a negative error, or a peer */
int port_connect(Port *port, fi_addr_t address);
fi_addr_t port_find_source(Port *port, int peer);

static inline int port_destination(Port *port, fi_addr_t address)
{
    return LIKELY(address < port->destination_count && port->destinations[address].is_connected)
               ? port->destinations[address].peer - 1
               : port_connect(port, address);
}

/* completion.c */
int queue_open(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **fid,
               void *context);
int counter_open(struct fid_domain *domain, struct fi_cntr_attr *attributes, struct fid_cntr **fid,
                 void *context);
void ports_add(PortSet *set, Port *port);
void ports_remove(PortSet *set, const Port *port);

/* Counts an operation, and queues its completion if that has FI_COMPLETION or an error. */
void port_report(Port *port, Completion completion);

/* port.c */
int port_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid, void *context);
Request *request_make(Port *port, int peer, uint64_t flags, void *context);
void request_release(Request *request);

void request_advance(Operation *operation); /* one thing less is awaited */

/* Describes pieces of memory as one buffer, which buffer_release undoes. Returns 0 or an error. */
int buffer_gather(const struct iovec *pieces, size_t count, Buffer *buffer);

/* messages.c */
extern struct fi_ops_msg message_operations;
extern struct fi_ops_tagged tagged_operations;
void receive_withdraw(Request *request); /* one that is waiting its turn, or a claim */

/* access.c */
extern struct fi_ops_rma access_operations;
extern struct fi_ops_atomic atomic_operations;

/* orders.c */

typedef enum { ORDER_CONFIRM, ORDER_WRITE, ORDER_READ, ORDER_UPDATE, ORDER_FETCH } OrderKind;

typedef struct {
    uint64_t key, address, length;
    uint32_t data;
    uint8_t kind, has_data, type, operation;
} Order;

void orders_serve(Port *port);

/* The payload is `head`, which starts with an Order, and then `body`. */
void order_send(Request *request, Buffer head, Buffer body);

/* The size of an element, or 0 if the atomic operation is not offered on that type. */
size_t atomic_element_size(unsigned type, unsigned operation);

static inline bool atomic_compares(unsigned operation)
{
    return operation >= FI_CSWAP && operation <= FI_MSWAP;
}
