/* How every MPI call begins and ends. */
#include "mpi/entry.h"

#include "base/lock.h"

void entry_begin(void)
{
    lock_enter();
}

int entry_end(int error, const char *call, Target target)
{
    if (UNLIKELY(error))
        return errhandler_raise_and_unlock(error, call, target.kind, target.handle);
    lock_leave();
    return MPI_SUCCESS;
}

int entry_end_tool(int error)
{
    lock_leave();
    return error == MPI_ERR_ARG || error == MPI_ERR_INFO ? MPI_T_ERR_INVALID : error;
}

int refuse_inactive(void)
{
    if (endpoint)
        return fail(MPI_ERR_OTHER, "MPI has been finalised");
    return fail(MPI_ERR_OTHER, "MPI is not initialised; call MPI_Init or MPI_Session_init first");
}
