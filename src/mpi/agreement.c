/* Every agreement is one reduction of the same shape, so any of them matches a stand-in's. */
#include "mpi/agreement.h"

#include "mpi/bodies.h"

void agree_on_largest(Comm *comm, int64_t *values, size_t count)
{
    Buffer buffer = buffer_of_bytes(values, count * sizeof *values);
    coll_allreduce(comm->team, buffer, buffer, &coll_max_int64);
}

int agree_on_value(Comm *comm, int error, int64_t value, const char *what)
{
    int64_t largest[] = {error, value, ~value};
    agree_on_largest(comm, largest, COUNT_OF(largest));
    TRY(error);
    if (largest[0])
        return fail((int)largest[0], "the call failed on another rank");
    if (largest[1] != ~largest[2])
        return fail(MPI_ERR_NOT_SAME, "%s is not the same on all ranks", what);
    return MPI_SUCCESS;
}

/* The stand-in of calls that begin with an agreement, unless given an intercommunicator. */
void agreement_refuse(Comm *comm, int error)
{
    if (!comm->remote)
        agree_on_error(comm, error);
}
