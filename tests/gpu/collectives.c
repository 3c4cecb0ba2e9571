/* Collectives on GPU memory give the bits that they give on the host's. */
/* ranks: 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include "support/collective_forms.h"
#include "support/gpu_mpi.h"

enum {
    BCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    REDUCE,
    ALLREDUCE,
    SCAN,
    EXSCAN,
    SHARES,
    KINDS
};

typedef struct {
    int kind, count, root;
    bool in_place;
    MPI_Datatype type;
    MPI_Op op;
} Case;

static void run(Case how, const void *out, void *in)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type = how.type;
    int count = how.count;
    if (how.in_place && how.kind >= ALLGATHER && (how.kind != REDUCE || rank == how.root))
        out = MPI_IN_PLACE;
    switch (how.kind) {
    case BCAST:
        IN_FORM(Bcast, Ibcast, , in, count, type, how.root, world);
        break;
    case GATHER:
        IN_FORM(Gather, Igather, , out, count, type, in, count, type, how.root, world);
        break;
    case SCATTER:
        IN_FORM(Scatter, Iscatter, , out, count, type, in, count, type, how.root, world);
        break;
    case ALLGATHER:
        IN_FORM(Allgather, Iallgather, , out, count, type, in, count, type, world);
        break;
    case ALLTOALL:
        IN_FORM(Alltoall, Ialltoall, , out, count, type, in, count, type, world);
        break;
    case REDUCE:
        IN_FORM(Reduce, Ireduce, , out, in, count, type, how.op, how.root, world);
        break;
    case ALLREDUCE:
        IN_FORM(Allreduce, Iallreduce, , out, in, count, type, how.op, world);
        break;
    case SCAN:
        IN_FORM(Scan, Iscan, , out, in, count, type, how.op, world);
        break;
    case EXSCAN:
        IN_FORM(Exscan, Iexscan, , out, in, count, type, how.op, world);
        break;
    default:
        IN_FORM(Reduce_scatter_block, Ireduce_scatter_block, , out, in, count, type, how.op, world);
    }
}

static void compare(Case how, Place out_place, Place in_place, uint64_t seed)
{
    size_t length = (size_t)size * (size_t)how.count * extent_of(how.type);
    Mirrored out = mirrored_create(out_place, seed, length);
    Mirrored in = mirrored_create(in_place, ~seed, length);
    run(how, out.mirror, in.mirror);
    run(how, out.memory, in.memory);
    /* In place, all but a member's own share is scratch. */
    if (how.kind == SHARES && how.in_place)
        in.length /= (size_t)size;
    mirrored_check_and_free(out);
    mirrored_check_and_free(in);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the standard's signature
static void subtract(void *in, void *inout, int *count, MPI_Datatype *type)
{
    for (size_t i = 0; i < (size_t)*count * extent_of(*type); i++)
        ((unsigned char *)inout)[i] -= ((const unsigned char *)in)[i];
}

static Place random_place(uint64_t *seed)
{
    return random_below(seed, 4) ? IN_DEVICE : (Place)random_below(seed, PLACES);
}

static void test_against_host_memory(void)
{
    static const int counts[] = {1, 30, 100, 1000};
    uint64_t common = 1, own = 2 + (uint64_t)rank;
    MPI_Op users;
    MPI_Op_create(subtract, false, &users);
    for (int round = 0; round < 6 * KINDS; round++) {
        int shape = random_below(&common, 3) ? 0 : (int)random_below(&common, SHAPES);
        Case how = {round % KINDS,
                    counts[random_below(&common, 4)],
                    (int)random_below(&common, (uint64_t)size),
                    !random_below(&common, 3),
                    shape_create(shape, MPI_INT64_T),
                    !shape && !random_below(&common, 4) ? users : MPI_SUM};
        form = (Form)random_below(&common, FORMS);
        Place place = random_place(&own);
        compare(how, place, random_below(&own, 4) ? place : random_place(&own), own);
        MPI_Type_free(&how.type);
    }
    MPI_Op_free(&users);
}

static void test_long_reduction_stays_on_device(void)
{
    Case how = {ALLREDUCE, (5 << 20) / sizeof(long), .type = MPI_LONG, .op = MPI_MAX};
    for (form = 0; form < FORMS; form++) {
        compare(how, IN_DEVICE, IN_DEVICE, (uint64_t)rank);
        Meter meter = meter_start();
        compare(how, IN_DEVICE, IN_DEVICE, (uint64_t)rank);
        meter_stop(&meter);
        CHECK(meter.counts[KERNELS] && !meter.counts[COPIED]);
    }
}

int main(void)
{
    start_with_driver();
    test_against_host_memory();
    test_long_reduction_stays_on_device();
    return MPI_Finalize();
}
