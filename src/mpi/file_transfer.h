/* The one body of logic behind every call that reads or writes a file. */
#pragma once

#include "mpi/file.h"

/* A manner is a union of these. */
enum {
    READ = 0,
    WRITE = 1,
    AT = 2,     /* an explicit offset, or */
    SHARED = 4, /* the shared position, or with neither the individual one */
    ALL = 8,    /* collective */
    ORDERED = SHARED | ALL,
};

/* Blocking, nonblocking and split. `offset` counts only with AT. */
int transfer_run(File *file, unsigned manner, MPI_Offset offset, const void *address,
                 MPI_Count count, Datatype *type, MPI_Status *status);
int transfer_start(File *file, unsigned manner, MPI_Offset offset, const void *address,
                   MPI_Count count, Datatype *type, Request **request);
int transfer_begin(File *file, unsigned manner, MPI_Offset offset, const void *address,
                   MPI_Count count, Datatype *type);
int transfer_end(File *file, bool write, MPI_Status *status);

/* Takes part in a call with nothing to move, whether that is blocking, nonblocking or split. */
void transfer_skip(File *file, unsigned manner);
