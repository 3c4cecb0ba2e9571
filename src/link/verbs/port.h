/* A port, with its one queue pair for datagrams to and from all peers, and its one completion
 * queue.
 *
 * Its buffers are registered once, and do not grow with peers. Sends are gathered and posted as one
 * list. Only every few ask for a completion, which frees the buffers of all before it.
 */
#pragma once

#include "link/verbs/survey.h"

enum { DATAGRAM_MAX = 4096, BATCH_LENGTH = 16, INLINE_MAX = 192 };

/* What a completion is for, in the low bits of its identity. */
typedef enum { WORK_RECEIVE, WORK_SEND, WORK_RDMA, WORK_UNHEEDED, WORK_KINDS } Work;

/* Where datagrams go. */
typedef struct {
    struct ibv_ah *handle;
    uint32_t queue_pair, key;
} Destination;

typedef struct {
    struct ibv_qp *datagrams;
    struct ibv_cq *completions;
    uint32_t receives, sends; /* how many buffers there are of each; powers of two */
    uint32_t signal_mask, inline_max;
    uint64_t queued, freed; /* counts of sends */
    int batched, spent;
    bool is_wanted; /* a sender has found it full */
    int rdma_room;  /* for so many more operations in the completion queue */

    struct ibv_context *context;
    struct ibv_pd *domain;
    struct ibv_comp_channel *bell;
    struct ibv_mr *region;
    unsigned char *memory;
    size_t memory_length;
    void *spare_bounces;         /* each starts with the address of the next */
    uint8_t reads_out, reads_in; /* at once, on a connection */
    bool is_down, is_armed;
    uint64_t settling_from;
    Berth berth;

    struct ibv_send_wr batch[BATCH_LENGTH];
    struct ibv_sge batch_parts[BATCH_LENGTH];
    struct ibv_recv_wr refills[BATCH_LENGTH];
    struct ibv_sge refill_parts[BATCH_LENGTH];
    alignas(8) unsigned char inline_bytes[BATCH_LENGTH][INLINE_MAX];
} Port;

/* Datagrams must carry `key`. Where memory cannot be locked, it makes do with fewer buffers. */
bool port_set_up(Port *port, const Berth *berth, uint32_t key, Excuse *excuse);
void port_stop(Port *port); /* it then uses no Destination */
void port_tear_down(Port *port);

/* Returns whether all that was sent since the first call has left the adapter, or cannot: some
 * adapters hold their sends while the port is down. */
bool port_settle(Port *port);

struct ibv_ah_attr port_route(const Port *port, const PortName *to);

static inline bool port_has_room(const Port *port)
{
    return port->queued - port->freed < port->sends;
}

/* Where to write a datagram, before any other call. It leaves by port_post at the latest. */
void *port_add(Port *port, const Destination *to, uint32_t length);
void port_post(Port *port);
void port_note_sent(Port *port, const struct ibv_wc *completion);

const void *port_datagram(const Port *port, const struct ibv_wc *completion, uint32_t *length);
void port_recycle(Port *port, const struct ibv_wc *completion);

/* Registered memory for DATAGRAM_MAX bytes, or NULL. */
void *port_take_bounce(Port *port);
void port_give_bounce(Port *port, void *bounce);

/* A registered byte that nobody reads. */
static inline void *port_scrap(const Port *port)
{
    return port->memory;
}

/* Has `bell` ring at the next completion. Returns whether that was already so. */
bool port_arm(Port *port);
void port_heed_events(Port *port); /* which keep `is_down` true */
