/* Address vectors. An fi_addr_t is an index into a table of brief addresses, whichever type of
 * vector was asked for. A port makes a peer of an entry when it first uses it.
 */
#include <stdio.h>

#include "provider/provider.h"

static AddressVector *vector_of(struct fid_av *fid)
{
    return CONTAINER_OF(fid, AddressVector, fid);
}

static bool holds(const AddressVector *vector, fi_addr_t address)
{
    return address < vector->count && core_is_brief_address(&vector->addresses[address]);
}

int port_find_peer(Port *port, fi_addr_t address)
{
    if (LIKELY(address < port->destination_count && port->destinations[address].peer))
        return port->destinations[address].peer - 1;
    const AddressVector *vector = port->vector;
    if (!port->is_enabled)
        return -FI_EOPBADSTATE;
    if (!holds(vector, address))
        return -FI_EINVAL;
    if (address >= port->destination_count) {
        port->destinations = reallocate(port->destinations, vector->capacity, sizeof(Destination));
        while (port->destination_count < vector->capacity)
            port->destinations[port->destination_count++] = (Destination){};
    }
    int peer = core_add_brief_peer(port->endpoint, &vector->addresses[address]);
    port->destinations[address].peer = peer + 1;
    return peer < 0 ? -FI_EHOSTUNREACH : peer;
}

NOINLINE int port_connect(Port *port, fi_addr_t address)
{
    int peer = port_find_peer(port, address);
    if (peer < 0)
        return peer;
    port->destinations[address].is_connected = core_try_connect(port->endpoint, peer);
    return port->destinations[address].is_connected ? peer : -FI_EHOSTUNREACH;
}

/* The table is made anew when a sender is missing from it, and whenever the vector changes. */
NOINLINE fi_addr_t port_find_source(Port *port, int peer)
{
    if (peer < port->source_count)
        return port->sources[peer];
    size_t most = (size_t)core_peer_count(port->endpoint) + port->vector->count;
    port->sources = reallocate(port->sources, most, sizeof(fi_addr_t));
    for (size_t index = 0; index < most; index++)
        port->sources[index] = FI_ADDR_NOTAVAIL;
    for (fi_addr_t address = port->vector->count; address--;) {
        int known = port_find_peer(port, address);
        if (known >= 0)
            port->sources[known] = address;
    }
    port->source_count = core_peer_count(port->endpoint);
    return port->sources[peer];
}

static void store(AddressVector *vector, fi_addr_t address, const BriefAddress *brief)
{
    vector->addresses[address] = *brief;
    for (int index = 0; index < vector->ports.count; index++) {
        Port *port = vector->ports.all[index];
        port->source_count = 0;
        if (address < port->destination_count)
            port->destinations[address] = (Destination){};
    }
}

static fi_addr_t take_lowest_unused(AddressVector *vector)
{
    while (holds(vector, vector->first_gap))
        vector->first_gap++;
    if (vector->first_gap == vector->capacity) {
        vector->capacity = larger(2 * vector->capacity, 16);
        vector->addresses = reallocate(vector->addresses, vector->capacity, sizeof(BriefAddress));
    }
    vector->count = larger(vector->count, vector->first_gap + 1);
    return vector->first_gap;
}

static int vector_insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *addresses,
                         uint64_t flags, void *context)
{
    HOLD_LOCK();
    AddressVector *vector = vector_of(fid);
    if (flags & ~(FI_MORE | FI_SYNC_ERR))
        return -FI_EBADFLAGS;
    int inserted = 0;
    for (size_t index = 0; index < count; index++) {
        const BriefAddress *brief = (const BriefAddress *)names + index;
        bool is_valid = core_is_brief_address(brief);
        fi_addr_t address = is_valid ? take_lowest_unused(vector) : FI_ADDR_NOTAVAIL;
        if (is_valid)
            store(vector, address, brief);
        inserted += is_valid;
        if (addresses)
            addresses[index] = address;
        if (flags & FI_SYNC_ERR)
            ((int *)context)[index] = is_valid ? 0 : FI_EADDRNOTAVAIL;
    }
    return inserted;
}

static int vector_remove(struct fid_av *fid, fi_addr_t *addresses, size_t count, uint64_t flags)
{
    HOLD_LOCK();
    AddressVector *vector = vector_of(fid);
    if (flags)
        return -FI_EBADFLAGS;
    for (size_t index = 0; index < count; index++) {
        if (!holds(vector, addresses[index]))
            return -FI_EINVAL;
        store(vector, addresses[index], &(BriefAddress){});
        vector->first_gap = smaller(vector->first_gap, addresses[index]);
    }
    return 0;
}

static int vector_look_up(struct fid_av *fid, fi_addr_t address, void *name, size_t *length)
{
    HOLD_LOCK();
    const AddressVector *vector = vector_of(fid);
    if (!holds(vector, address))
        return -FI_EINVAL;
    copy_bytes(name, &vector->addresses[address], smaller(*length, sizeof(BriefAddress)));
    *length = sizeof(BriefAddress);
    return 0;
}

/* The identity alone, since the rest holds a secret and this text ends up in logs. */
static const char *address_text(struct fid_av *fid, const void *name, char *text, size_t *length)
{
    (void)fid;
    unsigned long long id = core_brief_address_id(name);
    *length = (size_t)snprintf(text, *length, "dunlin://%016llx", id) + 1;
    return text;
}

static int vector_close(struct fid *fid)
{
    HOLD_LOCK();
    AddressVector *vector = CONTAINER_OF(fid, AddressVector, fid.fid);
    if (vector->ports.count)
        return -FI_EBUSY;
    vector->domain->users--;
    free(vector->addresses);
    free(vector);
    return 0;
}

int vector_open(struct fid_domain *domain, struct fi_av_attr *attributes, struct fid_av **fid,
                void *context)
{
    static struct fi_ops object = OBJECT_OPERATIONS(vector_close, REFUSED, REFUSED);
    static struct fi_ops_av operations = {.size = sizeof operations,
                                          .insert = vector_insert,
                                          .insertsvc = REFUSED,
                                          .insertsym = REFUSED,
                                          .remove = vector_remove,
                                          .lookup = vector_look_up,
                                          .straddr = address_text,
                                          .av_set = REFUSED};
    HOLD_LOCK();
    if (attributes->name || attributes->flags & ~FI_SYMMETRIC)
        return -FI_ENOSYS;
    attributes->type = attributes->type ?: FI_AV_TABLE;
    AddressVector *vector = allocate_zeroed(1, sizeof *vector);
    vector->fid = (struct fid_av){{FI_CLASS_AV, context, &object}, &operations};
    vector->domain = CONTAINER_OF(domain, Domain, fid);
    vector->domain->users++;
    *fid = &vector->fid;
    return 0;
}
