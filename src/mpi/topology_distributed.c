/* Distributed graphs, of which each process keeps only its own edges. */
#include <stdckdint.h>
#include <stdlib.h>

#include "mpi/bodies.h"
#include "mpi/topology.h"

/* One direction of a process's edges. */
typedef struct {
    int count;
    const int *ranks, *weights;
} Edges;

static int check_edges(const Comm *comm, Edges edges, const char *name)
{
    TRY(check_ranks(edges.ranks, edges.count, comm->size, name));
    if (edges.weights == MPI_UNWEIGHTED || !edges.count)
        return MPI_SUCCESS;
    if (!edges.weights || edges.weights == MPI_WEIGHTS_EMPTY)
        return fail(MPI_ERR_ARG, "the %d %s have no weights, and MPI_UNWEIGHTED was not given",
                    edges.count, name);
    for (int i = 0; i < edges.count; i++)
        if (edges.weights[i] < 0)
            return fail(MPI_ERR_ARG, "the weight %d is negative", edges.weights[i]);
    return MPI_SUCCESS;
}

static Comm *create_graph(Comm *parent, Edges in, Edges out, bool weighted, const Info *info)
{
    Comm *comm = comm_duplicate_private(parent);
    size_t integers = ((size_t)in.count + out.count) * (weighted ? 2 : 1);
    Topology *graph = comm->topology = topology_create(MPI_DIST_GRAPH, integers);
    graph->neighbours = (Neighbours){.source_count = in.count, .destination_count = out.count};
    graph->neighbours.sources = topology_store(graph, in.ranks, in.count);
    graph->neighbours.destinations = topology_store(graph, out.ranks, out.count);
    if (weighted) {
        graph->source_weights = topology_store(graph, in.weights, in.count);
        graph->destination_weights = topology_store(graph, out.weights, out.count);
    }
    comm_take_hints(comm, info);
    return comm;
}

int mpi_dist_graph_create_adjacent(Comm *comm_old, int indegree, const int sources[],
                                   const int sourceweights[], int outdegree,
                                   const int destinations[], const int destweights[], Info *info,
                                   int reorder, Comm **comm_dist_graph)
{
    (void)reorder;
    Edges in = {indegree, sources, sourceweights}, out = {outdegree, destinations, destweights};
    TRY(comm_check_intra(comm_old));
    TRY(check_edges(comm_old, in, "sources"));
    TRY(check_edges(comm_old, out, "destinations"));
    bool in_unweighted = sourceweights == MPI_UNWEIGHTED;
    bool out_unweighted = destweights == MPI_UNWEIGHTED;
    bool weighted = !in_unweighted || !out_unweighted;
    if (weighted && ((in_unweighted && indegree) || (out_unweighted && outdegree)))
        return fail(MPI_ERR_ARG, "MPI_UNWEIGHTED was given for only one direction");
    *comm_dist_graph = create_graph(comm_old, in, out, weighted, info);
    return MPI_SUCCESS;
}

/* Any process may name any edge, and tells both of its ends. */

typedef struct {
    int owner, other, weight;
    int incoming;
} End;

static int compare_owners(const void *left, const void *right)
{
    const End *first = left, *second = right;
    if (first->owner != second->owner)
        return first->owner - second->owner;
    /* Both ends of parallel edges then list them alike. */
    return first->other != second->other ? first->other - second->other
                                         : first->weight - second->weight;
}

/* Lays the blocks, whose lengths are given, end to end from `base`. */
static Buffer *lay_out(const uint64_t *lengths, int count, char *base)
{
    Buffer *blocks = allocate(count * sizeof *blocks);
    for (int i = 0; i < count; base += lengths[i++])
        blocks[i] = buffer_of_bytes(base, lengths[i]);
    return blocks;
}

/* Gives each end to its owner, and returns those that this process owns. */
static End *deliver(Comm *comm, End *ends, size_t count, size_t *received_count)
{
    int size = comm->size;
    uint64_t *out = allocate_zeroed(2 * (size_t)size, sizeof *out), *in = out + size, total = 0;
    qsort(ends, count, sizeof *ends, compare_owners);
    for (size_t i = 0; i < count; i++)
        out[ends[i].owner] += sizeof(End);
    coll_alltoall(comm->team, blocks_of_bytes(out, sizeof *out), blocks_of_bytes(in, sizeof *in));
    for (int rank = 0; rank < size; rank++)
        total += in[rank];

    End *received = allocate(total + 1);
    Buffer *sent_blocks = lay_out(out, size, (char *)ends);
    Buffer *received_blocks = lay_out(in, size, (char *)received);
    coll_run(comm->team, &(Collective){.kind = COLL_ALLTOALL,
                                       .varying = true,
                                       .send.each = sent_blocks,
                                       .receive.each = received_blocks});
    free(sent_blocks);
    free(received_blocks);
    free(out);
    *received_count = total / sizeof(End);
    return received;
}

/* `room` is for twice `count` integers. */
static Edges pick_edges(const End *ends, size_t count, bool incoming, int *room)
{
    Edges edges = {0, room, room + count};
    for (size_t i = 0; i < count; i++) {
        if (ends[i].incoming == incoming) {
            room[edges.count] = ends[i].other;
            room[count + edges.count++] = ends[i].weight;
        }
    }
    return edges;
}

static int count_edges(int n, const int degrees[], int *total)
{
    TRY(check_list(degrees, n, "degrees"));
    *total = 0;
    for (int i = 0; i < n; i++)
        if (degrees[i] < 0 || ckd_add(total, *total, degrees[i]))
            return fail(MPI_ERR_ARG, "degrees[%d] is %d, which is out of range", i, degrees[i]);
    return MPI_SUCCESS;
}

int mpi_dist_graph_create(Comm *comm_old, int n, const int sources[], const int degrees[],
                          const int destinations[], const int weights[], Info *info, int reorder,
                          Comm **comm_dist_graph)
{
    (void)reorder;
    int edge_count;
    TRY(comm_check_intra(comm_old));
    TRY(check_ranks(sources, n, comm_old->size, "sources"));
    TRY(count_edges(n, degrees, &edge_count));
    TRY(check_edges(comm_old, (Edges){edge_count, destinations, weights}, "destinations"));

    bool weighted = weights != MPI_UNWEIGHTED;
    size_t count = 0;
    End *named = allocate(2 * sizeof(End) * edge_count + 1);
    for (int i = 0, edge = 0; i < n; i++) {
        for (int last = edge + degrees[i]; edge < last; edge++) {
            int weight = weighted ? weights[edge] : 1;
            named[count++] = (End){sources[i], destinations[edge], weight, false};
            named[count++] = (End){destinations[edge], sources[i], weight, true};
        }
    }
    End *own = deliver(comm_old, named, count, &count);
    int *room = allocate(4 * sizeof(int) * count + 1);
    *comm_dist_graph =
        create_graph(comm_old, pick_edges(own, count, true, room),
                     pick_edges(own, count, false, room + 2 * count), weighted, info);
    free(room);
    free(own);
    free(named);
    return MPI_SUCCESS;
}

int mpi_dist_graph_neighbors_count(Comm *comm, int *indegree, int *outdegree, int *weighted)
{
    TRY(topology_check_kind(comm, MPI_DIST_GRAPH));
    *indegree = comm->topology->neighbours.source_count;
    *outdegree = comm->topology->neighbours.destination_count;
    *weighted = comm->topology->source_weights != NULL;
    return MPI_SUCCESS;
}

static int give_edges(Edges edges, int capacity, int *ranks, int *weights, const char *name)
{
    TRY(topology_give(edges.ranks, edges.count, ranks, capacity, name));
    if (!edges.weights || weights == MPI_UNWEIGHTED || weights == MPI_WEIGHTS_EMPTY)
        return MPI_SUCCESS;
    return topology_give(edges.weights, edges.count, weights, capacity, "weights");
}

int mpi_dist_graph_neighbors(Comm *comm, int maxindegree, int sources[], int sourceweights[],
                             int maxoutdegree, int destinations[], int destweights[])
{
    TRY(topology_check_kind(comm, MPI_DIST_GRAPH));
    const Topology *graph = comm->topology;
    const Neighbours *neighbours = &graph->neighbours;
    Edges in = {neighbours->source_count, neighbours->sources, graph->source_weights};
    Edges out = {neighbours->destination_count, neighbours->destinations,
                 graph->destination_weights};
    TRY(give_edges(in, maxindegree, sources, sourceweights, "sources"));
    return give_edges(out, maxoutdegree, destinations, destweights, "destinations");
}
