/* Who and where peers are.
 *
 * Every endpoint has a 64-bit identity. Those of a job are consecutive, and their addresses are
 * asked of the launcher on first use. Guests, from other jobs, are found through a hash table.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "core/network.h"
#include "job/job.h"

typedef struct {
    Contact contact;
    uint64_t seal;
} AddressContent;

static_assert(sizeof(AddressContent) <= sizeof(Address), "an address must fit its public type");

typedef struct {
    char text[24];
} Key;

static Key key_of(const Endpoint *endpoint, const char *link)
{
    Key key;
    snprintf(key.text, sizeof key.text, "%s%u", link, endpoint->generation);
    return key;
}

void address_publish(const Endpoint *endpoint)
{
    if (endpoint->links & LINK_SHM)
        job_publish(key_of(endpoint, "shm").text, &endpoint->link.name, sizeof(SharedName));
    if (endpoint->job_reach)
        job_publish(key_of(endpoint, "net").text, &endpoint->network->name, sizeof(NetName));
}

static Contact *guest_contact(const Endpoint *endpoint, int index)
{
    return &endpoint->guests.contacts[index - endpoint->job_size];
}

uint64_t core_peer_id(const Endpoint *endpoint, int index)
{
    return index < endpoint->job_size ? endpoint->first_id + (uint64_t)index
                                      : guest_contact(endpoint, index)->id;
}

static int *guest_slot(const Endpoint *endpoint, uint64_t id)
{
    const Guests *guests = &endpoint->guests;
    uint64_t mask = 2 * (uint64_t)guests->capacity - 1, at = hash_scramble(id) & mask;
    while (guests->slots[at] && guest_contact(endpoint, guests->slots[at])->id != id)
        at = (at + 1) & mask;
    return &guests->slots[at];
}

static void grow_guests(Endpoint *endpoint)
{
    Guests *guests = &endpoint->guests;
    guests->capacity = guests->capacity ? 2 * guests->capacity : 4;
    size_t capacity = (size_t)guests->capacity;
    guests->contacts = reallocate(guests->contacts, capacity, sizeof(Contact));
    endpoint->peers = reallocate(endpoint->peers, endpoint->job_size + capacity, sizeof(Peer *));
    free(guests->slots);
    guests->slots = allocate_zeroed(2 * capacity, sizeof(int));
    for (int index = endpoint->job_size; index < endpoint->peer_count; index++)
        *guest_slot(endpoint, guest_contact(endpoint, index)->id) = index;
}

int address_index(Endpoint *endpoint, uint64_t id)
{
    if (id - endpoint->first_id < (uint64_t)endpoint->job_size)
        return (int)(id - endpoint->first_id);
    if (endpoint->peer_count - endpoint->job_size == endpoint->guests.capacity)
        grow_guests(endpoint);
    int *slot = guest_slot(endpoint, id);
    if (!*slot) {
        *slot = endpoint->peer_count++;
        *guest_contact(endpoint, *slot) = (Contact){.id = id};
        endpoint->peers[*slot] = NULL;
    }
    return *slot;
}

/* Processes can map each other's memory if all of this is the same. Containers that share a kernel
 * count as hosts of their own. */
static uint64_t machine_identity(void)
{
    static uint64_t identity;
    if (!identity) {
        char name[HOST_NAME_MAX + 1] = "";
        gethostname(name, sizeof name - 1);
        identity = hash_combine(namespace_identity("pid"), namespace_identity("net"));
        identity = hash_text(hash_combine(identity, getuid()), name);
    }
    return identity;
}

/* A rank knows the number of each rank's host, but not which machine that is. So a job on many
 * hosts shares memory with no other job. */
uint64_t core_peer_host(const Endpoint *endpoint, int index)
{
    if (index >= endpoint->job_size)
        return guest_contact(endpoint, index)->host;
    if (!(endpoint->links & LINK_SHM))
        return core_peer_id(endpoint, index);
    return endpoint->job_reach ? hash_combine(endpoint->first_id, (uint64_t)job_host_of(index))
                               : machine_identity();
}

bool core_peer_is_local(const Endpoint *endpoint, int index)
{
    return (index < endpoint->job_size && !endpoint->job_reach) ||
           core_peer_host(endpoint, index) == core_peer_host(endpoint, endpoint->self);
}

SharedName address_shared_name(const Endpoint *endpoint, int index)
{
    const Peer *peer = endpoint->peers[index];
    if (index >= endpoint->job_size)
        return guest_contact(endpoint, index)->name;
    if (peer && peer->link.segment)
        return peer->link.name;
    SharedName name = endpoint->link.name;
    if (index != endpoint->self)
        job_lookup(index, key_of(endpoint, "shm").text, &name, sizeof name);
    return name;
}

static Contact *known_contact(const Endpoint *endpoint, int index)
{
    if (index >= endpoint->job_size)
        return guest_contact(endpoint, index);
    return endpoint->peers[index] ? endpoint->peers[index]->contact : NULL;
}

Contact address_contact(const Endpoint *endpoint, int index)
{
    if (known_contact(endpoint, index))
        return *known_contact(endpoint, index);
    Contact contact = {.id = core_peer_id(endpoint, index),
                       .host = core_peer_host(endpoint, index),
                       .reach = endpoint->job_reach};
    if (core_peer_is_local(endpoint, index))
        contact.name = address_shared_name(endpoint, index);
    if (index == endpoint->self && endpoint->network) {
        contact.reach = endpoint->network->reach;
        contact.net = endpoint->network->name;
    } else if (endpoint->job_reach) {
        job_lookup(index, key_of(endpoint, "net").text, &contact.net, sizeof contact.net);
    } else {
        contact.net.tcp.whereabouts.stack = interfaces_stack();
    }
    return contact;
}

int address_learn(Endpoint *endpoint, const Contact *contact)
{
    int index = address_index(endpoint, contact->id);
    if (index < endpoint->job_size) {
        if (index == endpoint->self || contact->reach <= endpoint->job_reach)
            return index;
        Peer *peer = peer_find(endpoint, index);
        peer->contact = peer->contact ?: allocate_zeroed(1, sizeof *contact);
    }
    if (contact->reach >= known_contact(endpoint, index)->reach)
        *known_contact(endpoint, index) = *contact;
    return index;
}

static uint64_t seal_of(const Contact *contact)
{
    uint64_t words[sizeof *contact / sizeof(uint64_t)], seal = sizeof *contact;
    memcpy(words, contact, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        seal = hash_combine(seal, words[i]);
    return seal;
}

void core_peer_address(Endpoint *endpoint, int index, Address *address)
{
    AddressContent content = {.contact = address_contact(endpoint, index)};
    content.seal = seal_of(&content.contact);
    *address = (Address){};
    memcpy(address, &content, sizeof content);
}

static bool unseal(const Address *address, Contact *contact)
{
    AddressContent content;
    memcpy(&content, address, sizeof content);
    *contact = content.contact;
    return content.seal == seal_of(contact);
}

static Reach reach_between(const Contact *first, const Contact *second)
{
    if (first->host == second->host)
        return REACH_MEMORY;
    return first->net.tcp.whereabouts.stack == second->net.tcp.whereabouts.stack ? REACH_LOOPBACK
                                                                                 : REACH_NETWORK;
}

int core_add_peer(Endpoint *endpoint, const Address *address)
{
    Contact contact, self = address_contact(endpoint, endpoint->self);
    if (!unseal(address, &contact) || contact.reach < reach_between(&contact, &self))
        return -1;
    return address_learn(endpoint, &contact);
}

void core_listen(Endpoint *endpoint)
{
    network_listen(endpoint, REACH_NETWORK);
}

void core_listen_for(Endpoint *endpoint, const Address *stranger)
{
    Contact contact, self = address_contact(endpoint, endpoint->self);
    if (unseal(stranger, &contact))
        network_listen(endpoint, larger(contact.reach, reach_between(&contact, &self)));
}

void core_have_listen(Endpoint *endpoint, int index)
{
    Reach reach = endpoint->network ? endpoint->network->reach : REACH_MEMORY;
    const Contact *known = known_contact(endpoint, index);
    if (index == endpoint->self || (known ? known->reach : endpoint->job_reach) >= reach)
        return;
    send_packet(endpoint, peer_connect(endpoint, index), PACKET_LISTEN, (PacketHeader){reach, 0},
                NULL, 0);
    CORE_WAIT_UNTIL(endpoint, (known = known_contact(endpoint, index)) && known->reach >= reach);
}
