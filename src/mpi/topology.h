/* The virtual topology of a communicator. It is immutable, and shared with duplicates. */
#pragma once

#include "mpi/comm.h"

struct Topology {
    uint64_t references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */

    /* In a grid, each dimension has the lower neighbour and then the higher, or MPI_PROC_NULL. */
    Neighbours neighbours;
    const int *source_weights, *destination_weights; /* NULL unless the graph is weighted */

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
