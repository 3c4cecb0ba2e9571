/* What all virtual topologies share, and the graph that every process knows in full.
 *
 * Ranks are never reordered, so a topology of n nodes takes its parent's first n members, and
 * making it needs no message.
 */
#include "mpi/topology.h"

#include <stdlib.h>

#include "mpi/bodies.h"

Topology *topology_create(int kind, size_t integers)
{
    Topology *topology = allocate_zeroed(1, sizeof *topology + integers * sizeof(int));
    topology->references = 1;
    topology->kind = kind;
    return topology;
}

int *topology_store(Topology *topology, const int *values, int count)
{
    int *array = topology->storage + topology->stored;
    topology->stored += count;
    if (values && count)
        memcpy(array, values, count * sizeof(int));
    return array;
}

Topology *topology_retain(Topology *topology)
{
    if (topology)
        topology->references++;
    return topology;
}

void topology_release(Topology *topology)
{
    if (topology && !--topology->references)
        free(topology);
}

int topology_check_kind(const Comm *comm, int kind)
{
    if (comm->topology && comm->topology->kind == kind)
        return MPI_SUCCESS;
    const char *graph = kind == MPI_GRAPH ? "graph" : "distributed graph";
    return fail(MPI_ERR_TOPOLOGY, "the communicator has no %s topology",
                kind == MPI_CART ? "Cartesian" : graph);
}

int topology_give(const int *values, int count, int *array, int capacity, const char *name)
{
    count = count < capacity ? count : capacity;
    TRY(check_list(array, count, name));
    if (count)
        memcpy(array, values, count * sizeof(int));
    return MPI_SUCCESS;
}

Comm *topology_take_members(Comm *parent, int nodes)
{
    return comm_create_child(parent, group_slice(parent->group, nodes, 0, 1),
                             comm_next_context(parent));
}

int mpi_topo_test(Comm *comm, int *status)
{
    *status = comm->topology ? comm->topology->kind : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

/* Graphs. */

static int first_edge(const int *edge_ends, int node)
{
    return node ? edge_ends[node - 1] : 0;
}

static int check_graph(const Comm *comm, int nodes, const int *edge_ends, const int *edges)
{
    TRY(comm_check_intra(comm));
    TRY(check_list(edge_ends, nodes, "index"));
    if (nodes > comm->size)
        return fail(MPI_ERR_ARG, "a graph of %d nodes does not fit a communicator of %d", nodes,
                    comm->size);
    for (int node = 0; node < nodes; node++)
        if (edge_ends[node] < first_edge(edge_ends, node))
            return fail(MPI_ERR_ARG, "index[%d] is %d, which gives a negative degree", node,
                        edge_ends[node]);
    return check_ranks(edges, first_edge(edge_ends, nodes), nodes, "edges");
}

int check_ranks(const int *ranks, int count, int size, const char *name)
{
    TRY(check_list(ranks, count, name));
    for (int i = 0; i < count; i++)
        TRY(check_rank(ranks[i], size));
    return MPI_SUCCESS;
}

int mpi_graph_map(Comm *comm, int nnodes, const int index[], const int edges[], int *newrank)
{
    TRY(check_graph(comm, nnodes, index, edges));
    *newrank = comm->rank < nnodes ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int mpi_graph_create(Comm *comm_old, int nnodes, const int index[], const int edges[], int reorder,
                     Comm **comm_graph)
{
    (void)reorder;
    TRY(check_graph(comm_old, nnodes, index, edges));
    Comm *comm = *comm_graph = topology_take_members(comm_old, nnodes);
    if (!comm)
        return MPI_SUCCESS;
    int edge_count = first_edge(index, nnodes), first = first_edge(index, comm->rank);
    Topology *graph = comm->topology = topology_create(MPI_GRAPH, (size_t)nnodes + edge_count);
    graph->edge_ends = topology_store(graph, index, nnodes);
    graph->edges = topology_store(graph, edges, edge_count);
    int degree = index[comm->rank] - first;
    graph->neighbours =
        (Neighbours){degree, degree, graph->edges + first, graph->edges + first, false};
    return MPI_SUCCESS;
}

int mpi_graphdims_get(Comm *comm, int *nnodes, int *nedges)
{
    TRY(topology_check_kind(comm, MPI_GRAPH));
    *nnodes = comm->size;
    *nedges = first_edge(comm->topology->edge_ends, comm->size);
    return MPI_SUCCESS;
}

int mpi_graph_get(Comm *comm, int maxindex, int maxedges, int index[], int edges[])
{
    int nodes, edge_count;
    TRY(mpi_graphdims_get(comm, &nodes, &edge_count));
    TRY(topology_give(comm->topology->edge_ends, nodes, index, maxindex, "index"));
    return topology_give(comm->topology->edges, edge_count, edges, maxedges, "edges");
}

int mpi_graph_neighbors_count(Comm *comm, int rank, int *nneighbors)
{
    TRY(topology_check_kind(comm, MPI_GRAPH));
    TRY(comm_check_rank(comm, rank));
    const int *edge_ends = comm->topology->edge_ends;
    *nneighbors = edge_ends[rank] - first_edge(edge_ends, rank);
    return MPI_SUCCESS;
}

int mpi_graph_neighbors(Comm *comm, int rank, int maxneighbors, int neighbors[])
{
    int degree;
    TRY(mpi_graph_neighbors_count(comm, rank, &degree));
    const Topology *graph = comm->topology;
    return topology_give(graph->edges + first_edge(graph->edge_ends, rank), degree, neighbors,
                         maxneighbors, "neighbors");
}
