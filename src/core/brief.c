/* Brief addresses, for endpoints that belong to no job. MPICH has only 64 bytes for an address, so
 * one holds what a first contact needs: the segment, and one link between hosts. Whoever speaks
 * first then sends its whole Contact, as every guest does.
 */
#include <netinet/in.h>

#include "core/network.h"

enum { BRIEF_IPV4_MAX = 4, BRIEF_MARK = 0xd };

typedef struct __attribute__((packed)) {
    Secret secret;
    uint32_t stack;
    uint16_t port;
    uint8_t count : 4, is_chosen : 1, is_ipv6 : 1;
    unsigned char addresses[sizeof(IpAddress)]; /* one of IPv6, or several of IPv4 */
} BriefTcp;

typedef struct __attribute__((packed, may_alias)) {
    uint64_t id;
    uint64_t host : 48;
    int32_t process, file;
    uint8_t unused;
    uint8_t mark : 4, link : 4;
    union __attribute__((packed)) {
        BriefTcp tcp;
        unsigned char fabric[BRIEF_NAME_LENGTH];
    };
} Brief;

static_assert(sizeof(Brief) == sizeof(BriefAddress), "a brief address fills its type");

static BriefTcp shorten_tcp(const TcpName *name)
{
    const Whereabouts *where = &name->whereabouts;
    BriefTcp brief = {name->secret, (uint32_t)where->stack, where->port,
                      .is_chosen = where->is_chosen};
    for (int index = 0; index < where->count && brief.count < BRIEF_IPV4_MAX; index++) {
        struct in6_addr address;
        memcpy(&address, &where->addresses[index], sizeof address);
        if (IN6_IS_ADDR_V4MAPPED(&address)) {
            memcpy(brief.addresses + sizeof(in_addr_t) * brief.count++, &address.s6_addr32[3],
                   sizeof(in_addr_t));
        } else if (!index) {
            memcpy(brief.addresses, &address, sizeof address);
            brief.count = brief.is_ipv6 = 1;
            break;
        }
    }
    return brief;
}

static TcpName lengthen_tcp(BriefTcp brief)
{
    uint64_t own_stack = interfaces_stack();
    Whereabouts where = {.stack = brief.stack == (uint32_t)own_stack ? own_stack : brief.stack,
                         .port = brief.port,
                         .count = (uint8_t)smaller(brief.count, BRIEF_IPV4_MAX),
                         .is_chosen = brief.is_chosen};
    for (uint8_t index = 0; index < where.count; index++) {
        struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
        if (brief.is_ipv6)
            memcpy(&address, brief.addresses, sizeof address);
        else
            memcpy(&address.s6_addr32[3], brief.addresses + sizeof(in_addr_t) * index,
                   sizeof(in_addr_t));
        memcpy(&where.addresses[index], &address, sizeof address);
        where.interface[index] = index;
    }
    return (TcpName){where, brief.secret};
}

void core_brief_address(Endpoint *endpoint, BriefAddress *address)
{
    Contact self = address_contact(endpoint, endpoint->self);
    const Network *network = endpoint->network;
    Brief brief = {self.id, self.host, self.name.process, self.name.file, 0, BRIEF_MARK, 0, {}};
    if (network && network->fabric) {
        brief.link = self.net.fabric.kind;
        network->fabric->type->shorten(&self.net.fabric, brief.fabric);
    } else if (network) {
        brief.link = LINK_TCP;
        brief.tcp = shorten_tcp(&self.net.tcp);
    }
    memcpy(address, &brief, sizeof brief);
}

bool core_is_brief_address(const BriefAddress *address)
{
    return ((const Brief *)address)->mark == BRIEF_MARK;
}

uint64_t core_brief_address_id(const BriefAddress *address)
{
    return ((const Brief *)address)->id;
}

int core_add_brief_peer(Endpoint *endpoint, const BriefAddress *address)
{
    const Brief *brief = (const Brief *)address;
    Network *network = endpoint->network;
    uint64_t own_host = core_peer_host(endpoint, endpoint->self);
    Contact contact = {.id = brief->id, .host = brief->host};
    if (brief->host == (Brief){.host = own_host}.host) {
        contact.host = own_host;
        /* Endpoints with no job have segments of one size. */
        contact.name = (SharedName){brief->process, brief->file, 0, endpoint->link.name.length};
        if (network && brief->id != endpoint->first_id)
            network->spares_polls = network->links[0]->type->polls_in_kernel;
    } else if (network && network->tcp && brief->link == LINK_TCP) {
        contact.net.tcp = lengthen_tcp(brief->tcp);
    } else if (network && network->fabric && brief->link == network->name.fabric.kind) {
        contact.net.fabric.kind = brief->link;
        network->fabric->type->lengthen(brief->fabric, &contact.net.fabric);
    } else {
        complain("a peer on another host has no link in common with this process; give all the "
                 "same DUNLIN_TRANSPORTS, such as shm,tcp");
        return -1;
    }
    /* Its reach is left at the least, so that this never replaces the peer's own greeting. */
    return address_learn(endpoint, &contact);
}
