/* The virtual topology of a communicator. It is immutable, and shared with duplicates. */
#pragma once

#include "mpi/comm.h"

typedef struct {
    int count;
    int *ranks;   /* in the order of a neighbourhood collective's blocks; may repeat */
    int *weights; /* only in a weighted distributed graph */
} Neighbours;

struct Topology {
    uint64_t references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */

    /* In a grid, each dimension has the lower neighbour and then the higher, or MPI_PROC_NULL.
     * What is sent as block i then arrives as block i ^ 1, even where both are one process. */
    Neighbours sources, destinations;
    bool weighted;

    int dimensions; /* of a grid */
    int *extents, *periodic;

    int nodes; /* of a graph */
    int *edge_ends, *edges;

    int storage[]; /* all the arrays above */
};

static inline int topology_check(const Comm *comm)
{
    return comm->topology ? MPI_SUCCESS
                          : fail(MPI_ERR_TOPOLOGY, "the communicator has no topology");
}

/* Both accept NULL. */
Topology *topology_retain(Topology *topology);
void topology_release(Topology *topology);
