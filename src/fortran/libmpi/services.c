/* Small facts and services of libmpi that no standard call gives. */
#include "base/lock.h"
#include "fortran/support.h"
#include "mpi/attribute.h"
#include "mpi/comm.h"
#include "mpi/entry.h"

int MPIR_Fortran_refuse(const Caller *caller, int class, const char *sentence)
{
    entry_begin();
    return entry_end(fail(class, "%s", sentence), caller->name, caller->target);
}

bool MPIR_Fortran_is_root(MPI_Comm comm, int root)
{
    lock_enter();
    const Comm *found = (const Comm *)object_find(KIND_COMM, HANDLE_VALUE(comm));
    bool is_root = found && found->rank == root;
    lock_leave();
    return is_root;
}

void **MPIR_Fortran_attribute_integer(void)
{
    return &attribute_integer;
}

void MPIR_Fortran_key_owns_state(int keyval)
{
    lock_enter();
    attribute_key_owns_state(keyval);
    lock_leave();
}
