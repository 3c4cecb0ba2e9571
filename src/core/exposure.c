/* Exposed memory is the fabric's business; this only finds the link. */
#include "core/exposure.h"

#include "core/network.h"

bool core_may_expose(const Endpoint *endpoint)
{
    const NetLink *fabric = endpoint->network ? endpoint->network->fabric : NULL;
    return fabric && fabric->type->expose;
}

NetExposure *core_expose(Endpoint *endpoint, void *base, uint64_t length, NetKey *key)
{
    *key = (NetKey){};
    if (!length || !core_may_expose(endpoint))
        return NULL;
    NetLink *fabric = endpoint->network->fabric;
    return fabric->type->expose(fabric, base, length, key);
}

void core_conceal(Endpoint *endpoint, NetExposure *exposure)
{
    if (exposure)
        endpoint->network->fabric->type->conceal(exposure);
}

bool core_access_exposed(Endpoint *endpoint, int peer, const NetAccess *access)
{
    Remote *remote = peer_connect(endpoint, peer)->remote;
    if (!remote || !remote->type->access)
        return false;
    bool has_begun = remote->type->access(&remote->link, access);
    remote_note_output(remote);
    return has_begun;
}
