/* The arithmetic of ceilings. A link's is exact but for packet headers, and so never reached. A
 * slot's is an estimate, as its overhead depends on the chipset.
 */
#include "base/ceiling.h"

#include <string.h>

static const double MEGABYTES_PER_GIGABIT = 125;

/* Up to QDR the kernel gives the signalling rate, and from FDR10 on the data rate. FDR is the
 * exception: "14 Gb/sec" a lane stands for 14.0625, before encoding. Old kernels name no SDR. */
double ceiling_of_infiniband(double gigabits, const char *generation)
{
    double rate = gigabits * MEGABYTES_PER_GIGABIT;
    if (!*generation || !strcmp(generation, "SDR") || !strcmp(generation, "DDR") ||
        !strcmp(generation, "QDR"))
        return rate * 8 / 10;
    return strcmp(generation, "FDR") ? rate : rate * 14.0625 / 14 * 64 / 66;
}

/* Headers, acknowledgements and credits take a tenth of a link whose packets hold 256 bytes.
 * Chipsets of the first generations had shorter ones. */
double ceiling_of_slot(double gigatransfers, int lanes)
{
    double encoding = gigatransfers < 8 ? 8.0 / 10 : gigatransfers < 64 ? 128.0 / 130 : 242.0 / 256;
    double payload = gigatransfers < 5 ? 0.70 : gigatransfers < 8 ? 0.85 : 0.90;
    return gigatransfers * lanes * MEGABYTES_PER_GIGABIT * encoding * payload;
}

bool port_is_rail(const Port *port)
{
    return !*port->fault && (port->kind == PORT_INTERFACE || port->kind == PORT_RDMA);
}

PortSet ports_rails(const Ports *ports)
{
    PortSet rails = 0;
    for (int i = 0; i < ports->count; i++)
        rails |= (PortSet)port_is_rail(&ports->at[i]) << i;
    return rails;
}

PortSet ports_best(const Ports *ports)
{
    PortSet rails = ports_rails(ports), with_rdma = 0;
    for (int i = 0; i < ports->count; i++)
        with_rdma |= (PortSet)(ports->at[i].kind == PORT_RDMA) << i;
    return rails & with_rdma ?: rails;
}

double ports_link_rate(const Ports *ports, PortSet set)
{
    double total = 0;
    for (int i = 0; i < ports->count; i++) {
        if (set >> i & 1 && !ports->at[i].link_rate)
            return 0;
        total += set >> i & 1 ? ports->at[i].link_rate : 0;
    }
    return total;
}

PortSet ports_behind(const Ports *ports, const PortSlot *slot)
{
    PortSet behind = 0;
    for (int i = 0; i < ports->count; i++)
        behind |= (PortSet)!strcmp(ports->at[i].slot.address, slot->address) << i;
    return behind;
}

double ports_ceiling(const Ports *ports, PortSet set)
{
    double total = 0;
    if (!ports_link_rate(ports, set))
        return 0;
    while (set) {
        const PortSlot *slot = &ports->at[__builtin_ctzll(set)].slot;
        PortSet behind = ports_behind(ports, slot);
        double links = ports_link_rate(ports, set & behind);
        total += slot->rate && slot->rate < links ? slot->rate : links;
        set &= ~behind;
    }
    return total;
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

/* An InfiniBand port's counters include the interface's traffic and a RoCE port's do not, so the
 * two cannot be added. A program's messages are all of one kind, and so in the larger. */
PortBytes port_carried(const PortCounters *before, const PortCounters *after)
{
    PortBytes interface = {growth(before->interface.sent, after->interface.sent),
                           growth(before->interface.received, after->interface.received)};
    PortBytes rdma = {growth(before->rdma.sent, after->rdma.sent),
                      growth(before->rdma.received, after->rdma.received)};
    return rdma.sent + rdma.received > interface.sent + interface.received ? rdma : interface;
}
