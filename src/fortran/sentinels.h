/* Fortran's constants that are addresses, such as MPI_IN_PLACE.
 *
 * Each is a variable, under the name and at the size that MPICH gives it. A program defines the
 * common blocks again and the loader picks one definition, so only their symbols may be used here.
 * Nothing reads or writes them.
 */
#pragma once

#include <mpi.h>

#include "base/compiler.h"

typedef struct {
    int bottom, in_place;
    MPI_Status status_ignore;
} FirstBlock;

typedef struct {
    MPI_Status statuses_ignore;
    int errcodes_ignore;
} SecondBlock;

typedef struct {
    char argvs_null, argv_null;
} TextBlock;

#define SENTINEL(Type, name, symbol) extern EXPORT Type name __asm__(symbol)
#define LINK_CONSTANT(name) "__mpi_f08_link_constants_MOD_mpi_" name

/* Of mpif.h and the module mpi */
SENTINEL(FirstBlock, first_block, "mpipriv1_");
SENTINEL(SecondBlock, second_block, "mpipriv2_");
SENTINEL(TextBlock, text_block, "mpiprivc_");
SENTINEL(int, unweighted, "mpifcmb5_");
SENTINEL(int, weights_empty, "mpifcmb9_");
SENTINEL(int, buffer_automatic, "mpifcmba_");

/* Of mpi_f08 */
SENTINEL(int, f08_bottom, "MPIR_F08_MPI_BOTTOM");
SENTINEL(int, f08_in_place, "MPIR_F08_MPI_IN_PLACE");
SENTINEL(MPI_Status, f08_status_ignore, "MPIR_F08_MPI_STATUS_IGNORE_OBJ");
SENTINEL(MPI_Status, f08_statuses_ignore, "MPIR_F08_MPI_STATUSES_IGNORE_OBJ");
SENTINEL(int, f08_errcodes_ignore, LINK_CONSTANT("errcodes_ignore"));
SENTINEL(char, f08_argvs_null, LINK_CONSTANT("argvs_null"));
SENTINEL(char, f08_argv_null, LINK_CONSTANT("argv_null"));
SENTINEL(int, f08_unweighted, LINK_CONSTANT("unweighted"));
SENTINEL(int, f08_weights_empty, LINK_CONSTANT("weights_empty"));
SENTINEL(int, f08_buffer_automatic, LINK_CONSTANT("buffer_automatic"));

/* These turn an argument into what C expects. */

static inline void *buffer_in(void *buffer)
{
    if (UNLIKELY(buffer == &first_block.bottom))
        return MPI_BOTTOM;
    return buffer == &first_block.in_place ? MPI_IN_PLACE : buffer;
}

static inline void *f08_buffer_in(void *buffer)
{
    if (UNLIKELY(buffer == &f08_bottom))
        return MPI_BOTTOM;
    return buffer == &f08_in_place ? MPI_IN_PLACE : buffer;
}

/* Memory that MPI keeps: a window's, or a buffer for sends. */
void *region_in(void *region);

/* For one status or many. As in C, either constant serves for both. */
static inline MPI_Status *status_in(MPI_Status *status)
{
    if (status == &first_block.status_ignore || status == &second_block.statuses_ignore ||
        status == &f08_status_ignore || status == &f08_statuses_ignore)
        return MPI_STATUS_IGNORE;
    return status;
}

int *weights_in(int *weights);
int *errcodes_in(int *errcodes);
