/* Defines Fortran's constants that are addresses, and tells C where they are. */
#include "fortran/sentinels.h"

#include "fortran/symbol.h"

/* The linker warns if a program's common block is more aligned than its definition here. */
#define COMMON alignas(CACHE_LINE)

COMMON FirstBlock first_block;
COMMON SecondBlock second_block;
COMMON TextBlock text_block;
COMMON int unweighted, weights_empty, buffer_automatic;

COMMON int f08_bottom, f08_in_place;
COMMON MPI_Status f08_status_ignore, f08_statuses_ignore;
int f08_errcodes_ignore, f08_unweighted, f08_weights_empty, f08_buffer_automatic;
char f08_argvs_null, f08_argv_null;

/* Profilers built for MPICH read these, after calling mpirinitf_ if they see the need. */
EXPORT int MPIR_F_NeedInit;
EXPORT void *MPIR_F_MPI_BOTTOM = &first_block.bottom;
EXPORT void *MPIR_F_MPI_IN_PLACE = &first_block.in_place;
EXPORT void *MPIR_F_MPI_BUFFER_AUTOMATIC = &buffer_automatic;
EXPORT void *MPIR_F_MPI_UNWEIGHTED = &unweighted;
EXPORT void *MPIR_F_MPI_WEIGHTS_EMPTY = &weights_empty;
EXPORT void *MPI_F_ARGV_NULL = &text_block.argv_null;
EXPORT void *MPI_F_ARGVS_NULL = &text_block.argvs_null;
EXPORT MPI_Fint *MPI_F_ERRCODES_IGNORE = &second_block.errcodes_ignore;

EXPORT __attribute__((constructor)) void mpirinitf_(void)
{
    MPI_F_STATUS_IGNORE = (MPI_Fint *)&first_block.status_ignore;
    MPI_F_STATUSES_IGNORE = (MPI_Fint *)&second_block.statuses_ignore;
    MPI_F08_STATUS_IGNORE = (MPI_F08_status *)&f08_status_ignore;
    MPI_F08_STATUSES_IGNORE = (MPI_F08_status *)&f08_statuses_ignore;
}
SPELLINGS(mpirinitf, MPIRINITF);

void *region_in(void *region)
{
    if (region == &buffer_automatic || region == &f08_buffer_automatic)
        return MPI_BUFFER_AUTOMATIC;
    return region == &f08_bottom ? MPI_BOTTOM : buffer_in(region);
}

int *weights_in(int *weights)
{
    if (weights == &unweighted || weights == &f08_unweighted)
        return MPI_UNWEIGHTED;
    return weights == &weights_empty || weights == &f08_weights_empty ? MPI_WEIGHTS_EMPTY : weights;
}

int *errcodes_in(int *errcodes)
{
    bool ignored = errcodes == &second_block.errcodes_ignore || errcodes == &f08_errcodes_ignore;
    return ignored ? MPI_ERRCODES_IGNORE : errcodes;
}
