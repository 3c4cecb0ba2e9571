/* libfabric, loaded when it is first needed. All calls but these go through tables in its objects.
 */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

typedef struct {
    typeof(fi_version) *version;
    typeof(fi_getinfo) *getinfo;
    typeof(fi_dupinfo) *dupinfo;
    typeof(fi_freeinfo) *freeinfo;
    typeof(fi_fabric) *fabric;
    typeof(fi_strerror) *strerror;
} Libfabric;

/* The copy that the process already has, or else the system's. If there is none it returns NULL,
 * and sets `why` unless that is NULL too. */
const Libfabric *libfabric_load(const char **why);
