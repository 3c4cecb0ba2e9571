/* A port's memory is its receive buffers, then its send buffers, then its bounce buffers. */
#include "link/verbs/port.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/fatal.h"

enum { RECEIVES_MAX = 512, RECEIVES_MIN = 4, READS_MAX = 16, HOP_LIMIT = 64, LEVEL_MAX = 15 };

/* A receive starts with room for a route header, whether or not one comes. The data after that
 * starts a cache line. */
enum { ROUTE_HEADER = 40, STRIDE = CACHE_LINE + DATAGRAM_MAX };

static unsigned char *buffer_at(const Port *port, uint64_t index)
{
    return port->memory + index * STRIDE + CACHE_LINE;
}

static uint64_t work_id(Work work, uint64_t number)
{
    return number * WORK_KINDS + work;
}

static void post_refills(Port *port)
{
    struct ibv_recv_wr *refused, *last = &port->refills[port->spent - 1];
    last->next = NULL;
    int error = ibv_post_recv(port->datagrams, port->refills, &refused);
    if (UNLIKELY(error))
        fatal("cannot post a receive on %s: %s", port->berth.label, strerror(error));
    last->next = last + 1;
    port->spent = 0;
}

static void refill(Port *port, uint64_t index)
{
    port->refills[port->spent].wr_id = work_id(WORK_RECEIVE, index);
    port->refill_parts[port->spent].addr = (uintptr_t)buffer_at(port, index) - ROUTE_HEADER;
    if (++port->spent == BATCH_LENGTH || 8 * (uint32_t)port->spent >= port->receives)
        post_refills(port);
}

static void prepare_requests(Port *port)
{
    for (int index = 0; index < BATCH_LENGTH; index++) {
        port->batch_parts[index].lkey = port->refill_parts[index].lkey = port->region->lkey;
        port->refill_parts[index].length = ROUTE_HEADER + DATAGRAM_MAX;
        port->refills[index] = (struct ibv_recv_wr){
            .next = port->refills + index + 1, .sg_list = &port->refill_parts[index], .num_sge = 1};
        port->batch[index] = (struct ibv_send_wr){.next = port->batch + index + 1,
                                                  .sg_list = &port->batch_parts[index],
                                                  .num_sge = 1,
                                                  .opcode = IBV_WR_SEND};
    }
}

void port_stop(Port *port)
{
    if (port->datagrams)
        verbs.ibv_destroy_qp(port->datagrams);
    port->datagrams = NULL;
}

static void release_queues(Port *port)
{
    port_stop(port);
    if (port->completions)
        verbs.ibv_destroy_cq(port->completions);
    if (port->region)
        verbs.ibv_dereg_mr(port->region);
    if (port->memory)
        munmap(port->memory, port->memory_length);
    port->completions = NULL;
    port->region = NULL;
    port->memory = NULL;
}

/* No call tells how much an adapter can send inline, but it refuses a queue pair with more. */
static bool make_queue_pair(Port *port)
{
    for (int wanted = INLINE_MAX; !port->datagrams && wanted >= 0; wanted -= INLINE_MAX / 4) {
        struct ibv_qp_init_attr plan = {
            .send_cq = port->completions,
            .recv_cq = port->completions,
            .cap = {port->sends, port->receives, 1, 1, (uint32_t)wanted},
            .qp_type = IBV_QPT_UD};
        port->datagrams = verbs.ibv_create_qp(port->domain, &plan);
        port->inline_max = (uint32_t)smaller(plan.cap.max_inline_data, INLINE_MAX);
    }
    return port->datagrams;
}

/* The completion queue has room for every request at once, as a failure completes them all. An
 * operation by RDMA is up to two. */
static bool make_queues(Port *port, uint32_t receives)
{
    port->receives = receives;
    port->sends = receives / 2;
    port->rdma_room = (int)port->sends;
    port->signal_mask = (uint32_t)larger(port->sends / 8, 1) - 1;
    port->memory_length = (size_t)(receives + port->sends + receives / 16) * STRIDE;
    void *memory =
        mmap(NULL, port->memory_length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    port->memory = memory;
    madvise(memory, port->memory_length, MADV_DONTFORK);
    port->region =
        verbs.ibv_reg_mr(port->domain, memory, port->memory_length, IBV_ACCESS_LOCAL_WRITE);
    if (port->region)
        port->completions = verbs.ibv_create_cq(port->context, (int)(receives + 3 * port->sends),
                                                NULL, port->bell, 0);
    return port->completions && make_queue_pair(port);
}

static bool make_queues_that_fit(Port *port)
{
    for (uint32_t receives = RECEIVES_MAX;;
         receives = (uint32_t)larger(receives / 4, RECEIVES_MIN)) {
        if (make_queues(port, receives))
            return true;
        int error = errno;
        release_queues(port);
        errno = error;
        if (receives == RECEIVES_MIN)
            return false;
    }
}

static bool start_queue_pair(Port *port, uint32_t key)
{
    struct ibv_qp_attr made = {.qp_state = IBV_QPS_INIT,
                               .pkey_index = port->berth.pkey_index,
                               .port_num = port->berth.number,
                               .qkey = key};
    struct ibv_qp_attr receiving = {.qp_state = IBV_QPS_RTR}, sending = {.qp_state = IBV_QPS_RTS};
    struct ibv_qp *pair = port->datagrams;
    errno = verbs.ibv_modify_qp(pair, &made, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY)
                ?: verbs.ibv_modify_qp(pair, &receiving, IBV_QP_STATE)
                ?: verbs.ibv_modify_qp(pair, &sending, IBV_QP_STATE | IBV_QP_SQ_PSN);
    return !errno;
}

static bool open_device(Port *port)
{
    struct ibv_device_attr device;
    if (!(port->context = verbs.ibv_open_device(port->berth.device)) ||
        (errno = verbs.ibv_query_device(port->context, &device)) ||
        !(port->domain = verbs.ibv_alloc_pd(port->context)) ||
        !(port->bell = verbs.ibv_create_comp_channel(port->context)))
        return false;
    port->reads_out = (uint8_t)smaller((uint64_t)device.max_qp_init_rd_atom, READS_MAX);
    port->reads_in = (uint8_t)smaller((uint64_t)device.max_qp_rd_atom, READS_MAX);
    return !fcntl(port->bell->fd, F_SETFL, O_NONBLOCK) &&
           !fcntl(port->context->async_fd, F_SETFL, O_NONBLOCK);
}

bool port_set_up(Port *port, const Berth *berth, uint32_t key, Excuse *excuse)
{
    *port = (Port){.berth = *berth};
    if (port_is_infiniband(&berth->name) && setting_value(SETTING_TRAFFIC_CLASS) > LEVEL_MAX)
        fatal("DUNLIN_TRAFFIC_CLASS=%s: %s is InfiniBand, so give a service level from 0 to %d",
              setting_text(SETTING_TRAFFIC_CLASS), berth->label, LEVEL_MAX);
    if (!open_device(port) || !make_queues_that_fit(port) || !start_queue_pair(port, key)) {
        snprintf(excuse->text, sizeof excuse->text, "cannot set up %s: %m%s", berth->label,
                 errno == ENOMEM || errno == EPERM ? "; raise ulimit -l (memlock)" : "");
        port_tear_down(port);
        return false;
    }
    if (port->receives < RECEIVES_MAX)
        verbs_complain_of_limit("few messages can be under way");
    port->berth.name.queue_pair = port->datagrams->qp_num;
    prepare_requests(port);
    for (uint32_t index = 0; index < port->receives; index++)
        refill(port, index);
    for (uint32_t index = port->receives + port->sends; index < port->memory_length / STRIDE;
         index++)
        port_give_bounce(port, buffer_at(port, index));
    return true;
}

void port_tear_down(Port *port)
{
    release_queues(port);
    if (port->bell)
        verbs.ibv_destroy_comp_channel(port->bell);
    if (port->domain)
        verbs.ibv_dealloc_pd(port->domain);
    if (port->context)
        verbs.ibv_close_device(port->context);
}

bool port_settle(Port *port)
{
    if (port->signal_mask)
        port->settling_from = port->queued;
    port->signal_mask = 0;
    return port->is_down || port->queued == port->freed || port->queued == port->settling_from;
}

/* InfiniBand routes by LID. RoCE has none, and routes by GID; its service level is the priority in
 * a VLAN's tag, which switches expect to equal the top bits of the traffic class. */
struct ibv_ah_attr port_route(const Port *port, const PortName *to)
{
    struct ibv_ah_attr route = {.dlid = to->lid, .port_num = port->berth.number};
    uint8_t class = (uint8_t)setting_value(SETTING_TRAFFIC_CLASS);
    route.sl = port_is_infiniband(to) ? class : class >> 5;
    route.grh.traffic_class = port_is_infiniband(to) ? 0 : class;
    route.is_global =
        port->berth.name.medium != MEDIUM_INFINIBAND || to->medium != MEDIUM_INFINIBAND;
    if (route.is_global) {
        route.grh.sgid_index = port->berth.gid_index;
        route.grh.hop_limit = HOP_LIMIT;
        memcpy(route.grh.dgid.raw, to->gid, sizeof to->gid);
    }
    return route;
}

void *port_add(Port *port, const Destination *to, uint32_t length)
{
    if (UNLIKELY(port->batched == BATCH_LENGTH))
        port_post(port);
    int index = port->batched++;
    uint64_t number = ++port->queued;
    bool is_inline = length <= port->inline_max;
    void *bytes = is_inline ? port->inline_bytes[index]
                            : buffer_at(port, port->receives + (number & (port->sends - 1)));
    struct ibv_send_wr *request = &port->batch[index];
    request->wr_id = work_id(WORK_SEND, number);
    request->send_flags =
        (is_inline ? IBV_SEND_INLINE : 0) | (number & port->signal_mask ? 0 : IBV_SEND_SIGNALED);
    request->wr.ud.ah = to->handle;
    request->wr.ud.remote_qpn = to->queue_pair;
    request->wr.ud.remote_qkey = to->key;
    port->batch_parts[index].addr = (uintptr_t)bytes;
    port->batch_parts[index].length = length;
    return bytes;
}

void port_post(Port *port)
{
    if (!port->batched)
        return;
    struct ibv_send_wr *refused, *last = &port->batch[port->batched - 1];
    last->next = NULL;
    int error = ibv_post_send(port->datagrams, port->batch, &refused);
    if (UNLIKELY(error))
        fatal("cannot post a send on %s: %s", port->berth.label, strerror(error));
    last->next = last + 1;
    port->batched = 0;
}

/* Nothing that the network does can fail a datagram: it is the adapter's fault, or this library's.
 */
static void require_success(const Port *port, const struct ibv_wc *completion)
{
    if (UNLIKELY(completion->status != IBV_WC_SUCCESS))
        fatal("the adapter %s has failed a datagram: %s (its code %#x)", port->berth.label,
              verbs.ibv_wc_status_str(completion->status), completion->vendor_err);
}

void port_note_sent(Port *port, const struct ibv_wc *completion)
{
    require_success(port, completion);
    port->freed = completion->wr_id / WORK_KINDS;
}

const void *port_datagram(const Port *port, const struct ibv_wc *completion, uint32_t *length)
{
    require_success(port, completion);
    *length = completion->byte_len - ROUTE_HEADER;
    return buffer_at(port, completion->wr_id / WORK_KINDS);
}

void port_recycle(Port *port, const struct ibv_wc *completion)
{
    refill(port, completion->wr_id / WORK_KINDS);
}

void *port_take_bounce(Port *port)
{
    void **bounce = port->spare_bounces;
    if (bounce)
        port->spare_bounces = *bounce;
    return bounce;
}

void port_give_bounce(Port *port, void *bounce)
{
    *(void **)bounce = port->spare_bounces;
    port->spare_bounces = bounce;
}

bool port_arm(Port *port)
{
    struct ibv_cq *queue;
    void *unused;
    while (!verbs.ibv_get_cq_event(port->bell, &queue, &unused)) {
        verbs.ibv_ack_cq_events(queue, 1);
        port->is_armed = false;
    }
    if (port->is_armed)
        return true;
    int error = ibv_req_notify_cq(port->completions, 0);
    if (error)
        fatal("cannot wait for %s: %s", port->berth.label, strerror(error));
    port->is_armed = true;
    return false;
}

/* A connection's failure is told here too, but its completions say all that is needed. */
void port_heed_events(Port *port)
{
    for (struct ibv_async_event event; !verbs.ibv_get_async_event(port->context, &event);) {
        enum ibv_event_type type = event.event_type;
        if ((type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_PORT_ACTIVE) &&
            event.element.port_num == port->berth.number)
            port->is_down = type == IBV_EVENT_PORT_ERR;
        verbs.ibv_ack_async_event(&event);
        if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR)
            fatal("the adapter %s has failed; see the kernel's log", port->berth.label);
    }
}
