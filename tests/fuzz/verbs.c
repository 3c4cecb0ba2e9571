/* The verbs link's datagrams, in any order, on two ports of an adapter that sends nothing. It does
 * carry out reads, so that a sanitizer sees where they would land. */
/* needs: DUNLIN_VERBS_HEADERS */
#include "link/verbs/verbs.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/transfer.h"
#include "fuzz/support/host.h"

enum { PORTS = 2, PEER_PAIR = 5, COMPLETIONS = 1024, LOCKABLE = 400000 };

typedef struct {
    struct ibv_cq public;
    struct ibv_wc completions[COMPLETIONS];
    unsigned added, polled;
} Queue;

static Queue queues[PORTS];
static int queue_count;
static bool reads_fail;

static int post_sends(struct ibv_qp *pair, struct ibv_send_wr *request,
                      struct ibv_send_wr **refused)
{
    Queue *queue = (Queue *)pair->send_cq;
    for (*refused = NULL; request; request = request->next) {
        bool is_read = request->opcode == IBV_WR_RDMA_READ;
        if (is_read)
            memset((void *)request->sg_list->addr, 1, request->sg_list->length);
        else
            REQUIRE(request->sg_list->length <= DATAGRAM_MAX);
        if (request->send_flags & IBV_SEND_SIGNALED)
            queue->completions[queue->added++ % COMPLETIONS] = (struct ibv_wc){
                .wr_id = request->wr_id,
                .status = is_read && reads_fail ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS};
    }
    return 0;
}

static int poll_queue(struct ibv_cq *public, int most, struct ibv_wc *completions)
{
    Queue *queue = (Queue *)public;
    int count = 0;
    while (count < most && queue->polled != queue->added)
        completions[count++] = queue->completions[queue->polled++ % COMPLETIONS];
    return count;
}

static int succeed(void)
{
    return 0;
}

static int fail(void)
{
    return -1;
}

static struct ibv_context context = {
    .ops = {.post_send = post_sends, .poll_cq = poll_queue, .post_recv = (void *)succeed}};

static void *give_context(void)
{
    return &context;
}

static int release(void *object)
{
    free(object);
    return 0;
}

static int describe(struct ibv_context *unused, struct ibv_device_attr *device)
{
    *device = (struct ibv_device_attr){.max_qp_rd_atom = 1, .max_qp_init_rd_atom = 1};
    return !unused;
}

static struct ibv_comp_channel *make_bell(struct ibv_context *owner)
{
    struct ibv_comp_channel bell = {.fd = owner->async_fd = eventfd(0, 0)};
    return exact_copy(&bell, sizeof bell);
}

static int release_bell(struct ibv_comp_channel *bell)
{
    close(bell->fd);
    return release(bell);
}

static struct ibv_cq *make_queue(void)
{
    Queue *queue = &queues[queue_count++];
    queue->added = queue->polled = 0;
    queue->public.context = &context;
    return &queue->public;
}

static struct ibv_qp *make_pair(struct ibv_pd *domain, struct ibv_qp_init_attr *plan)
{
    struct ibv_qp pair = {.context = &context, .pd = domain, .send_cq = plan->send_cq, .qp_num = 1};
    return exact_copy(&pair, sizeof pair);
}

/* The limit keeps the ports small, and so quick to open and soon full. */
static struct ibv_mr *make_region(struct ibv_pd *domain, void *start, size_t length, int rights)
{
    struct ibv_mr region = {
        .pd = domain, .addr = start, .length = length, .rkey = (uint32_t)rights};
    errno = ENOMEM;
    return length <= LOCKABLE ? exact_copy(&region, sizeof region) : NULL;
}

bool __wrap_verbs_load(void)
{
#define SUCCEED(name) verbs.name = (void *)succeed;
    VERBS_CALLS(SUCCEED)
    verbs.ibv_get_device_list = (void *)give_context;
    verbs.ibv_open_device = (void *)give_context;
    verbs.ibv_alloc_pd = (void *)give_context;
    verbs.ibv_create_ah = (void *)give_context;
    verbs.ibv_create_cq = (void *)make_queue;
    verbs.ibv_get_async_event = (void *)fail;
    verbs.ibv_destroy_qp = (void *)release;
    verbs.ibv_dereg_mr = (void *)release;
    verbs.ibv_query_device = describe;
    verbs.ibv_create_comp_channel = make_bell;
    verbs.ibv_destroy_comp_channel = release_bell;
    verbs.ibv_create_qp = make_pair;
    verbs.ibv_reg_mr = make_region;
    queue_count = 0;
    return true;
}

DOES_NOTHING(verbs_complain_of_limit, 0)

static PortName port_name(int index)
{
    return (PortName){.queue_pair = PEER_PAIR, .network = (uint32_t)index, .mtu = IBV_MTU_4096};
}

int __wrap_survey_ports(struct ibv_device **devices, Berth chosen[PORTS_MAX])
{
    for (int index = 0; devices && index < PORTS; index++)
        chosen[index] = (Berth){.name = port_name(index)};
    return PORTS;
}

static VerbsName peer_name(void)
{
    return (VerbsName){1, {port_name(0), port_name(1)}};
}

/* What the peer has yet to send on a track. */
typedef struct {
    alignas(8) unsigned char bytes[2 * LONGEST_OPERATION];
    uint32_t start, end;
} Stream;

static Stream streams[PORTS];

static uint32_t take_notice(Input *input, Frame *frame)
{
    Notice *notice = (Notice *)(frame + 1);
    frame->length = sizeof *notice;
    frame->header =
        (PacketHeader){take_below(input, 4), take_below(input, 4) ? 0 : take_length(input)};
    *notice = (Notice){.kind = take_below(input, 4) ? PACKET_FRAGMENT : PACKET_CARRIAGE};
    notice->length = (uint32_t)take_length(input);
    notice->arrived = take_below(input, 4) ? 0 : (uint32_t)take_length(input);
    notice->piece = take_below(input, 4) ? notice->length - notice->arrived : take_length(input);
    notice->loan = take_below(input, 4);
    return frame->kind == FRAME_PIECE ? smaller(notice->piece, LONGEST_OPERATION) : 0;
}

static void take_frame(Input *input, Stream *stream)
{
    Frame *frame = (Frame *)stream->bytes;
    Packet packet = take_packet(input);
    *frame = (Frame){packet.length, (uint16_t)packet.kind, 0, packet.header};
    memcpy(frame + 1, packet.payload, packet.length);
    free((void *)packet.payload);
    uint32_t piece = 0;
    if (take_below(input, 2)) {
        frame->kind = FRAME_OWN + take_below(input, FRAME_NOTHING - FRAME_OWN + 2);
        if (take_below(input, 16))
            frame->length = sizeof(Terms);
        if (frame->kind <= FRAME_LOAN && take_below(input, 16))
            piece = take_notice(input, frame);
    }
    stream->start = 0;
    stream->end = sizeof *frame + frame_padded(frame->length) + frame_padded(piece);
    if (take_below(input, 64) == 1)
        frame->length = (uint32_t)take_number(input);
}

static uint32_t or_nearby(Input *input, uint32_t usual)
{
    return take_below(input, 16) == 1 ? usual + (uint32_t)take_number(input) : usual;
}

static uint32_t take_introduction(Input *input, const VerbsLink *link, Introduction *introduction)
{
    *introduction = (Introduction){link->name.secret + or_nearby(input, 0),
                                   or_nearby(input, PEER_ID), take_number(input), peer_name()};
    if (take_below(input, 4) == 1)
        take_bytes(input, &introduction->name.ports[take_below(input, PORTS_MAX)],
                   sizeof(PortName));
    return sizeof *introduction;
}

static void take_datagram(Input *input, int index)
{
    alignas(8) static unsigned char bytes[DATAGRAM_MAX];
    static void *datagram;
    VerbsPeer *peer = verbs_peer(host.peer);
    const Channel *channel = &peer_track(peer, index < peer->path_count ? index : 0)->channel;
    Stream *stream = &streams[index];
    Heading *heading = (Heading *)bytes;
    *heading = (Heading){or_nearby(input, peer->own_handle),
                         or_nearby(input, (uint32_t)index),
                         take_below(input, 8) == 1,
                         {}};
    Preamble *preamble = &heading->preamble;
    preamble->number = or_nearby(input, channel->wanted);
    preamble->wanted = channel->next - (take_below(input, 2) ? 0 : (uint32_t)take_number(input));
    preamble->credit = (uint8_t)or_nearby(input, CHANNEL_WINDOW);
    preamble->flags = (uint8_t)or_nearby(input, 0);
    uint32_t length = sizeof *heading;
    if (heading->is_introduced)
        length += take_introduction(input, peer->link, (Introduction *)(heading + 1));
    if (preamble->flags & DATAGRAM_IS_REPORT) {
        *(Report *)(bytes + length) =
            (Report){take_number(input), or_nearby(input, channel->stamp)};
        length += sizeof(Report);
    } else {
        uint32_t most =
            take_below(input, 8) == 1 ? 8 * take_below(input, 16) : DATAGRAM_MAX - length;
        uint32_t taken = smaller(stream->end - stream->start, most);
        memcpy(bytes + length, stream->bytes + stream->start, taken);
        stream->start += taken;
        length += taken;
    }
    length -= take_below(input, 32) == 1 ? take_number(input) % length : 0;
    free(datagram);
    datagram = exact_copy(bytes, length);
    datagram_take(peer->link, &peer->link->ports[or_nearby(input, (uint32_t)index) % PORTS],
                  or_nearby(input, PEER_PAIR), (Slice){datagram, length});
}

static void run(Input *input)
{
    host_open(verbs_type.open);
    VerbsName name = peer_name();
    peer_learn_name(verbs_peer(host.peer), &name);
    for (int index = 0; index < PORTS; index++)
        streams[index].start = streams[index].end = 0;
    while (input->left) {
        int index = take_below(input, 4) == 1;
        if (take_below(input, 4) == 1) {
            host_act(input);
        } else {
            if (streams[index].start == streams[index].end)
                take_frame(input, &streams[index]);
            take_datagram(input, index);
        }
        reads_fail = take_below(input, 8) == 1;
        core_progress(host.endpoint);
    }
}

const Fuzzer fuzzer = {run, host_close, .quick_runs = 500};
