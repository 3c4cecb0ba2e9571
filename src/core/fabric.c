/* Which fabric an endpoint opens, if any. */
#include "core/network.h"

NetLink *fabric_open(const Endpoint *endpoint, uint64_t id, NetName *own)
{
    (void)id;
    (void)own;
    if (setting_value(SETTING_TRANSPORTS) & (LINK_VERBS | LINK_OFI))
        fatal("DUNLIN_TRANSPORTS=%s: this version of Dunlin has no %s link, only shm and tcp",
              setting_text(SETTING_TRANSPORTS), endpoint->links & LINK_VERBS ? "verbs" : "ofi");
    return NULL;
}
