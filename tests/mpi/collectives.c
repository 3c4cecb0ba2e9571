/* Every collective in every form and both twins: within a group, in place, and between two groups.
 * Senders describe two ints as such, and receivers as one element with a gap in it.
 */
/* ranks: 1 2 3 6 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <string.h>

#include "collective_forms.h"

enum { MOST = 8, GAP = -7 };

typedef struct {
    int first, gap, second;
} Spread;

static MPI_Comm comm;
static MPI_Datatype spread_type;
static MPI_Op join_op;
static int rank, size, peers, side, peer_side;
static bool inter, in_place, wide;

static int out[MOST][2];
static Spread in[MOST];

/* Blocks lie in reverse order in the v and w variants. */
#define DEFINE_TABLES(Count, Displacement, suffix)                                                 \
    static Count ones##suffix[MOST], twos##suffix[MOST];                                           \
    static Displacement elements##suffix[MOST], ints##suffix[MOST], in_bytes##suffix[MOST],        \
        out_bytes##suffix[MOST]
DEFINE_TABLES(int, int, );
DEFINE_TABLES(MPI_Count, MPI_Aint, _c);
static MPI_Datatype int_types[MOST], spread_types[MOST];

#define RUN(blocking, started, ...)                                                                \
    CHECK(!(wide ? IN_FORM(blocking, started, _c, __VA_ARGS__)                                     \
                 : IN_FORM(blocking, started, , __VA_ARGS__)))
#define RUN_WITH_TABLES(blocking, started, ARGUMENTS)                                              \
    CHECK(!(wide ? IN_FORM(blocking, started, _c, ARGUMENTS(_c))                                   \
                 : IN_FORM(blocking, started, , ARGUMENTS())))

static int value(int from_side, int from, int to)
{
    return 1000 * from_side + 100 * from + 10 * to;
}

static int place(int index, bool reversed)
{
    return reversed ? peers - 1 - index : index;
}

static void prepare(bool reversed)
{
    for (int peer = 0; peer < MOST; peer++)
        in[peer] = (Spread){-1, GAP, -1};
    for (int peer = 0; peer < peers; peer++) {
        out[place(peer, reversed)][0] = value(side, rank, peer);
        out[place(peer, reversed)][1] = value(side, rank, peer) + 1;
    }
}

static Spread spread_of(int first)
{
    return (Spread){first, GAP, first + 1};
}

static void expect(Spread got, Spread expected)
{
    CHECK_EQUAL(got.first, expected.first);
    CHECK_EQUAL(got.gap, GAP);
    CHECK_EQUAL(got.second, expected.second);
}

static void expect_from_all(int to, bool reversed)
{
    for (int peer = 0; peer < peers; peer++)
        expect(in[place(peer, reversed)], spread_of(value(peer_side, peer, to)));
}

/* The root is the last rank of side 0. */
static int root_rank(void)
{
    return side ? peers - 1 : size - 1;
}

static bool is_root(void)
{
    return !side && rank == size - 1;
}

static bool is_member(void)
{
    return !inter || side;
}

static int root(void)
{
    return is_member() ? root_rank() : is_root() ? MPI_ROOT : MPI_PROC_NULL;
}

static void test_bcast(void)
{
    prepare(false);
    if (is_root()) {
        RUN(Bcast, Ibcast, out, 2, MPI_INT, root(), comm);
        return;
    }
    RUN(Bcast, Ibcast, in, 1, spread_type, root(), comm);
    expect(in[0], is_member() ? spread_of(value(0, root_rank(), 0)) : in[1]);
}

static void test_gathers(bool varied, bool to_all)
{
    prepare(false);
    bool receives = to_all || is_root();
    const void *from = in_place && receives ? MPI_IN_PLACE : out;
    if (from == MPI_IN_PLACE)
        in[place(rank, varied)] = spread_of(out[0][0]);
    void *to = receives ? in : NULL;
    MPI_Datatype type = receives ? spread_type : MPI_DATATYPE_NULL;
#define GATHERV(twin)                                                                              \
    from, 2, MPI_INT, to, receives ? ones##twin : NULL, elements##twin, type, root(), comm
#define ALLGATHERV(twin) from, 2, MPI_INT, to, ones##twin, elements##twin, type, comm
    if (varied && to_all)
        RUN_WITH_TABLES(Allgatherv, Iallgatherv, ALLGATHERV);
    else if (varied)
        RUN_WITH_TABLES(Gatherv, Igatherv, GATHERV);
    else if (to_all)
        RUN(Allgather, Iallgather, from, 2, MPI_INT, to, 1, type, comm);
    else
        RUN(Gather, Igather, from, 2, MPI_INT, to, 1, type, root(), comm);
    if (receives)
        expect_from_all(0, varied);
}

static void test_scatters(bool varied)
{
    prepare(varied);
    const void *from = is_root() ? out : NULL;
    void *to = in_place && is_root() ? MPI_IN_PLACE : in;
#define SCATTERV(twin) from, twos##twin, ints##twin, MPI_INT, to, 1, spread_type, root(), comm
    if (varied)
        RUN_WITH_TABLES(Scatterv, Iscatterv, SCATTERV);
    else
        RUN(Scatter, Iscatter, from, 2, MPI_INT, to, 1, spread_type, root(), comm);
    expect(in[0], is_member() && to == in ? spread_of(value(0, root_rank(), rank)) : in[1]);
}

static void test_alltoalls(char variant)
{
    prepare(variant);
    const void *from = in_place ? MPI_IN_PLACE : out;
    for (int peer = 0; in_place && peer < peers; peer++)
        in[peer] = spread_of(out[peer][0]);
#define ALLTOALLV(twin)                                                                            \
    from, twos##twin, ints##twin, MPI_INT, in, ones##twin, elements##twin, spread_type, comm
#define ALLTOALLW(twin)                                                                            \
    from, twos##twin, out_bytes##twin, int_types, in, ones##twin, in_bytes##twin, spread_types, comm
    if (variant == 'v')
        RUN_WITH_TABLES(Alltoallv, Ialltoallv, ALLTOALLV);
    else if (variant == 'w')
        RUN_WITH_TABLES(Alltoallw, Ialltoallw, ALLTOALLW);
    else
        RUN(Alltoall, Ialltoall, from, 2, MPI_INT, in, 1, spread_type, comm);
    expect_from_all(rank, variant);
}

/* Joins strings of digits: `first` is their value, and `second` ten to the power of their length.
 */
static void join(void *lefts, void *rights, int *count, MPI_Datatype *type)
{
    CHECK(*type == spread_type);
    Spread *left = lefts, *right = rights;
    for (int index = 0; index < *count; index++) {
        right[index].first += left[index].first * right[index].second;
        right[index].second *= left[index].second;
    }
}

static Spread joined(int from_side, int first, int end, int index)
{
    Spread result = {0, GAP, 1};
    for (int from = first; from < end; from++)
        result = (Spread){10 * result.first + (from_side + from + 2 * index) % 10, GAP,
                          10 * result.second};
    return result;
}

static const void *prepare_operands(bool here_in_place)
{
    static Spread operands[MOST];
    prepare(false);
    for (int index = 0; index < MOST; index++)
        (here_in_place ? in : operands)[index] = joined(side, rank, rank + 1, index);
    return here_in_place ? MPI_IN_PLACE : operands;
}

static void test_reductions(void)
{
    const void *from = prepare_operands(in_place && is_root());
    RUN(Reduce, Ireduce, from, is_root() ? in : NULL, 2, spread_type, join_op, root(), comm);
    if (is_root())
        expect(in[1], joined(peer_side, 0, peers, 1));

    /* The root's fellows may pass any operation and type. */
    int one = 1, sum = 0;
    RUN(Reduce, Ireduce, &one, &sum, 1, root() == MPI_PROC_NULL ? MPI_BYTE : MPI_INT, MPI_SUM,
        root(), comm);
    CHECK_EQUAL(sum, is_root() ? peers : 0);

    from = prepare_operands(in_place);
    RUN(Allreduce, Iallreduce, from, in, MOST, spread_type, join_op, comm);
    expect(in[MOST - 1], joined(peer_side, 0, peers, MOST - 1));

    if (size == peers) {
        from = prepare_operands(in_place);
        RUN(Reduce_scatter_block, Ireduce_scatter_block, from, in, 1, spread_type, join_op, comm);
        expect(in[0], joined(peer_side, 0, peers, rank));
    }

    /* The last rank gets all that is left of MOST elements. */
    ones[size - 1] = ones_c[size - 1] = MOST - size + 1;
    from = prepare_operands(in_place);
#define REDUCE_SCATTER(twin) from, in, ones##twin, spread_type, join_op, comm
    RUN_WITH_TABLES(Reduce_scatter, Ireduce_scatter, REDUCE_SCATTER);
    for (int index = 0; index < ones[rank]; index++)
        expect(in[index], joined(peer_side, 0, peers, rank + index));
    ones[size - 1] = ones_c[size - 1] = 1;
}

static void test_scans(void)
{
    const void *from = prepare_operands(in_place);
    RUN(Scan, Iscan, from, in, 2, spread_type, join_op, comm);
    expect(in[1], joined(0, 0, rank + 1, 1));
    from = prepare_operands(in_place);
    RUN(Exscan, Iexscan, from, rank || in_place ? in : NULL, 2, spread_type, join_op, comm);
    if (rank)
        expect(in[1], joined(0, 0, rank, 1));
}

static void describe(MPI_Comm chosen, int own_side)
{
    int flag;
    comm = chosen;
    MPI_Comm_test_inter(comm, &flag);
    inter = flag;
    side = own_side;
    peer_side = inter ? !side : side;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
    for (int peer = 0; peer < MOST; peer++) {
        ones_c[peer] = ones[peer] = 1;
        twos_c[peer] = twos[peer] = 2;
        elements_c[peer] = elements[peer] = place(peer, true);
        ints_c[peer] = ints[peer] = 2 * elements[peer];
        in_bytes_c[peer] = in_bytes[peer] = elements[peer] * (int)sizeof in[0];
        out_bytes_c[peer] = out_bytes[peer] = elements[peer] * (int)sizeof out[0];
        int_types[peer] = MPI_INT;
        spread_types[peer] = spread_type;
    }
}

static void test_all(void)
{
    for (int turn = 0; turn < FORMS * 2 * (inter ? 1 : 2); turn++) {
        form = (Form)(turn % FORMS);
        wide = turn / FORMS % 2;
        in_place = turn / FORMS / 2;
        CHECK(!IN_FORM(Barrier, Ibarrier, , comm));
        test_bcast();
        for (int variant = 0; variant < 4; variant++)
            test_gathers(variant & 1, variant & 2);
        test_scatters(false);
        test_scatters(true);
        test_alltoalls(0);
        test_alltoalls('v');
        test_alltoalls('w');
        test_reductions();
        if (!inter)
            test_scans();
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Type_vector(2, 1, 2, MPI_INT, &spread_type);
    MPI_Type_commit(&spread_type);
    MPI_Op_create(join, 0, &join_op);
    describe(MPI_COMM_WORLD, 0);
    test_all();

    int world_rank = rank, world_size = size;
    for (int split = 1; split < world_size; split += 2) {
        MPI_Comm local, both;
        int upper = world_rank >= split;
        MPI_Comm_split(MPI_COMM_WORLD, upper, world_rank, &local);
        MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, upper ? 0 : split, 0, &both);
        describe(both, upper);
        test_all();
        MPI_Comm_free(&both);
        MPI_Comm_free(&local);
    }
    MPI_Op_free(&join_op);
    MPI_Type_free(&spread_type);
    return MPI_Finalize();
}
