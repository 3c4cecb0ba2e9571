/* The model's libibverbs. It has what Soft-RoCE lacks: LIDs, partitions at differing indices,
 * unequal MTUs, ports that need a global route header, little inline room, and a down port. It ends
 * the process for what the manual pages forbid, and drops what a fabric would drop.
 *
 * A request is carried out as it is posted, by the kernel's copies between processes and under one
 * lock. These variables harm the fabric:
 *
 *   VERBS_MODEL_LOSS        the percentage of datagrams that are lost
 *   VERBS_MODEL_LONGEST     a switch drops longer datagrams
 *   VERBS_MODEL_CUT_AFTER   so many datagrams, the first plane is cut
 *   VERBS_MODEL_DEAF_AFTER  so many datagrams, the first host gets nothing on that plane
 *   VERBS_MODEL_DOWN_AFTER  so many datagrams, that plane's ports go down, and hold their datagrams
 *   VERBS_MODEL_FAIL_AFTER  so many reads and writes, one in 20 breaks its connection
 *   VERBS_MODEL_LOCKABLE    the bytes that a process may lock, for regions and connections
 *   VERBS_MODEL_SLOW_UNTIL  no read or write completes until this file exists
 *   VERBS_MODEL_LEVEL       the only service level that the switches carry
 */
#include "verbs/model.h"

#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#undef ibv_query_port
#undef ibv_reg_mr

enum { PAIRS = 2048, QUEUES = 256, REGIONS = 4096, RECEIVES = 512, COMPLETIONS = 2048 };
enum { INLINE_ROOM = 124, READS = 8, ROUTE_HEADER = 40, PARTITION = 0x8005 };
enum { CONNECTION_BYTES = 16384 };

typedef struct {
    int process, plane, host, queue;
    uint32_t number; /* 0 if it is free */
    uintptr_t domain;
    enum ibv_qp_type type;
    struct ibv_qp_attr state;
    unsigned posted, taken;
    struct {
        uint64_t id;
        struct ibv_sge room;
    } receives[RECEIVES];
} Pair;

typedef struct {
    int process, bell;
    bool is_armed;
    unsigned size;
    atomic_uint added, polled;
    struct ibv_wc completions[COMPLETIONS];
} Queue;

typedef struct {
    uint32_t key; /* 0 if it is free */
    int process, rights;
    uintptr_t domain, start, end;
} Region;

static struct {
    Model model;
    int hosts;
    uint32_t serial;
    Region regions[REGIONS];
    Queue queues[QUEUES];
    Pair pairs[PAIRS];
} *fabric;

/* A send's place is free only once its completion, or a later one, has been polled. */
typedef struct {
    struct ibv_qp public;
    struct ibv_qp_cap limits;
    uint32_t sent, retired;
} OwnPair;

typedef struct {
    struct ibv_ah public;
    struct ibv_ah_attr route;
} Route;

typedef struct {
    struct ibv_comp_channel public;
    int ends[2];
} Bell;

static int file, host;
static const char *slow_until;
static uint64_t seed, locked, loss, longest, cut_after, deaf_after, down_after, fail_after,
    lockable, level;
static OwnPair *own_pairs[PAIRS];
static struct ibv_device adapters[] = {{.name = "model0"},
                                       {.name = "model1"},
                                       {.name = "iwarp0", .transport_type = IBV_TRANSPORT_IWARP}};

static int plane_of(const struct ibv_context *context)
{
    return (int)(context->device - adapters);
}

static uint16_t lid_of(int some_host, int plane)
{
    return (uint16_t)(some_host * MODEL_PLANES + plane);
}

static union ibv_gid gid_of(int some_host, int plane)
{
    return (union ibv_gid){.raw = {0xfe, 0x80, [7] = (uint8_t)plane,
                                   [14] = (uint8_t)(some_host >> 8), (uint8_t)some_host}};
}

static enum ibv_mtu mtu_of(int some_host)
{
    return some_host % 2 ? IBV_MTU_4096 : IBV_MTU_2048;
}

static bool needs_header(int some_host)
{
    return some_host % 3 == 0;
}

static uint16_t pkey_of(int some_host, int index)
{
    return index == 1 + some_host % 2 ? PARTITION : index ? 0 : 0x7fff;
}

static uint64_t harm(const char *name, uint64_t none)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : none;
}

struct ibv_device **ibv_get_device_list(int *count)
{
    static struct ibv_device *list[] = {&adapters[2], &adapters[1], &adapters[0], NULL};
    if (!fabric) {
        fabric = model_map(sizeof *fabric, &file);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        loss = harm("VERBS_MODEL_LOSS", 0);
        longest = harm("VERBS_MODEL_LONGEST", UINT64_MAX);
        cut_after = harm("VERBS_MODEL_CUT_AFTER", UINT64_MAX);
        deaf_after = harm("VERBS_MODEL_DEAF_AFTER", UINT64_MAX);
        down_after = harm("VERBS_MODEL_DOWN_AFTER", UINT64_MAX);
        slow_until = getenv("VERBS_MODEL_SLOW_UNTIL");
        level = harm("VERBS_MODEL_LEVEL", 0);
        fail_after = harm("VERBS_MODEL_FAIL_AFTER", UINT64_MAX);
        lockable = harm("VERBS_MODEL_LOCKABLE", UINT64_MAX);
        flock(file, LOCK_EX);
        seed = (uint64_t)(host = ++fabric->hosts);
        flock(file, LOCK_UN);
    }
    CHECK(!count);
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    CHECK(list);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device)
{
    *device = (struct ibv_device_attr){
        .phys_port_cnt = 2, .max_qp_rd_atom = READS >> host % 2, .max_qp_init_rd_atom = READS};
    return !context;
}

/* Port 1 is down. */
int ibv_query_port(struct ibv_context *context, uint8_t number, struct _compat_ibv_port_attr *old)
{
    struct ibv_port_attr port = {.state = number == 2 ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
                                 .active_mtu = mtu_of(host),
                                 .gid_tbl_len = 1,
                                 .pkey_tbl_len = 4,
                                 .lid = lid_of(host, plane_of(context)),
                                 .link_layer = IBV_LINK_LAYER_INFINIBAND,
                                 .flags = needs_header(host) ? IBV_QPF_GRH_REQUIRED : 0};
    memcpy(old, &port, offsetof(struct ibv_port_attr, port_cap_flags2));
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t number, int index, __be16 *pkey)
{
    *pkey = htons(pkey_of(host, index));
    return !context || number != 2;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t number, uint32_t index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
    CHECK(!index && !flags && size == sizeof *entry);
    *entry = (struct ibv_gid_entry){.gid = gid_of(host, plane_of(context)), .port_num = number};
    return 0;
}

static bool is_down(int plane)
{
    return !plane && fabric->model.datagrams >= down_after;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    static bool has_told;
    flock(file, LOCK_EX);
    bool tells = !has_told && is_down(plane_of(context));
    flock(file, LOCK_UN);
    has_told |= tells;
    *event = (struct ibv_async_event){.element.port_num = 2, .event_type = IBV_EVENT_PORT_ERR};
    return tells ? 0 : -1;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    CHECK_EQUAL(event->event_type, IBV_EVENT_PORT_ERR);
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_UNNEEDED;
}

int ibv_fork_init(void)
{
    return 0;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    return status ? "failure" : "success";
}

static void *copy_of(const void *object, size_t size)
{
    void *copy = malloc(size);
    CHECK(copy);
    return memcpy(copy, object, size);
}

#define NEW(Type, ...) ((Type *)copy_of(&(Type){__VA_ARGS__}, sizeof(Type)))

/* A domain's `handle` counts what it holds. */
struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    return NEW(struct ibv_pd, .context = context);
}

int ibv_dealloc_pd(struct ibv_pd *domain)
{
    CHECK_EQUAL(domain->handle, 0);
    free(domain);
    return 0;
}

static bool lock_memory(uint64_t length)
{
    bool fits = locked + length <= lockable;
    if (fits)
        locked += length;
    else
        errno = ENOMEM;
    return fits;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *domain, void *start, size_t length, int rights)
{
    CHECK(length);
    CHECK(rights & IBV_ACCESS_LOCAL_WRITE || !(rights & IBV_ACCESS_REMOTE_WRITE));
    if (process_vm_readv(getpid(), &(struct iovec){&(char){}, 1}, 1, &(struct iovec){start, 1}, 1,
                         0) != 1)
        return NULL;
    if (!lock_memory(length))
        return NULL;
    flock(file, LOCK_EX);
    Region *region = fabric->regions;
    while (region->key)
        CHECK(++region < fabric->regions + REGIONS);
    uint32_t key = ++fabric->serial * REGIONS + (uint32_t)(region - fabric->regions);
    *region = (Region){
        key, getpid(), rights, (uintptr_t)domain, (uintptr_t)start, (uintptr_t)start + length};
    flock(file, LOCK_UN);
    domain->handle++;
    return NEW(struct ibv_mr, .pd = domain, .addr = start, .length = length, .lkey = key,
               .rkey = key);
}

/* The model moves bytes by their addresses, so it only checks the file. */
struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *domain, uint64_t offset, size_t length,
                                 uint64_t address, int dma_buf, int rights)
{
    CHECK(offset == address % (uint64_t)getpagesize());
    CHECK(lseek(dma_buf, 0, SEEK_END) >= (off_t)(offset + length));
    return ibv_reg_mr(domain, (void *)(uintptr_t)address, length, rights);
}

int ibv_dereg_mr(struct ibv_mr *region)
{
    flock(file, LOCK_EX);
    fabric->regions[region->lkey % REGIONS].key = 0;
    flock(file, LOCK_UN);
    locked -= region->length;
    region->pd->handle--;
    free(region);
    return 0;
}

static bool allows(const Pair *pair, struct ibv_sge bytes, int rights)
{
    const Region *region = &fabric->regions[bytes.lkey % REGIONS];
    return region->key == bytes.lkey && region->process == pair->process &&
           region->domain == pair->domain && (region->rights & rights) == rights &&
           region->start <= bytes.addr && bytes.addr + bytes.length <= region->end;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    Bell *bell = NEW(Bell, .public.context = context);
    CHECK(!pipe2(bell->ends, O_CLOEXEC));
    bell->public.fd = bell->ends[0];
    return &bell->public;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    close(((Bell *)channel)->ends[0]);
    close(((Bell *)channel)->ends[1]);
    free(channel);
    return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *tag,
                             struct ibv_comp_channel *channel, int vector)
{
    CHECK(size <= COMPLETIONS && !tag && !vector);
    flock(file, LOCK_EX);
    Queue *queue = fabric->queues;
    while (queue->process)
        CHECK(++queue < fabric->queues + QUEUES);
    queue->process = getpid();
    queue->bell = channel->fd;
    queue->size = (unsigned)size;
    queue->is_armed = false;
    atomic_store(&queue->polled, atomic_load(&queue->added));
    flock(file, LOCK_UN);
    struct ibv_cq *made =
        NEW(struct ibv_cq, .context = context, .handle = (uint32_t)(queue - fabric->queues));
    return context->abi_compat = made;
}

int ibv_destroy_cq(struct ibv_cq *queue)
{
    CHECK_EQUAL(queue->comp_events_completed, 0);
    flock(file, LOCK_EX);
    fabric->queues[queue->handle].process = 0;
    flock(file, LOCK_UN);
    free(queue);
    return 0;
}

/* A context here has one completion queue, and counts its events that are not acknowledged. */
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **queue, void **tag)
{
    if (read(channel->fd, &(char){}, 1) != 1)
        return -1;
    *tag = NULL;
    *queue = channel->context->abi_compat;
    (*queue)->comp_events_completed++;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *queue, unsigned count)
{
    queue->comp_events_completed -= count;
}

static int arm(struct ibv_cq *queue, int solicited_only)
{
    flock(file, LOCK_EX);
    fabric->queues[queue->handle].is_armed = !solicited_only;
    return flock(file, LOCK_UN);
}

static void complete(const Pair *pair, struct ibv_wc completion)
{
    Queue *queue = &fabric->queues[pair->queue];
    CHECK(atomic_load(&queue->added) - atomic_load(&queue->polled) < queue->size);
    completion.qp_num = pair->number;
    queue->completions[atomic_load(&queue->added) % COMPLETIONS] = completion;
    atomic_fetch_add(&queue->added, 1);
    if (!queue->is_armed)
        return;
    queue->is_armed = false;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", queue->process, queue->bell);
    int bell = open(path, O_RDWR | O_CLOEXEC);
    if (bell >= 0)
        CHECK(write(bell, "", 1) == 1 && !close(bell));
}

/* A send's completion has its count in `imm_data`. */
static int poll_queue(struct ibv_cq *own, int most, struct ibv_wc *completions)
{
    Queue *queue = &fabric->queues[own->handle];
    int count = 0;
    for (; count < most && atomic_load(&queue->polled) != atomic_load(&queue->added);
         count++, atomic_fetch_add(&queue->polled, 1)) {
        struct ibv_wc *next = &completions[count];
        *next = queue->completions[atomic_load(&queue->polled) % COMPLETIONS];
        OwnPair *pair = own_pairs[next->qp_num % PAIRS];
        CHECK(pair && pair->public.qp_num == next->qp_num);
        const char *awaited =
            fabric->pairs[next->qp_num % PAIRS].type == IBV_QPT_RC ? slow_until : NULL;
        if (awaited && access(awaited, F_OK))
            break;
        if (next->opcode != IBV_WC_RECV)
            pair->retired = next->imm_data;
    }
    return count;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *plan)
{
    CHECK(plan->send_cq == plan->recv_cq && plan->cap.max_recv_wr <= RECEIVES);
    if (plan->cap.max_inline_data > INLINE_ROOM) {
        errno = EINVAL;
        return NULL;
    }
    if (plan->qp_type == IBV_QPT_RC && !lock_memory(CONNECTION_BYTES))
        return NULL;
    flock(file, LOCK_EX);
    Pair *pair = fabric->pairs;
    while (pair->number)
        CHECK(++pair < fabric->pairs + PAIRS);
    uint32_t index = (uint32_t)(pair - fabric->pairs),
             number = (++fabric->serial % 4095 + 1) * PAIRS + index;
    *pair = (Pair){
        getpid(),          plane_of(domain->context), host, (int)plan->send_cq->handle, number,
        (uintptr_t)domain, .type = plan->qp_type};
    flock(file, LOCK_UN);
    domain->handle++;
    own_pairs[index] =
        NEW(OwnPair, .public = {.context = domain->context, .pd = domain, .qp_num = number},
            .limits = plan->cap);
    return &own_pairs[index]->public;
}

static Pair *find_pair(uint32_t number)
{
    return number && fabric->pairs[number % PAIRS].number == number ? &fabric->pairs[number % PAIRS]
                                                                    : NULL;
}

int ibv_destroy_qp(struct ibv_qp *own)
{
    flock(file, LOCK_EX);
    Pair *pair = find_pair(own->qp_num);
    locked -= pair->type == IBV_QPT_RC ? CONNECTION_BYTES : 0;
    pair->number = 0;
    flock(file, LOCK_UN);
    own_pairs[own->qp_num % PAIRS] = NULL;
    own->pd->handle--;
    free(own);
    return 0;
}

static void check_route(const struct ibv_ah_attr *route)
{
    CHECK(route->port_num == 2 && route->dlid && !route->grh.sgid_index);
    CHECK(route->is_global ? route->grh.hop_limit : !needs_header(host));
}

/* Each step must give just what ibv_modify_qp(3) lists for it. */
int ibv_modify_qp(struct ibv_qp *own, struct ibv_qp_attr *change, int mask)
{
    static const int masks[][2] = {
        [IBV_QPS_INIT] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
                          IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        [IBV_QPS_RTR] = {0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        [IBV_QPS_RTS] = {IBV_QP_SQ_PSN, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                                            IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT},
        [IBV_QPS_ERR] = {0, 0}};
    flock(file, LOCK_EX);
    Pair *pair = find_pair(own->qp_num);
    struct ibv_qp_attr *state = &pair->state;
    CHECK_EQUAL(mask, IBV_QP_STATE | masks[change->qp_state][pair->type == IBV_QPT_RC]);
    CHECK(change->qp_state == state->qp_state + 1 || change->qp_state == IBV_QPS_ERR);
    state->qp_state = change->qp_state;
    if (change->qp_state == IBV_QPS_INIT) {
        CHECK(change->port_num == 2 && change->qkey <= INT32_MAX);
        *state = *change;
    } else if (mask & IBV_QP_AV) {
        check_route(&change->ah_attr);
        CHECK(change->max_dest_rd_atomic <= READS >> host % 2 && change->rq_psn < 1 << 24);
        change->qp_access_flags = state->qp_access_flags;
        change->pkey_index = state->pkey_index;
        *state = *change;
    } else if (change->qp_state == IBV_QPS_RTS) {
        state->sq_psn = change->sq_psn;
        state->max_rd_atomic = change->max_rd_atomic;
    }
    return flock(file, LOCK_UN);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *domain, struct ibv_ah_attr *route)
{
    check_route(route);
    domain->handle++;
    return &NEW(Route, .public.pd = domain, .route = *route)->public;
}

int ibv_destroy_ah(struct ibv_ah *route)
{
    route->pd->handle--;
    free(route);
    return 0;
}

static int post_receives(struct ibv_qp *own, struct ibv_recv_wr *request,
                         struct ibv_recv_wr **refused)
{
    flock(file, LOCK_EX);
    fabric->model.refills++;
    for (Pair *pair = find_pair(own->qp_num); request; request = request->next, pair->posted++) {
        CHECK(pair->posted - pair->taken < ((OwnPair *)own)->limits.max_recv_wr);
        CHECK(request->num_sge == 1 && allows(pair, *request->sg_list, IBV_ACCESS_LOCAL_WRITE));
        pair->receives[pair->posted % RECEIVES].id = request->wr_id;
        pair->receives[pair->posted % RECEIVES].room = *request->sg_list;
    }
    *refused = NULL;
    return flock(file, LOCK_UN);
}

static bool arrives(const Pair *from, const struct ibv_ah_attr *route, const Pair *to,
                    uint32_t length)
{
    if (!to || to->state.qp_state < IBV_QPS_RTR || to->state.qp_state > IBV_QPS_RTS)
        return false;
    union ibv_gid gid = gid_of(to->host, to->plane);
    return to->type == from->type && to->plane == from->plane &&
           (to->plane || fabric->model.datagrams <= cut_after) &&
           (to->plane || to->host != 1 || fabric->model.datagrams <= deaf_after) &&
           !is_down(to->plane) && route->sl == level &&
           route->dlid == lid_of(to->host, to->plane) && length <= 128U << mtu_of(to->host) &&
           (route->is_global ? !memcmp(route->grh.dgid.raw, gid.raw, sizeof gid)
                             : !needs_header(to->host)) &&
           pkey_of(from->host, from->state.pkey_index) == PARTITION &&
           pkey_of(to->host, to->state.pkey_index) == PARTITION;
}

static bool copy(const Pair *other, bool is_write, struct ibv_sge here, uint64_t there)
{
    struct iovec local = {(void *)(uintptr_t)here.addr, here.length},
                 remote = {(void *)(uintptr_t)there, here.length};
    return (is_write ? process_vm_writev : process_vm_readv)(other->process, &local, 1, &remote, 1,
                                                             0) == here.length;
}

static enum ibv_wc_status send_datagram(const Pair *from, const struct ibv_send_wr *request)
{
    struct ibv_sge bytes = *request->sg_list;
    const Route *route = (const Route *)request->wr.ud.ah;
    Pair *to = find_pair(request->wr.ud.remote_qpn);
    CHECK(request->opcode == IBV_WR_SEND && bytes.length <= 128U << mtu_of(host));
    CHECK_EQUAL((uintptr_t)route->public.pd, from->domain);
    fabric->model.datagrams++;
    if (!arrives(from, &route->route, to, bytes.length) ||
        to->state.qkey != request->wr.ud.remote_qkey || to->taken == to->posted ||
        random_below(&seed, 100) < loss || bytes.length > longest)
        return IBV_WC_SUCCESS;
    unsigned index = to->taken++ % RECEIVES;
    CHECK(to->receives[index].room.length >= ROUTE_HEADER + bytes.length);
    fabric->model.datagram_bytes[to->plane] += bytes.length;
    if (copy(to, true, bytes, to->receives[index].room.addr + ROUTE_HEADER))
        complete(to, (struct ibv_wc){.wr_id = to->receives[index].id,
                                     .opcode = IBV_WC_RECV,
                                     .byte_len = ROUTE_HEADER + bytes.length,
                                     .src_qp = from->number});
    return IBV_WC_SUCCESS;
}

static enum ibv_wc_status access_memory(const Pair *from, const struct ibv_send_wr *request)
{
    struct ibv_sge here = *request->sg_list,
                   there = {request->wr.rdma.remote_addr, here.length, request->wr.rdma.rkey};
    const Pair *to = find_pair(from->state.dest_qp_num);
    bool is_write = request->opcode == IBV_WR_RDMA_WRITE;
    int right = is_write ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
    if (from->state.qp_state == IBV_QPS_ERR)
        return IBV_WC_WR_FLUSH_ERR;
    if ((++fabric->model.accesses > fail_after && !random_below(&seed, 20)) ||
        !arrives(from, &from->state.ah_attr, to, 128U << from->state.path_mtu))
        return IBV_WC_RETRY_EXC_ERR;
    CHECK(to->state.dest_qp_num == from->number && to->state.rq_psn == from->state.sq_psn);
    CHECK(to->state.path_mtu == from->state.path_mtu && from->state.path_mtu <= mtu_of(host));
    CHECK(from->state.max_rd_atomic && from->state.max_rd_atomic <= to->state.max_dest_rd_atomic);
    CHECK(to->state.qp_access_flags & (unsigned)right && allows(to, there, right));
    fabric->model.rdma_bytes[to->plane] += here.length;
    return copy(to, is_write, here, there.addr) ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR;
}

static int post_sends(struct ibv_qp *public, struct ibv_send_wr *request,
                      struct ibv_send_wr **refused)
{
    OwnPair *own = (OwnPair *)public;
    flock(file, LOCK_EX);
    fabric->model.doorbells++;
    for (Pair *pair = find_pair(public->qp_num); request; request = request->next) {
        bool is_read = request->opcode == IBV_WR_RDMA_READ;
        CHECK(pair->state.qp_state >= IBV_QPS_RTS && request->num_sge == 1);
        CHECK(++own->sent - own->retired <= own->limits.max_send_wr);
        if (request->send_flags & IBV_SEND_INLINE)
            CHECK(!is_read && request->sg_list->length <= own->limits.max_inline_data);
        else
            CHECK(allows(pair, *request->sg_list, is_read ? IBV_ACCESS_LOCAL_WRITE : 0));
        fabric->model.inlined += (request->send_flags & IBV_SEND_INLINE) != 0;
        fabric->model.signalled += (request->send_flags & IBV_SEND_SIGNALED) != 0;
        if (pair->type == IBV_QPT_UD && is_down(pair->plane))
            continue;
        enum ibv_wc_status status =
            pair->type == IBV_QPT_UD ? send_datagram(pair, request) : access_memory(pair, request);
        if (status)
            pair->state.qp_state = IBV_QPS_ERR;
        if (status || request->send_flags & IBV_SEND_SIGNALED)
            complete(pair, (struct ibv_wc){
                               .wr_id = request->wr_id, .status = status, .imm_data = own->sent});
    }
    *refused = NULL;
    return flock(file, LOCK_UN);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    CHECK_EQUAL(device->transport_type, IBV_TRANSPORT_IB);
    return NEW(struct ibv_context, .device = device,
               .async_fd = open("/dev/null", O_RDONLY | O_CLOEXEC),
               .ops = {.poll_cq = poll_queue,
                       .req_notify_cq = arm,
                       .post_send = post_sends,
                       .post_recv = post_receives});
}

int ibv_close_device(struct ibv_context *context)
{
    close(context->async_fd);
    free(context);
    return 0;
}
