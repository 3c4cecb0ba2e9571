/* The table of peers. One that was never spoken to is a null pointer in it.
 *
 * Every endpoint has a 64-bit identity. Those of a job are consecutive, and their addresses are
 * asked of the launcher on first use. Guests, from other jobs, are found through a hash table.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "core/endpoint.h"
#include "job/job.h"

/* The meaning of an Address's bytes. `seal` covers the rest, and the host on which it holds. */
typedef struct {
    Contact contact;
    uint64_t seal;
} AddressContent;

_Static_assert(sizeof(AddressContent) <= sizeof(Address), "an address must fit its public type");

typedef struct {
    char text[24];
} Key;

static Key key_of(const Endpoint *endpoint)
{
    Key key;
    snprintf(key.text, sizeof key.text, "shm%u", endpoint->generation);
    return key;
}

void peers_publish_self(const Endpoint *endpoint)
{
    job_publish(key_of(endpoint).text, &endpoint->link.name, sizeof endpoint->link.name);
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

static SharedName name_of(const Endpoint *endpoint, int index)
{
    const Peer *peer = endpoint->peers[index];
    if (index >= endpoint->job_size)
        return guest_contact(endpoint, index)->name;
    if (peer && peer->link.segment)
        return peer->link.name;
    SharedName name = endpoint->link.name;
    if (index != endpoint->self)
        job_lookup(index, key_of(endpoint).text, &name, sizeof name);
    return name;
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

static int index_of(Endpoint *endpoint, uint64_t id)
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

Peer *peer_find(Endpoint *endpoint, int index)
{
    if (LIKELY(endpoint->peers[index]))
        return endpoint->peers[index];
    Peer *peer = allocate_zeroed(1, sizeof *peer);
    peer->index = index;
    peer->link.id = core_peer_id(endpoint, index);
    list_init(&peer->backlog);
    list_init(&peer->offered);
    list_init(&peer->sending);
    list_init(&peer->receiving);
    list_init(&peer->busy);
    return endpoint->peers[index] = peer;
}

ShmPeer *link_find_peer(ShmLink *link, uint64_t id)
{
    Endpoint *endpoint = CONTAINER_OF(link, Endpoint, link);
    return &peer_find(endpoint, index_of(endpoint, id))->link;
}

COLD Peer *peer_try_connect(Endpoint *endpoint, int index)
{
    if (!core_peer_is_local(endpoint, index))
        fatal("cannot reach rank %d: it is on another host, and Dunlin has no network link", index);
    Peer *peer = peer_find(endpoint, index);
    SharedName name = name_of(endpoint, index);
    if (!shm_connect(&endpoint->link, &peer->link, &name))
        return NULL;
    if (index >= endpoint->job_size)
        send_packet(endpoint, peer, PACKET_HELLO, (PacketHeader){0}, &endpoint->link.name,
                    sizeof(SharedName));
    return peer;
}

COLD Peer *peer_connect_slowly(Endpoint *endpoint, int index)
{
    Peer *peer = peer_try_connect(endpoint, index);
    if (peer)
        return peer;
    /* A rank that died is for the launcher to name; give it the time to end the job. */
    int cause = errno;
    sleep(1);
    fatal("cannot map the memory of %s %d through /proc: %s; it has exited, or belongs to another "
          "user or PID namespace",
          index < endpoint->job_size ? "rank" : "peer", index, strerror(cause));
}

void peer_greeted(Endpoint *endpoint, const Peer *peer, Packet hello)
{
    if (peer->index >= endpoint->job_size && hello.length == sizeof(SharedName))
        memcpy(&guest_contact(endpoint, peer->index)->name, hello.payload, hello.length);
}

void peer_mark_busy(Endpoint *endpoint, Peer *peer)
{
    peer->quiet_since = 0;
    if (list_is_empty(&peer->busy))
        list_append(&endpoint->busy_peers, &peer->busy);
}

void peers_free(Endpoint *endpoint)
{
    for (int index = 0; index < endpoint->peer_count; index++) {
        Peer *peer = endpoint->peers[index];
        if (!peer)
            continue;
        shm_disconnect(&endpoint->link, &peer->link);
        free(peer->chooser);
        free(peer);
    }
    free(endpoint->peers);
    free(endpoint->guests.contacts);
    free(endpoint->guests.slots);
}

/* Process numbers mean the same to those that share a kernel's boot and a PID namespace. */
static uint64_t host_identity(void)
{
    static uint64_t identity;
    if (identity)
        return identity;
    struct stat space = {0};
    stat("/proc/self/ns/pid", &space);
    identity = hash_scramble(space.st_ino + 1);
    FILE *boot = fopen("/proc/sys/kernel/random/boot_id", "re");
    for (int byte; boot && (byte = getc(boot)) != EOF;)
        identity = hash_combine(identity, (uint64_t)byte);
    if (boot)
        fclose(boot);
    return identity;
}

static uint64_t seal_of(const Contact *contact)
{
    uint64_t words[sizeof *contact / sizeof(uint64_t)], seal = host_identity();
    memcpy(words, contact, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        seal = hash_combine(seal, words[i]);
    return seal;
}

void core_peer_address(Endpoint *endpoint, int index, Address *address)
{
    AddressContent content = {.contact = {core_peer_id(endpoint, index), name_of(endpoint, index)}};
    content.seal = seal_of(&content.contact);
    *address = (Address){0};
    memcpy(address, &content, sizeof content);
}

int core_add_peer(Endpoint *endpoint, const Address *address)
{
    AddressContent content;
    memcpy(&content, address, sizeof content);
    if (content.seal != seal_of(&content.contact))
        return -1;
    int index = index_of(endpoint, content.contact.id);
    if (index >= endpoint->job_size)
        *guest_contact(endpoint, index) = content.contact;
    return index;
}

int core_peer_count(const Endpoint *endpoint)
{
    return endpoint->peer_count;
}

uint64_t core_peer_host(const Endpoint *endpoint, int index)
{
    return (uint64_t)job_host_of(index < endpoint->job_size ? index : endpoint->self);
}

bool core_peer_is_local(const Endpoint *endpoint, int index)
{
    return core_peer_host(endpoint, index) == core_peer_host(endpoint, endpoint->self);
}

bool core_peer_is_crowded(Endpoint *endpoint, int index)
{
    return index == endpoint->self ? endpoint->crowded
                                   : peer_board(peer_connect(endpoint, index))->crowded;
}

bool core_can_access(Endpoint *endpoint, int index)
{
    return core_peer_is_local(endpoint, index) &&
           shm_can_access(&peer_connect(endpoint, index)->link);
}

bool core_access(Endpoint *endpoint, int index, bool write, const struct iovec *local,
                 int local_count, const struct iovec *remote, int remote_count)
{
    return shm_access(&peer_connect(endpoint, index)->link, write, local, local_count, remote,
                      remote_count);
}
