/* The link between hosts over libfabric's reliable datagrams. */
#pragma once

#include "link/net.h"

typedef struct {
    const char *provider; /* NULL leaves the choice to libfabric, and so to FI_PROVIDER */
    int peers;            /* how many to expect */
    int local_rank;       /* spreads a host's ranks over its adapters */
} OfiWish;

/* As NetType's `open`. */
NetLink *ofi_open(OfiWish wish, uint64_t id, NetName *own, Excuse *excuse);

/* Says which provider and domain `ofi_open` would take, or else why there is none. */
bool ofi_probe(OfiWish wish, Excuse *answer);
