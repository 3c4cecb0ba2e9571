/* MPI's windows: a handle, attributes and hints around the Window of rma/rma.h. */
#pragma once

#include "mpi/comm.h"
#include "rma/rma.h"

struct Win {
    Object object;
    Window *window;
    int size;   /* of the group */
    Comm *comm; /* private */
    Info *hints;
    /* What the predefined attributes point to. */
    MPI_Aint bytes;
    int unit, flavour, model;
};

COLD int win_explain(RmaResult result);

static inline int win_error(RmaResult result)
{
    return LIKELY(!result) ? MPI_SUCCESS : error_is_certain(win_explain(result));
}

/* MPI_PROC_NULL passes. */
static inline int win_check_rank(const Win *win, int rank)
{
    if (LIKELY((unsigned)rank < (unsigned)win->size) || rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return fail(MPI_ERR_RANK, "the rank %d is outside a window's group of %d", rank, win->size);
}
