/* The ofi link's parcels, in any order, over a provider that sends nothing. */
/* needs: DUNLIN_LIBFABRIC_HEADERS */
#include "core/endpoint.h"
#include "fuzz/support/host.h"
#include "link/ofi/open.c" /* NOLINT(bugprone-suspicious-include) */

static struct fi_cq_tagged_entry borrowed;

static ssize_t refuse_send(struct fid_ep *endpoint, const void *bytes, size_t length, void *region,
                           fi_addr_t address, void *context)
{
    (void)endpoint, (void)bytes, (void)length, (void)region, (void)address, (void)context;
    return -FI_EAGAIN;
}

static ssize_t refuse_receipt(struct fid_ep *endpoint, const struct fi_msg *message, uint64_t flags)
{
    (void)endpoint, (void)message, (void)flags;
    return -FI_EAGAIN;
}

static ssize_t receive_at_once(struct fid_ep *endpoint, void *bytes, size_t length, void *region,
                               fi_addr_t address, uint64_t tag, uint64_t ignored, void *context)
{
    (void)endpoint, (void)region, (void)address, (void)tag, (void)ignored;
    if (borrowed.op_context)
        return -FI_EAGAIN;
    memset(bytes, 1, length);
    borrowed = (struct fi_cq_tagged_entry){.op_context = context, .len = length};
    return 0;
}

static ssize_t read_queue(struct fid_cq *queue, void *entries, size_t count)
{
    (void)queue, (void)count;
    if (!borrowed.op_context)
        return -FI_EAGAIN;
    memcpy(entries, &borrowed, sizeof borrowed);
    borrowed.op_context = NULL;
    return 1;
}

static int insert(struct fid_av *vector, const void *address, size_t count, fi_addr_t *inserted,
                  uint64_t flags, void *context)
{
    (void)vector, (void)address, (void)flags, (void)context;
    *inserted = 0;
    return (int)count;
}

static int close_object(struct fid *object)
{
    (void)object;
    return 0;
}

static void keep_info(struct fi_info *info)
{
    (void)info;
}

static NetLink *open_mock(uint64_t id, NetName *own, Excuse *excuse)
{
    static struct fi_ops closing = {.close = close_object};
    static struct fi_ops_msg messages = {.send = refuse_send, .sendmsg = refuse_receipt};
    static struct fi_ops_tagged tagged = {.recv = receive_at_once};
    static struct fi_ops_cq reading = {.read = read_queue};
    static struct fi_ops_av inserting = {.insert = insert};
    static struct fid_ep endpoint = {.fid.ops = &closing, .msg = &messages, .tagged = &tagged};
    static struct fid_cq queue = {.fid.ops = &closing, .ops = &reading};
    static struct fid_av vector = {.fid.ops = &closing, .ops = &inserting};
    static struct fi_domain_attr domain;
    static struct fi_ep_attr limits = {.max_msg_size = 1 << 20};
    static struct fi_info info = {.domain_attr = &domain, .ep_attr = &limits};
    static Libfabric libfabric = {.freeinfo = keep_info};
    (void)own, (void)excuse;
    OfiLink *link = allocate(sizeof *link);
    *link = (OfiLink){.id = id,
                      .libfabric = &libfabric,
                      .info = &info,
                      .endpoint = &endpoint,
                      .queue = &queue,
                      .vector = &vector};
    net_link_init(&link->net, &ofi_type, -1);
    List *lists[] = {&link->spare, &link->unposted, &link->posted, &link->busy, &link->everyone};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        list_init(lists[index]);
    borrowed.op_context = NULL;
    return &link->net;
}

/* Returns its size. */
static size_t take_frame(Input *input, Frame *frame)
{
    Packet packet = take_packet(input);
    *frame = (Frame){packet.length, (uint16_t)packet.kind, 0, packet.header};
    memcpy(frame + 1, packet.payload, packet.length);
    free((void *)packet.payload);
    unsigned form = take_below(input, 8);
    if (form == 0) {
        frame->kind = OFI_INTRODUCTION + take_below(input, 5);
        frame->length = take_below(input, 4) ? sizeof(OfiName) : frame->length;
    } else if (form < 4) {
        frame->kind = take_below(input, 2) ? PACKET_FRAGMENT : PACKET_CARRIAGE;
        frame->flags = (uint16_t)form;
        frame->length = (uint32_t)(sizeof(Span) + take_length(input)) % PACKET_PAYLOAD_MAX;
        Span *span = (Span *)(frame + 1);
        span->length = (uint32_t)take_length(input);
        span->at = take_below(input, 2) ? 0 : (uint32_t)take_length(input);
    }
    return sizeof *frame + frame_padded(frame->length);
}

static void take_parcel(Input *input)
{
    static uint64_t words[3 * PARCEL_MAX / sizeof(uint64_t)];
    static void *parcel;
    uint32_t sequence = ofi_peer(host.peer)->received;
    sequence += take_below(input, 4) == 1 ? (uint32_t)take_number(input) : 0;
    *(Label *)words = (Label){0, PEER_ID, sequence, 0};
    size_t length = sizeof(Label);
    for (unsigned frames = take_below(input, 3); frames; frames--)
        length += take_frame(input, (Frame *)((char *)words + length));
    length -= take_below(input, 16) == 1 ? take_number(input) % length : 0;
    free(parcel);
    parcel = exact_copy(words, length);
    ofi_unpack(ofi_link(host.peer->link), parcel, length);
}

static void run(Input *input)
{
    host_open(open_mock);
    while (input->left) {
        if (take_below(input, 3))
            take_parcel(input);
        else
            host_act(input);
        core_progress(host.endpoint);
    }
}

const Fuzzer fuzzer = {run, host_close, .quick_runs = 1000};
