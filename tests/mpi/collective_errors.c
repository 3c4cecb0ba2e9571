/* Bad arguments and unequal lengths are reported, and leave the communicator usable. */
/* ranks: 2 3 6 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <string.h>

#include "collective_forms.h"
#include "errors.h"

#define EXPECT(class, ...) CHECK_EQUAL(class_of(IN_FORM(__VA_ARGS__, comm)), class)

static void test_errors(MPI_Comm comm, int rank, int size)
{
    int out[8] = {}, in[8], places[] = {0, 1, 2}, negative[] = {1, -1, 1};
    EXPECT(MPI_ERR_ROOT, Bcast, Ibcast, , in, 1, MPI_INT, size);
    EXPECT(MPI_ERR_ROOT, Reduce, Ireduce, , out, in, 1, MPI_INT, MPI_SUM, MPI_ROOT);
    EXPECT(MPI_ERR_BUFFER, Bcast, Ibcast, , MPI_IN_PLACE, 1, MPI_INT, 0);
    EXPECT(MPI_ERR_BUFFER, Allreduce, Iallreduce, , in, in, 1, MPI_INT, MPI_SUM);
    EXPECT(MPI_ERR_BUFFER, Allreduce, Iallreduce, , out, NULL, 1, MPI_INT, MPI_SUM);
    EXPECT(MPI_ERR_BUFFER, Alltoall, Ialltoall, , in, 1, MPI_INT, in, 1, MPI_INT);
    EXPECT(MPI_ERR_OP, Scan, Iscan, , out, in, 1, MPI_FLOAT, MPI_BAND);
    EXPECT(MPI_ERR_COUNT, Allgather, Iallgather, , out, -1, MPI_INT, in, 1, MPI_INT);
    EXPECT(MPI_ERR_COUNT, Allgatherv, Iallgatherv, , out, 1, MPI_INT, in, negative, places,
           MPI_INT);
    EXPECT(MPI_ERR_COUNT, Reduce_scatter, Ireduce_scatter, , out, in, negative, MPI_INT, MPI_SUM);
    EXPECT(MPI_ERR_ARG, Allgatherv, Iallgatherv, , out, 1, MPI_INT, in, NULL, places, MPI_INT);
    EXPECT(MPI_ERR_TYPE, Alltoall, Ialltoall, , out, 1, MPI_DATATYPE_NULL, in, 1, MPI_INT);
    EXPECT(MPI_ERR_TOPOLOGY, Neighbor_alltoall, Ineighbor_alltoall, , out, 1, MPI_INT, in, 1,
           MPI_INT);

    in[1] = -1;
    EXPECT(rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS, Bcast, Ibcast, , rank ? in : out, rank ? 1 : 2,
           MPI_INT, 0);
    CHECK_EQUAL(in[1], -1);
    EXPECT(rank ? MPI_ERR_COUNT : MPI_SUCCESS, Bcast, Ibcast, , rank ? in : out, rank ? 2 : 1,
           MPI_INT, 0);
    in[size] = -1;
    EXPECT(rank ? MPI_SUCCESS : MPI_ERR_TRUNCATE, Gather, Igather, , out, rank ? 2 : 1, MPI_INT, in,
           1, MPI_INT, 0);
    EXPECT(MPI_ERR_TRUNCATE, Allgather, Iallgather, , out, 2, MPI_INT, in, 1, MPI_INT);
    CHECK_EQUAL(in[size], -1);

    EXPECT(MPI_SUCCESS, Allreduce, Iallreduce, , &rank, in, 1, MPI_INT, MPI_MAX);
    CHECK_EQUAL(in[0], size - 1);
}

/* The rest of a block's place is left alone or zeroed, whatever passed that way before. */
static void test_short_blocks(MPI_Comm comm, int size)
{
    enum { MOST = 6, PLACE = 40, OLD = 7, NEW = 8, UNTOUCHED = 9 };
    for (int turn = 0; turn < 4; turn++) {
        char out[MOST * PLACE], in[MOST * PLACE];
        int sent = turn % 2 ? PLACE / 4 : PLACE, mark = turn % 2 ? NEW : OLD;
        memset(out, mark, sizeof out);
        memset(in, UNTOUCHED, sizeof in);
        if (turn < 2)
            EXPECT(MPI_SUCCESS, Allgather, Iallgather, , out, sent, MPI_CHAR, in, PLACE, MPI_CHAR);
        else
            EXPECT(MPI_SUCCESS, Alltoall, Ialltoall, , out, sent, MPI_CHAR, in, PLACE, MPI_CHAR);
        for (int at = 0; at < size * PLACE; at++)
            CHECK(at % PLACE < sent ? in[at] == mark : !in[at] || in[at] == UNTOUCHED);
    }
}

/* The two lengths lie on either side of the one from which blocks go by message. */
static void test_lengths_far_apart(MPI_Comm comm, int rank, int size)
{
    enum { SHORT = 40000, LONG = 3 << 20 };
    char *out = calloc((size_t)size, LONG), *in = calloc(1, LONG);
    CHECK(out && in);
    memset(out, 7, (size_t)size * SHORT);
    EXPECT(MPI_SUCCESS, Scatter, Iscatter, , out, SHORT, MPI_BYTE, in, LONG, MPI_BYTE, 0);
    CHECK(in[SHORT - 1] == 7 && !in[SHORT]);
    EXPECT(MPI_ERR_TRUNCATE, Scatter, Iscatter, , out, LONG, MPI_BYTE, in, SHORT, MPI_BYTE, 0);
    if (size == 2) {
        EXPECT(rank ? MPI_ERR_COUNT : MPI_SUCCESS, Bcast, Ibcast, , in, rank ? LONG : SHORT,
               MPI_BYTE, 0);
        EXPECT(rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS, Bcast, Ibcast, , in, rank ? SHORT : LONG,
               MPI_BYTE, 0);
    }
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    /* The later turns find the communicator meeting in shared memory. */
    for (int turn = 0; turn < 6; turn++)
        for (form = BLOCKING; form < FORMS; form++) {
            test_short_blocks(MPI_COMM_WORLD, size);
            if (size <= 3)
                test_errors(MPI_COMM_WORLD, rank, size);
        }
    for (form = BLOCKING; size <= 3 && form < FORMS; form++)
        test_lengths_far_apart(MPI_COMM_WORLD, rank, size);
    return MPI_Finalize();
}
