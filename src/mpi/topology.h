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

    int *edge_ends, *edges; /* of a graph */

    size_t stored;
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

/* For the kinds of topology. */

Topology *topology_create(int kind, size_t integers);

/* Takes the next `count` of those integers, and fills them from `values` unless that is NULL. */
int *topology_store(Topology *topology, const int *values, int count);

/* A child of the parent's first `nodes` members, or NULL on the others. */
Comm *topology_take_members(Comm *parent, int nodes);

/* Copies as many values as fit the program's array. */
int topology_give(const int *values, int count, int *array, int capacity, const char *name);

int topology_check_kind(const Comm *comm, int kind);
int check_ranks(const int *ranks, int count, int size, const char *name);
