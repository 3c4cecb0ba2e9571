/* For tests whose expectations depend on where the ranks run. */
#pragma once

#include <mpi.h>

/* Collective. False also where shared memory is turned off. */
static inline bool world_is_on_one_host(void)
{
    MPI_Comm host;
    int result;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_compare(MPI_COMM_WORLD, host, &result);
    MPI_Comm_free(&host);
    return result == MPI_CONGRUENT;
}
