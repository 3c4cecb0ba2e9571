/* The core is real. Its network is put together here, as network_listen would start threads. */
#include "fuzz/support/host.h"

#include "core/network.h"
#include "core/slots.c" /* NOLINT(bugprone-suspicious-include) */
#include "core/transfer.h"

Host host;

static bool is_settled(NetLink *link, bool is_leaving)
{
    (void)link, (void)is_leaving;
    return true;
}

void host_open(NetLink *(*open)(uint64_t id, NetName *own, Excuse *excuse))
{
    host = (Host){.endpoint = core_open(), .network = calloc(1, sizeof(Network))};
    Network *network = host.endpoint->network = host.network;
    REQUIRE(network);
    network->endpoint = host.endpoint;
    network->reach = REACH_LOOPBACK;
    network->has_threads = network->sentry.started = host.endpoint->helper.started = true;
    network->sentry.events = network->sentry.timer = -1;
    list_init(&network->throttled);
    NetLink *link = network->links[0] = open(1, &network->name, &(Excuse){});
    link->network = network;
    host.type = *link->type;
    host.type.settle = is_settled;
    link->type = &host.type;
    host.peer = link_find_caller(link, PEER_ID);
    host.index = remote_of(host.peer)->peer->index;
    host.endpoint->unreceived_limit = LONGEST_OPERATION;
}

void host_close(void)
{
    host.peer->is_gone = true;
    host.network->sentry.started = host.endpoint->helper.started = false;
    /* Whatever is under way stays as it is. */
    backlog_discard(remote_of(host.peer)->peer);
    list_init(&host.endpoint->busy_peers);
    core_close(host.endpoint);
    for (int index = 0; index < 2 * SLOTS_EACH_WAY; index++)
        slot_give_back(&slots[index % 2][index / 2]);
    for (int index = 0; index < host.operation_count; index++) {
        free(host.buffers[index].base);
        if (!buffer_is_contiguous(host.buffers[index]))
            layout_release(host.buffers[index].layout);
    }
}

Buffer take_buffer(Input *input)
{
    static const uint64_t lengths[] = {0, 8, 1000, 20000, 40000, LONGEST_OPERATION};
    Buffer buffer = {.length = lengths[take_below(input, COUNT_OF(lengths))]};
    if (buffer.length && buffer.length < LONGEST_OPERATION && take_below(input, 4) == 1) {
        LayoutBuilder builder = {};
        layout_add(&builder, 0, 1, NULL);
        buffer.layout = layout_finish(&builder, 2);
    }
    buffer.base = calloc(buffer.layout ? 2 * buffer.length - 1 : buffer.length, 1);
    if (host.has_gpu && buffer.length && !buffer.layout && take_below(input, 4))
        buffer.layout = device_bytes;
    return buffer;
}

void host_act(Input *input)
{
    unsigned action = take_below(input, 5);
    if (action == 4 && host.operation_count)
        core_cancel(host.endpoint, &host.operations[take_below(input, host.operation_count)]);
    if (action == 4 || host.operation_count == OPERATIONS)
        return;
    Operation *operation = &host.operations[host.operation_count];
    Buffer buffer = host.buffers[host.operation_count++] = take_buffer(input);
    if (action < 2)
        core_send(host.endpoint, operation, host.index, (Tag){}, buffer, action * CORE_SYNCHRONOUS);
    else
        core_receive(host.endpoint, operation, (Pattern){.source = host.index}, buffer,
                     action == 2 ? CORE_UNATTENDED : 0);
}

uint64_t take_length(Input *input)
{
    static const uint64_t lengths[] = {1000, 3616, 20000, 40000, LONGEST_OPERATION - EAGER_MAX};
    return take_below(input, 2) ? take_number(input)
                                : lengths[take_below(input, COUNT_OF(lengths))];
}

Packet take_packet(Input *input)
{
    static uint64_t words[PACKET_PAYLOAD_MAX / sizeof(uint64_t)];
    static const uint32_t lengths[PACKET_ACTIVE + 1] = {[PACKET_EAGER] = 8,
                                                        [PACKET_TRAIN] = PREFIX_PADDED,
                                                        [PACKET_OFFER] = sizeof(Offer),
                                                        [PACKET_ACCEPT] = sizeof(Acceptance),
                                                        [PACKET_FRAGMENT] = 1000,
                                                        [PACKET_PIECE_OFFER] = sizeof(Offer),
                                                        [PACKET_HELLO] = sizeof(Contact)};
    Packet packet = {.kind = take_below(input, PACKET_ACTIVE + 1)};
    packet.header.first = take_number(input);
    packet.header.second = take_number(input);
    packet.length =
        take_below(input, 4) ? lengths[packet.kind] : take_length(input) % (PACKET_PAYLOAD_MAX + 1);
    words[0] = packet.kind == PACKET_HELLO && take_below(input, 4) ? PEER_ID : take_length(input);
    words[1] = take_number(input);
    words[2] = take_number(input);
    words[3] = take_below(input, 8) == 1;
    packet.payload = exact_copy(words, packet.length);
    return packet;
}
