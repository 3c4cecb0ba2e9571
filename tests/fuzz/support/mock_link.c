/* It touches the last byte of all that it is given, so that a sanitizer sees a false length. */
#include "core/network.h"
#include "fuzz/support/host.h"

void (*mock_overhear)(Tag header, const void *payload, uint32_t length);

static uint64_t room[PACKET_PAYLOAD_MAX / sizeof(uint64_t)];

/* The striped packet that it has not yet returned. */
static struct {
    PacketHeader header;
    uint32_t length;
} loan;

static void ignore_peer(NetPeer *peer)
{
    (void)peer;
}

static void *reserve(NetPeer *peer, uint32_t length)
{
    (void)peer;
    REQUIRE(length <= sizeof room);
    return room;
}

static uint64_t commit(NetPeer *peer, unsigned kind, PacketHeader header, uint32_t length)
{
    (void)peer;
    if (kind >= PACKET_ACTIVE && mock_overhear)
        mock_overhear(tag_of(header), room, length);
    return 0;
}

static void send_long(NetPeer *peer, unsigned kind, Buffer body)
{
    (void)peer, (void)kind;
    buffer_read(body, body.length - 1, room, 1);
}

static void load(const NetPeer *peer, RailLoad rails[RAILS_MAX])
{
    (void)peer;
    rails[0] = (RailLoad){.is_up = true, .is_ready = !loan.length, .striped = loan.length};
}

static void stripe(NetPeer *peer, int rail, unsigned kind, PacketHeader header, Buffer data,
                   uint64_t offset, uint32_t length)
{
    (void)peer, (void)rail, (void)kind;
    buffer_read(data, offset + length - 1, room, 1);
    loan.header = header;
    loan.length = length;
}

static bool poll_link(NetLink *link, bool thorough)
{
    (void)link, (void)thorough;
    uint32_t length = loan.length;
    loan.length = 0;
    if (length)
        link_return(host.peer, 0, loan.header, length);
    return length;
}

static void close_link(NetLink *link)
{
    free(link);
}

NetLink *mock_open(uint64_t id, NetName *own, Excuse *excuse)
{
    static const NetType type = {.name = "mock",
                                 .peer_size = sizeof(NetPeer),
                                 .batch_max = 1,
                                 .close = close_link,
                                 .add_peer = ignore_peer,
                                 .reserve = reserve,
                                 .commit = commit,
                                 .write = ignore_peer,
                                 .send_long = send_long,
                                 .load = load,
                                 .stripe = stripe,
                                 .poll = poll_link};
    (void)id, (void)own, (void)excuse;
    NetLink *link = calloc(1, sizeof *link);
    REQUIRE(link);
    net_link_init(link, &type, -1);
    loan.length = 0;
    return link;
}

static void *last_payload;

void mock_deliver(Packet packet)
{
    free(last_payload);
    last_payload = (void *)packet.payload;
    link_deliver_remote(host.peer, packet);
}

void mock_deliver_active(int id, Tag header, const void *payload, uint32_t length)
{
    mock_deliver(
        (Packet){PACKET_ACTIVE + id, header_of(header), exact_copy(payload, length), length});
}

/* In pieces, some straight into their place. */
void mock_deliver_long(Input *input)
{
    LongPacket packet = {.kind = take_below(input, 2) ? PACKET_FRAGMENT : PACKET_CARRIAGE};
    packet.header.first = take_number(input);
    packet.header.second = take_below(input, 2) ? 0 : take_length(input);
    packet.length = (uint32_t)take_length(input) ?: 1;
    while (packet.arrived < packet.length) {
        struct iovec place = link_landing(host.peer, packet);
        bool is_direct = place.iov_len && take_below(input, 2);
        uint32_t length = (uint32_t)smaller(packet.length - packet.arrived, sizeof room);
        if (is_direct)
            memset(place.iov_base, 1, length = (uint32_t)place.iov_len);
        link_land(host.peer, packet, is_direct ? NULL : room, length);
        packet.arrived += length;
        if (take_below(input, 8) == 1)
            host_act(input);
    }
}
