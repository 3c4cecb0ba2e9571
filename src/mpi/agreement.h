/* Collective calls that fail on all ranks or on none. */
#pragma once

#include "mpi/comm.h"

/* Replaces each value by the largest that any rank has. */
void agree_on_largest(Comm *comm, int64_t *values, size_t count);

/* Fails on every rank if `error` is one on any, or if their `what` is not the same. */
int agree_on_value(Comm *comm, int error, int64_t value, const char *what);

static inline int agree_on_error(Comm *comm, int error)
{
    return agree_on_value(comm, error, 0, "");
}
