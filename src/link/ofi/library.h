/* libfabric, loaded when it is first needed. All calls but these go through tables in its objects.
 */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

typedef struct {
    __typeof__(fi_version) *version;
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
} Libfabric;

/* The copy that the process already has, or else the system's. If there is none it returns NULL,
 * and sets `why` unless that is NULL too. */
const Libfabric *libfabric_load(const char **why);
