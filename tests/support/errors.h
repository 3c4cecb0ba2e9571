/* For tests of calls that fail. A call returns a code, of which only the class is portable. */
#pragma once

#include <mpi.h>

static inline int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}
