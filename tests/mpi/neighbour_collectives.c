/* Collectives among neighbours, where those are missing, repeated, or the rank itself. */
/* ranks: 1 2 5 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include "collective_forms.h"

enum { MOST = 4, NOTHING = -1 };

static int rank, size;

/* Block i comes from `sources[i]`, which sent it as its block `blocks[i]`. */
static void exchange(MPI_Comm comm, int count, const int *sources, const int *blocks)
{
    static const int ones[] = {1, 1, 1, 1}, places[] = {0, 1, 2, 3};
    static const MPI_Aint bytes[] = {0, sizeof(int), 2 * sizeof(int), 3 * sizeof(int)};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    int out[MOST], in[5][MOST];
    for (form = BLOCKING; form < FORMS; form++) {
        for (int block = 0; block < MOST; block++) {
            out[block] = 10 * rank + block;
            for (int variant = 0; variant < 5; variant++)
                in[variant][block] = NOTHING;
        }
        IN_FORM(Neighbor_allgather, Ineighbor_allgather, , out, 1, MPI_INT, in[0], 1, MPI_INT,
                comm);
        IN_FORM(Neighbor_allgatherv, Ineighbor_allgatherv, , out, 1, MPI_INT, in[1], ones, places,
                MPI_INT, comm);
        IN_FORM(Neighbor_alltoall, Ineighbor_alltoall, _c, out, 1, MPI_INT, in[2], 1, MPI_INT,
                comm);
        IN_FORM(Neighbor_alltoallv, Ineighbor_alltoallv, , out, ones, places, MPI_INT, in[3], ones,
                places, MPI_INT, comm);
        IN_FORM(Neighbor_alltoallw, Ineighbor_alltoallw, , out, ones, bytes, types, in[4], ones,
                bytes, types, comm);
        for (int variant = 0; variant < 5; variant++)
            for (int block = 0; block < MOST; block++) {
                int sent = block < count && sources[block] != MPI_PROC_NULL;
                CHECK_EQUAL(in[variant][block],
                            sent ? 10 * sources[block] + (variant < 2 ? 0 : blocks[block])
                                 : NOTHING);
            }
    }
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm comm;
    for (int periodic = 0; periodic < 2; periodic++) {
        int sources[MOST];
        MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){size, 1}, (int[]){periodic, 1}, 0, &comm);
        MPI_Cart_shift(comm, 0, 1, &sources[0], &sources[1]);
        MPI_Cart_shift(comm, 1, 1, &sources[2], &sources[3]);
        exchange(comm, MOST, sources, (int[]){1, 0, 3, 2});
    }

    int before = (rank + size - 1) % size, after = (rank + 1) % size, weights[] = {1, 1, 1};
    int sources[] = {before, before, rank}, destinations[] = {after, after, rank};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, sources, weights, 3, destinations, weights,
                                   MPI_INFO_NULL, 0, &comm);
    exchange(comm, 3, sources, (int[]){0, 1, 2});
    return MPI_Finalize();
}
