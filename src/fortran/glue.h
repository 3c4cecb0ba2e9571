/* All that the generated procedures call, apart from their C functions.
 *
 * In MPICH's ABI a handle, a status and a LOGICAL have the same bits in both languages, so most
 * arguments need only be dereferenced. A reduction's or an error handler's procedure also takes
 * what C's does, and is passed on as it is.
 */
#pragma once

#include "fortran/adapters.h"
#include "fortran/section.h"
#include "fortran/symbol.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "an INTEGER is read from the start of an attribute, an MPI_File and a Length");

/* It is optional in mpi_f08. */
static inline void error_out(int *ierror, int failure)
{
    if (ierror)
        *ierror = failure;
}

static inline MPI_File file_in(int file)
{
    return HANDLE_OF(MPI_File, (uint32_t)file);
}

static inline void file_out(int *file, MPI_File value)
{
    *file = (int)HANDLE_VALUE(value);
}

/* .TRUE. must be 1 exactly. */
static inline void logical_out(int *logical, int value)
{
    *logical = value != 0;
}

static inline void index_out(int *index, int value)
{
    *index = value == MPI_UNDEFINED ? value : value + 1;
}

static inline void indices_out(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i]++;
}

/* Programs take differences of addresses that do not fit, which then still come out right. So the
 * low half is given, and no handler hears of the error. */
static inline int narrow_out(int *narrow, MPI_Aint value, int failure)
{
    *narrow = (int)value;
    return failure || *narrow == value ? failure : MPI_ERR_VALUE_TOO_LARGE;
}

static inline void detached_out(void **address, void *value)
{
    *address = value == MPI_BUFFER_AUTOMATIC ? &f08_buffer_automatic : value;
}
