/* Pairing ports. Those of one subnet are paired, best with best. Only where there are none is RoCE
 * v2 trusted to be routed; InfiniBand between subnets would need the subnet manager's help.
 */
#include "link/verbs/name.h"

#include <stdio.h>

enum { MTU_MAX = 5 };

VerbsName name_of_fabric(const FabricName *fabric)
{
    VerbsName name;
    memcpy(&name, fabric->words, sizeof name);
    return name;
}

static bool exists(const PortName *port)
{
    return port->mtu && port->mtu <= MTU_MAX;
}

static bool may_reach(const PortName *first, const PortName *second, bool by_router)
{
    if (!exists(first) || !exists(second))
        return false;
    if (first->medium != second->medium &&
        !(port_is_infiniband(first) && port_is_infiniband(second)))
        return false;
    return by_router ? first->medium >= MEDIUM_ROCE_V2_IPV6 : first->network == second->network;
}

static int pair_up(const VerbsName *first, const VerbsName *second, bool by_router, PortPair *pairs)
{
    int count = 0;
    bool is_taken[PORTS_MAX] = {};
    for (int own = 0; own < PORTS_MAX; own++)
        for (int other = 0; other < PORTS_MAX; other++)
            if (!is_taken[other] &&
                may_reach(&first->ports[own], &second->ports[other], by_router)) {
                is_taken[other] = true;
                pairs[count++] = (PortPair){(uint8_t)own, (uint8_t)other};
                break;
            }
    return count;
}

int name_pair_ports(const VerbsName *own, const VerbsName *other, PortPair pairs[PORTS_MAX])
{
    bool leads = own->secret <= other->secret;
    const VerbsName *first = leads ? own : other, *second = leads ? other : own;
    int count = pair_up(first, second, false, pairs) ?: pair_up(first, second, true, pairs);
    for (int index = 0; !leads && index < count; index++)
        pairs[index] = (PortPair){pairs[index].other, pairs[index].own};
    return count;
}

PortText port_text(const PortName *port)
{
    IpAddress address;
    memcpy(&address, port->gid, sizeof address);
    PortText text;
    if (port_is_infiniband(port))
        snprintf(text.text, sizeof text.text, "LID %u", port->lid);
    else
        snprintf(text.text, sizeof text.text, "%s", ip_text(address).text);
    return text;
}
