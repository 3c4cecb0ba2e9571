/* Which link should carry traffic between hosts, as far as sysfs tells. No library is loaded and no
 * device is opened, so a host without a fabric learns that in two system calls.
 */
#pragma once

#include "base/settings.h"

enum { ADAPTERS_MAX = 32 };

/* A way to other hosts. `provider` is libfabric's name for one, with LINK_OFI alone. */
typedef struct {
    Link link;
    const char *provider;
} LinkRoute;

typedef struct {
    char name[64];
    const char *kind;     /* "InfiniBand", "Omni-Path", "Soft-RoCE"... */
    const char *drawback; /* why it is not used unasked, or NULL */
} Adapter;

typedef struct {
    Adapter adapters[ADAPTERS_MAX];
    int adapter_count;
    /* To be tried in this order, as a library or a device file may be missing. TCP is the last. */
    LinkRoute routes[8];
    int route_count;
} LinkChoice;

/* `sysfs` is "/sys" outside tests. */
LinkChoice choice_make(const char *sysfs);
