/* The ofi link of a build that lacked libfabric's headers. */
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
