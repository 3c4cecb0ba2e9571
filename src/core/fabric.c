/* Which fabric an endpoint opens, if any: the first of the host's routes that is allowed and works.
 * One that DUNLIN_TRANSPORTS names needs no hardware, and must work.
 */
#include <stdio.h>

#include "core/network.h"
#include "job/job.h"
#include "link/choice.h"
#include "link/ofi/ofi.h"

static NetLink *open_route(LinkRoute route, uint64_t id, NetName *own, Excuse *excuse)
{
    const Job *job = job_join();
    if (route.link == LINK_OFI)
        return ofi_open((OfiWish){route.provider, job->size, job->local_rank}, id, own, excuse);
    return verbs_type.open(id, own, excuse);
}

NetLink *fabric_open(const Endpoint *endpoint, uint64_t id, NetName *own)
{
    unsigned allowed = endpoint->links & (LINK_VERBS | LINK_OFI);
    if (!allowed)
        return NULL;
    bool is_named = setting_value(SETTING_TRANSPORTS);
    LinkChoice choice = choice_make("/sys");
    Excuse first = {""}, excuse;
    for (int index = 0; index < choice.route_count + 2 * is_named; index++) {
        LinkRoute route =
            index < choice.route_count
                ? choice.routes[index]
                : (LinkRoute){index == choice.route_count ? LINK_VERBS : LINK_OFI, NULL};
        if (!(route.link & allowed))
            continue;
        NetLink *link = open_route(route, id, own, &excuse);
        if (link)
            return link;
        if (!*first.text)
            first = excuse;
    }
    if (is_named)
        fatal("DUNLIN_TRANSPORTS=%s: %s", setting_text(SETTING_TRANSPORTS), first.text);
    if (*first.text && !job_join()->rank && !*setting_text(SETTING_RAILS))
        complain(
            "using TCP, and not this host's fabric: %s; DUNLIN_TRANSPORTS=shm,tcp accepts that",
            first.text);
    return NULL;
}
