/* Procedures that Fortran has and C does not. */
#include <mpi.h>

#include "fortran/symbol.h"

/* The predefined callbacks */

#define CALLBACK_NAMES(name, NAME, function)                                                       \
    ALIAS(mpi_##name##_, function);                                                                \
    ALIAS(pmpi_##name##_, function);                                                               \
    ALIAS(__mpi_f08_callbacks_MOD_mpi_##name, function);                                           \
    SPELLINGS(mpi_##name, MPI_##NAME);                                                             \
    SPELLINGS(pmpi_##name, PMPI_##NAME)

NAMED void copy_all(int *object, int *keyval, MPI_Aint *state, const MPI_Aint *value,
                    MPI_Aint *copy, int *keep, int *ierror)
{
    (void)object, (void)keyval, (void)state;
    *copy = *value;
    *keep = true;
    *ierror = MPI_SUCCESS;
}
CALLBACK_NAMES(comm_dup_fn, COMM_DUP_FN, copy_all);
CALLBACK_NAMES(type_dup_fn, TYPE_DUP_FN, copy_all);
CALLBACK_NAMES(win_dup_fn, WIN_DUP_FN, copy_all);

NAMED void copy_narrow(int *comm, int *keyval, int *state, const int *value, int *copy, int *keep,
                       int *ierror)
{
    (void)comm, (void)keyval, (void)state;
    *copy = *value;
    *keep = true;
    *ierror = MPI_SUCCESS;
}
CALLBACK_NAMES(dup_fn, DUP_FN, copy_narrow);

NAMED void copy_none(int *object, int *keyval, void *state, void *value, void *copy, int *keep,
                     int *ierror)
{
    (void)object, (void)keyval, (void)state, (void)value, (void)copy;
    *keep = false;
    *ierror = MPI_SUCCESS;
}
CALLBACK_NAMES(comm_null_copy_fn, COMM_NULL_COPY_FN, copy_none);
CALLBACK_NAMES(type_null_copy_fn, TYPE_NULL_COPY_FN, copy_none);
CALLBACK_NAMES(win_null_copy_fn, WIN_NULL_COPY_FN, copy_none);
CALLBACK_NAMES(null_copy_fn, NULL_COPY_FN, copy_none);

NAMED void delete_nothing(int *object, int *keyval, void *value, void *state, int *ierror)
{
    (void)object, (void)keyval, (void)value, (void)state;
    *ierror = MPI_SUCCESS;
}
CALLBACK_NAMES(comm_null_delete_fn, COMM_NULL_DELETE_FN, delete_nothing);
CALLBACK_NAMES(type_null_delete_fn, TYPE_NULL_DELETE_FN, delete_nothing);
CALLBACK_NAMES(win_null_delete_fn, WIN_NULL_DELETE_FN, delete_nothing);
CALLBACK_NAMES(null_delete_fn, NULL_DELETE_FN, delete_nothing);

/* Only its address has a meaning. */
NAMED void convert_nothing(void)
{
}
CALLBACK_NAMES(conversion_fn_null, CONVERSION_FN_NULL, convert_nothing);
CALLBACK_NAMES(conversion_fn_null_c, CONVERSION_FN_NULL_C, convert_nothing);

/* The call itself is what keeps the compiler from holding the buffer in registers. */
EXPORT void mpi_f_sync_reg_(void)
{
}
SPELLINGS(mpi_f_sync_reg, MPI_F_SYNC_REG);
ALIAS(pmpi_f_sync_reg_, mpi_f_sync_reg_);
SPELLINGS(pmpi_f_sync_reg, PMPI_F_SYNC_REG);
ALIAS(mpi_f_sync_reg_f08ts_, mpi_f_sync_reg_);
ALIAS(pmpir_f_sync_reg_f08ts_, mpi_f_sync_reg_);
