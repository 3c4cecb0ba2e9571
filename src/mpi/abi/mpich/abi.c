/* The constants that MPICH's ABI makes exported objects. Only their addresses mean anything. */
#include "abi.h"

static int unweighted, weights_empty, all_handles;
static MPI_Fint fortran_status[MPI_F_STATUS_SIZE], fortran_statuses[MPI_F_STATUS_SIZE];
static MPI_F08_status f08_status, f08_statuses;

int *const MPI_UNWEIGHTED = &unweighted;
int *const MPI_WEIGHTS_EMPTY = &weights_empty;
struct MPIR_T_pvar_handle_s *const MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)&all_handles;

MPI_Fint *MPI_F_STATUS_IGNORE = fortran_status;
MPI_Fint *MPI_F_STATUSES_IGNORE = fortran_statuses;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &f08_status;
MPI_F08_status *MPI_F08_STATUSES_IGNORE = &f08_statuses;

int MPIR_Dup_fn(MPI_Comm comm, int keyval, void *state, void *value, void *copy, int *flag)
{
    (void)comm, (void)keyval, (void)state;
    *(void **)copy = value;
    *flag = 1;
    return MPI_SUCCESS;
}
