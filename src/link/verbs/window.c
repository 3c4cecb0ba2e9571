/* Reading and writing what a peer has exposed, with no help from it. Its keys open that range and
 * nothing else, and only until it is concealed.
 */
#include "link/verbs/verbs.h"

static_assert(COUNT_OF((NetKey){}.keys) == PORTS_MAX, "each port has a key of its own");

struct NetExposure {
    struct ibv_mr *regions[PORTS_MAX];
};

/* The local bytes are pinned, or if they are few, copied through a bounce buffer. */
typedef struct {
    Rdma rdma;
    NetAccess request;
    Pin *pin;
} Access;

void verbs_conceal(NetExposure *exposure)
{
    for (int index = 0; index < PORTS_MAX && exposure->regions[index]; index++)
        verbs.ibv_dereg_mr(exposure->regions[index]);
    free(exposure);
}

NetExposure *verbs_expose(NetLink *net, void *base, uint64_t length, NetKey *key)
{
    VerbsLink *link = verbs_link(net);
    if (!link->uses_rdma)
        return NULL;
    NetExposure *exposure = allocate_zeroed(1, sizeof *exposure);
    Extent extent = {(uintptr_t)base, (uintptr_t)base + length};
    for (int index = 0; index < link->port_count; index++) {
        exposure->regions[index] = pin_window(&link->pins, &link->ports[index], extent);
        if (!exposure->regions[index]) {
            verbs_conceal(exposure);
            return NULL;
        }
        key->keys[index] = exposure->regions[index]->rkey;
    }
    key->address = extent.start;
    return exposure;
}

static void end_access(Rdma *rdma, bool worked)
{
    Access *access = CONTAINER_OF(rdma, Access, rdma);
    NetAccess request = access->request;
    VerbsPeer *peer = rdma->track->peer;
    if (access->pin) {
        pin_release(&peer->link->pins, access->pin);
    } else {
        if (worked && !request.is_write)
            memcpy(request.local, rdma->local, request.length);
        port_give_bounce(peer->paths[rdma->track->index].port, rdma->local);
    }
    free(access);
    request.end(request.context, worked);
}

bool verbs_access(NetPeer *net, const NetAccess *request)
{
    VerbsPeer *peer = verbs_peer(net);
    bool is_short = request->length <= DATAGRAM_MAX;
    int index =
        is_short ? track_path(peer->tracks[0]) : (int)(peer->link->accesses++ % peer->path_count);
    Track *track = peer_track(peer, index);
    const Path *path = &peer->paths[index];
    if (!rdma_prepare(track))
        return false;
    Pin *pin = NULL;
    void *local = request->local;
    if (is_short)
        local = port_take_bounce(path->port);
    else
        pin = pin_acquire(&peer->link->pins, path->port, PIN_LOCAL,
                          buffer_of_bytes(local, request->length), 0, request->length);
    if (is_short ? !local : !pin)
        return false;
    if (is_short && request->is_write)
        memcpy(local, request->local, request->length);
    Access *access = allocate(sizeof *access);
    *access = (Access){.rdma = {.track = track,
                                .local = local,
                                .region = pin ? pin->region : path->port->region,
                                .remote = request->key->address + request->offset,
                                .key = request->key->keys[path->pair.other],
                                .length = request->length,
                                .is_write = request->is_write,
                                .end = end_access},
                       .request = *request,
                       .pin = pin};
    rdma_start(&access->rdma);
    return true;
}
