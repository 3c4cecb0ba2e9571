/* Cartesian topologies. Ranks run through a grid with the last coordinate changing fastest. */
#include "mpi/bodies.h"
#include "mpi/topology.h"

static int check_grid(const Comm *comm, int dimensions, const int *extents, const int *periodic,
                      int *nodes)
{
    TRY(comm_check_intra(comm));
    if (dimensions < 0)
        return fail(MPI_ERR_DIMS, "the number of dimensions, %d, is negative", dimensions);
    TRY(check_list(extents, dimensions, "dims"));
    TRY(check_list(periodic, dimensions, "periods"));
    int64_t product = 1;
    for (int i = 0; i < dimensions; i++) {
        if (extents[i] < 0)
            return fail(MPI_ERR_DIMS, "dims[%d] is %d, which is negative", i, extents[i]);
        product *= extents[i];
        if (product > comm->size)
            return fail(MPI_ERR_ARG, "the grid has more nodes than the communicator's %d",
                        comm->size);
    }
    *nodes = (int)product;
    return MPI_SUCCESS;
}

/* How far apart in rank neighbours in this dimension are. */
static int stride_of(const Topology *grid, int dimension)
{
    int stride = 1;
    for (int i = dimension + 1; i < grid->dimensions; i++)
        stride *= grid->extents[i];
    return stride;
}

static int coordinate_of(const Topology *grid, int rank, int dimension)
{
    return rank / stride_of(grid, dimension) % grid->extents[dimension];
}

/* Brings a coordinate into the grid, or returns -1 if it lies beyond an edge. */
static int wrap(const Topology *grid, int dimension, int64_t coordinate)
{
    int extent = grid->extents[dimension];
    if (grid->periodic[dimension])
        return (int)((coordinate % extent + extent) % extent);
    return coordinate >= 0 && coordinate < extent ? (int)coordinate : -1;
}

static int shift(const Topology *grid, int rank, int dimension, int64_t distance)
{
    int from = coordinate_of(grid, rank, dimension), to = wrap(grid, dimension, from + distance);
    return to < 0 ? MPI_PROC_NULL : rank + (to - from) * stride_of(grid, dimension);
}

/* Gives `comm` a grid of the dimensions that `kept` marks, or of all if that is NULL. */
static void attach_grid(Comm *comm, int dimensions, const int *extents, const int *periodic,
                        const int *kept)
{
    Topology *grid = comm->topology = topology_create(MPI_CART, (size_t)dimensions * 4);
    grid->extents = topology_store(grid, NULL, dimensions);
    grid->periodic = topology_store(grid, NULL, dimensions);
    for (int i = 0; i < dimensions; i++) {
        if (!kept || kept[i]) {
            grid->extents[grid->dimensions] = extents[i];
            grid->periodic[grid->dimensions++] = periodic[i] != 0;
        }
    }
    int count = 2 * grid->dimensions, *ranks = topology_store(grid, NULL, count);
    for (int i = 0; i < count; i++)
        ranks[i] = shift(grid, comm->rank, i / 2, i % 2 ? 1 : -1);
    grid->neighbours = (Neighbours){count, count, ranks, ranks, true};
}

int mpi_cart_map(Comm *comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    int nodes;
    TRY(check_grid(comm, ndims, dims, periods, &nodes));
    *newrank = comm->rank < nodes ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int mpi_cart_create(Comm *comm_old, int ndims, const int dims[], const int periods[], int reorder,
                    Comm **comm_cart)
{
    (void)reorder;
    int nodes;
    *comm_cart = NULL;
    TRY(check_grid(comm_old, ndims, dims, periods, &nodes));
    *comm_cart = topology_take_members(comm_old, nodes);
    if (*comm_cart)
        attach_grid(*comm_cart, ndims, dims, periods, NULL);
    return MPI_SUCCESS;
}

/* Every process can work out its own part, so this sends nothing. */
int mpi_cart_sub(Comm *comm, const int remain_dims[], Comm **newcomm)
{
    TRY(topology_check_kind(comm, MPI_CART));
    const Topology *grid = comm->topology;
    TRY(check_list(remain_dims, grid->dimensions, "remain_dims"));
    int origin = comm->rank, size = 1, kept = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        if (remain_dims[i]) {
            origin -= coordinate_of(grid, comm->rank, i) * stride_of(grid, i);
            size *= grid->extents[i];
            kept++;
        }
    }
    /* As from MPI_Cart_create, a grid of no dimensions holds rank 0 alone. */
    uint64_t context = comm_next_context(comm);
    *newcomm = NULL;
    if (!kept && comm->rank)
        return MPI_SUCCESS;

    /* Each dimension, from the fastest, repeats the ranks listed so far along its length. */
    int *ranks = allocate_ranks(size), listed = 1;
    ranks[0] = origin;
    for (int i = grid->dimensions - 1; i >= 0; i--) {
        int before = listed, stride = stride_of(grid, i);
        for (; remain_dims[i] && listed < before * grid->extents[i]; listed++)
            ranks[listed] = ranks[listed - before] + stride;
    }
    *newcomm = comm_create_child(comm, group_select(comm->group, size, ranks),
                                 context_derive(context, origin));
    attach_grid(*newcomm, grid->dimensions, grid->extents, grid->periodic, remain_dims);
    return MPI_SUCCESS;
}

int mpi_cartdim_get(Comm *comm, int *ndims)
{
    TRY(topology_check_kind(comm, MPI_CART));
    *ndims = comm->topology->dimensions;
    return MPI_SUCCESS;
}

int mpi_cart_coords(Comm *comm, int rank, int maxdims, int coords[])
{
    TRY(topology_check_kind(comm, MPI_CART));
    TRY(comm_check_rank(comm, rank));
    const Topology *grid = comm->topology;
    if (maxdims < grid->dimensions)
        return fail(MPI_ERR_ARG, "the grid has %d dimensions, and there is room for only %d",
                    grid->dimensions, maxdims);
    TRY(check_list(coords, grid->dimensions, "coords"));
    for (int i = 0; i < grid->dimensions; i++)
        coords[i] = coordinate_of(grid, rank, i);
    return MPI_SUCCESS;
}

int mpi_cart_get(Comm *comm, int maxdims, int dims[], int periods[], int coords[])
{
    TRY(mpi_cart_coords(comm, comm->rank, maxdims, coords));
    const Topology *grid = comm->topology;
    TRY(topology_give(grid->extents, grid->dimensions, dims, maxdims, "dims"));
    return topology_give(grid->periodic, grid->dimensions, periods, maxdims, "periods");
}

int mpi_cart_rank(Comm *comm, const int coords[], int *rank)
{
    TRY(topology_check_kind(comm, MPI_CART));
    const Topology *grid = comm->topology;
    TRY(check_list(coords, grid->dimensions, "coords"));
    int found = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        int coordinate = wrap(grid, i, coords[i]);
        if (coordinate < 0)
            return fail(MPI_ERR_ARG, "coords[%d] is %d, outside a dimension of %d", i, coords[i],
                        grid->extents[i]);
        found = found * grid->extents[i] + coordinate;
    }
    *rank = found;
    return MPI_SUCCESS;
}

int mpi_cart_shift(Comm *comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    TRY(topology_check_kind(comm, MPI_CART));
    const Topology *grid = comm->topology;
    if (direction < 0 || direction >= grid->dimensions)
        return fail(MPI_ERR_ARG, "the direction %d is not among the grid's %d", direction,
                    grid->dimensions);
    *rank_source = shift(grid, comm->rank, direction, -(int64_t)disp);
    *rank_dest = shift(grid, comm->rank, direction, disp);
    return MPI_SUCCESS;
}
