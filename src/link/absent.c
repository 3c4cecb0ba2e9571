/* The links of a build that lacked their libraries' headers. Each only says so. */
#include "link/ofi/ofi.h"

#ifndef DUNLIN_HAS_LIBFABRIC

bool ofi_probe(OfiWish wish, Excuse *answer)
{
    (void)wish;
    *answer = (Excuse){"Dunlin was built without libfabric's headers"};
    return false;
}

NetLink *ofi_open(OfiWish wish, uint64_t id, NetName *own, Excuse *excuse)
{
    (void)id, (void)own;
    ofi_probe(wish, excuse);
    return NULL;
}

#endif

#ifndef DUNLIN_HAS_VERBS

bool verbs_probe(Excuse *answer)
{
    *answer = (Excuse){"Dunlin was built without libibverbs' headers"};
    return false;
}

static NetLink *verbs_open(uint64_t id, NetName *own, Excuse *excuse)
{
    (void)id, (void)own;
    verbs_probe(excuse);
    return NULL;
}

const NetType verbs_type = {.name = "verbs", .open = verbs_open};

#endif
