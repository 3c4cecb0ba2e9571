/* Grids, graphs and distributed graphs, and MPI_Dims_create against an exhaustive search. */
/* ranks: 1 6 13 */
#include "communicators.h"

/* The least difference between `largest` and the last of `slots` falling factors of `rest`. */
static int least_spread(int rest, int slots, int limit, int largest) /* NOLINT(misc-no-recursion) */
{
    if (!slots)
        return rest == 1 ? largest - limit : INT32_MAX;
    int best = INT32_MAX;
    for (int factor = 1; factor <= limit && factor <= rest; factor++) {
        if (rest % factor)
            continue;
        int spread = least_spread(rest / factor, slots - 1, factor, largest ? largest : factor);
        best = spread < best ? spread : best;
    }
    return best;
}

static int checked_spread(int nodes, int dimensions)
{
    int dims[40] = {}, product = 1;
    MPI_Dims_create(nodes, dimensions, dims);
    for (int i = 0; i < dimensions; i++) {
        CHECK(!i || dims[i] <= dims[i - 1]);
        product *= dims[i];
    }
    CHECK_EQUAL(product, nodes);
    return dims[0] - dims[dimensions - 1];
}

static void test_dims(void)
{
    for (int nodes = 1 + world_rank; nodes <= 1100; nodes += world_size)
        for (int dimensions = 1; dimensions <= 5; dimensions++)
            CHECK_EQUAL(checked_spread(nodes, dimensions),
                        least_spread(nodes, dimensions, nodes, 0));
    for (int dimensions = 2 + world_rank; dimensions <= 40; dimensions += world_size) {
        CHECK(checked_spread(2095133040, dimensions) > 0); /* the int with most divisors */
        CHECK_EQUAL(checked_spread(INT32_MAX, dimensions), INT32_MAX - 1);
        CHECK_EQUAL(checked_spread(1 << 30, dimensions) == 0, 30 % dimensions == 0);
    }
    int dims[3] = {0, 5, 0};
    MPI_Dims_create(60, 3, dims);
    CHECK(dims[0] == 4 && dims[1] == 5 && dims[2] == 3);
}

static void check_shift(MPI_Comm grid, const int *dims, const int *periods, int axis, int distance)
{
    int found[2], coords[3];
    MPI_Cart_shift(grid, axis, distance, &found[0], &found[1]);
    for (int ahead = 0; ahead < 2; ahead++) {
        int expected = MPI_PROC_NULL;
        MPI_Cart_coords(grid, rank_in(grid), 3, coords);
        coords[axis] += ahead ? distance : -distance;
        if (periods[axis] || (coords[axis] >= 0 && coords[axis] < dims[axis]))
            MPI_Cart_rank(grid, coords, &expected);
        CHECK_EQUAL(found[ahead], expected);
    }
}

static void check_subgrid(MPI_Comm grid, const int *dims, int mask)
{
    MPI_Comm sub, split;
    int kept[3], coords[3], color = 0, likeness, dimensions;
    MPI_Cart_coords(grid, rank_in(grid), 3, coords);
    for (int i = 0; i < 3; i++) {
        kept[i] = mask >> i & 1;
        color = color * dims[i] + (kept[i] ? 0 : coords[i]);
    }
    MPI_Cart_sub(grid, kept, &sub);
    MPI_Comm_split(grid, color, 0, &split);
    CHECK_EQUAL(sub == MPI_COMM_NULL, !mask && world_rank);
    if (sub == MPI_COMM_NULL) {
        MPI_Comm_free(&split);
        return;
    }
    MPI_Comm_compare(sub, split, &likeness);
    CHECK_EQUAL(likeness, MPI_CONGRUENT);
    MPI_Cartdim_get(sub, &dimensions);
    CHECK_EQUAL(dimensions, __builtin_popcount(mask));
    MPI_Barrier(sub);
    MPI_Comm_free(&sub);
    MPI_Comm_free(&split);
}

static void test_grid(void)
{
    MPI_Comm original, grid;
    int nodes = world_size < 12 ? world_size : 12, dims[3] = {}, periods[3] = {1, 0, 1}, got[3][3];
    MPI_Dims_create(nodes, 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periods, 1, &original);
    CHECK_EQUAL(original == MPI_COMM_NULL, world_rank >= nodes);
    if (original == MPI_COMM_NULL)
        return;
    MPI_Comm_dup(original, &grid);
    MPI_Comm_free(&original);
    MPI_Cart_get(grid, 3, got[0], got[1], got[2]);
    CHECK(!memcmp(got[0], dims, sizeof dims) && !memcmp(got[1], periods, sizeof periods));
    CHECK_EQUAL((got[2][0] * dims[1] + got[2][1]) * dims[2] + got[2][2], world_rank);
    for (int axis = 0; axis < 3; axis++)
        for (int distance = -7; distance <= 7; distance++)
            check_shift(grid, dims, periods, axis, distance);
    for (int mask = 0; mask < 8; mask++)
        check_subgrid(grid, dims, mask);
    MPI_Comm_free(&grid);
}

/* Each node has two edges to the next, and the first has one to itself as well. */
static void test_graph(void)
{
    MPI_Comm graph;
    int ends[13], edges[27] = {}, got_ends[13], got[27], nodes, count = 1, degree;
    for (int node = 0; node < world_size; ends[node++] = count += 2)
        edges[count] = edges[count + 1] = (node + 1) % world_size;
    MPI_Graph_create(MPI_COMM_WORLD, world_size, ends, edges, 0, &graph);
    MPI_Graphdims_get(graph, &nodes, &degree);
    CHECK(nodes == world_size && degree == count);
    MPI_Graph_get(graph, 13, 27, got_ends, got);
    CHECK(!memcmp(got_ends, ends, nodes * sizeof(int)) && !memcmp(got, edges, count * sizeof(int)));
    MPI_Graph_neighbors_count(graph, world_rank, &degree);
    CHECK_EQUAL(degree, world_rank ? 2 : 3);
    MPI_Graph_neighbors(graph, world_rank, degree, got);
    CHECK_EQUAL(got[degree - 1], (world_rank + 1) % world_size);
    MPI_Comm_free(&graph);
}

/* All draw the same random edges, and each names some of them. An edge's weight is its number. */
static void test_distributed_graph(void)
{
    enum { EDGES = 60 };
    uint64_t seed = 3;
    int from[EDGES], to[EDGES], named[4][EDGES], count = 0, in = 0, out = 0;
    for (int edge = 0; edge < EDGES; edge++) {
        out += (from[edge] = (int)random_below(&seed, world_size)) == world_rank;
        in += (to[edge] = (int)random_below(&seed, world_size)) == world_rank;
        if ((int)random_below(&seed, (world_size + 1) / 2) == world_rank) {
            named[0][count] = from[edge];
            named[1][count] = 1;
            named[2][count] = to[edge];
            named[3][count++] = edge;
        }
    }
    MPI_Comm graph, plain;
    int degrees[2], weighted, ranks[2][EDGES], weights[2][EDGES], heard[EDGES];
    MPI_Dist_graph_create(MPI_COMM_WORLD, count, named[0], named[1], named[2], named[3],
                          MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors_count(graph, &degrees[0], &degrees[1], &weighted);
    CHECK(degrees[0] == in && degrees[1] == out && weighted);
    MPI_Dist_graph_neighbors(graph, in, ranks[0], weights[0], out, ranks[1], weights[1]);
    for (int i = 0; i < in; i++)
        CHECK(from[weights[0][i]] == ranks[0][i] && to[weights[0][i]] == world_rank);

    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in, ranks[0], MPI_UNWEIGHTED, out, ranks[1],
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &plain);
    MPI_Dist_graph_neighbors_count(plain, &degrees[0], &degrees[1], &weighted);
    CHECK(degrees[0] == in && degrees[1] == out && !weighted);
    MPI_Neighbor_alltoall(weights[1], 1, MPI_INT, heard, 1, MPI_INT, plain);
    CHECK(!memcmp(heard, weights[0], in * sizeof(int)));
    MPI_Comm_free(&graph);
    MPI_Comm_free(&plain);
}

static void test_bad_arguments(void)
{
    MPI_Comm comm;
    int answer;
    return_errors(true);
    CHECK_FAILS(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
    CHECK_FAILS(MPI_Cartdim_get(MPI_COMM_WORLD, &answer), MPI_ERR_TOPOLOGY);
    CHECK_FAILS(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){65536, 65536}, (int[]){0, 0}, 0, &comm),
                MPI_ERR_ARG);
    CHECK_FAILS(MPI_Graph_create(MPI_COMM_WORLD, 1, (int[]){1}, (int[]){1}, 0, &comm),
                MPI_ERR_RANK);
}

int main(void)
{
    world_begin(MPI_THREAD_SINGLE);
    test_dims();
    test_grid();
    test_graph();
    test_distributed_graph();
    test_bad_arguments();
    return MPI_Finalize();
}
