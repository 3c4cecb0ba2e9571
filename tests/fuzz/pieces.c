/* GPU messages in pieces, with a peer on another host. The GPU is host memory, and copies at once
 * but says so late. */
#include "core/transfer.h"
#include "fuzz/support/host.h"

static char gpu, porch[GPU_PORCH];
static bool is_busy;

DOES_NOTHING(gpu_identity, 1)
DOES_NOTHING(gpu_is_alive, true)
DOES_NOTHING(gpu_pin, 0)
DOES_NOTHING(gpu_porch, porch)
DOES_NOTHING(gpu_finish, 0)
DOES_NOTHING(gpu_mark, &gpu)
DOES_NOTHING(gpu_has_passed, !is_busy)

Allocation __wrap_gpu_allocation(const void *address)
{
    for (int index = 0; index < host.operation_count; index++) {
        Buffer buffer = host.buffers[index];
        if (buffer_is_on_device(buffer) &&
            (uintptr_t)address - (uintptr_t)buffer.base < buffer.length)
            return (Allocation){.kind = MEMORY_DEVICE, .gpu = (Gpu *)&gpu};
    }
    return (Allocation){};
}

void __wrap_gpu_copy(GpuQueue queue, void *to, const void *from, uint64_t length)
{
    REQUIRE(queue.gpu);
    memcpy(to, from, length);
}

static void deliver(unsigned kind, PacketHeader header, const void *payload, uint32_t length)
{
    mock_deliver((Packet){kind, header, exact_copy(payload, length), length});
}

/* A packet that is nearly what one of the transfers awaits. */
static void answer(Input *input)
{
    const TransferPool *pool = &host.endpoint->transfers;
    const Transfer *transfer = pool->count ? pool->all[take_below(input, pool->count)] : NULL;
    if (!transfer || !transfer->peer) {
        Offer offer = {.length = take_length(input), .device = take_below(input, 2)};
        deliver(PACKET_OFFER, (PacketHeader){}, &offer, sizeof offer);
        return;
    }
    PacketHeader header = {transfer->id, transfer->moved + transfer->in_hand};
    uint64_t length = transfer->operation->buffer.length - header.second;
    length = take_below(input, 4) ? length : take_length(input);
    header.second = take_below(input, 8) ? header.second : take_length(input);
    if (transfer->is_send) {
        Acceptance terms = {length, 0, take_below(input, 2) ? METHOD_IN_PIECES : METHOD_STREAM};
        deliver(PACKET_ACCEPT, header, &terms, sizeof terms);
    } else if (transfer->method == METHOD_IN_PIECES) {
        deliver(PACKET_PIECE_OFFER, header, &(Offer){.length = length}, sizeof(Offer));
    } else if ((uint32_t)length) {
        LongPacket packet = {PACKET_FRAGMENT, header, (uint32_t)length, 0};
        struct iovec place = link_landing(host.peer, packet);
        if (place.iov_len == packet.length) {
            memset(place.iov_base, 1, place.iov_len);
            link_land(host.peer, packet, NULL, packet.length);
        }
    }
}

static void run(Input *input)
{
    host_open(mock_open);
    host.has_gpu = true;
    while (input->left) {
        unsigned step = take_below(input, 16);
        if (step < 4)
            host_act(input);
        else if (step < 14)
            answer(input);
        else if (step == 14)
            mock_deliver(take_packet(input));
        else
            mock_deliver_long(input);
        is_busy = take_below(input, 4) == 1;
        for (unsigned polls = take_below(input, 4); polls; polls--)
            core_progress(host.endpoint);
    }
}

const Fuzzer fuzzer = {run, host_close, .quick_runs = 1000};
