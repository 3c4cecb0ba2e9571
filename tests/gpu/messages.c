/* Messages between all kinds of memory, and the paths that they take. */
/* ranks: 2 */
/* also with: STAND_IN_DEVICES=2 STAND_IN_NO_PEER_ACCESS=1 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* threaded */
#include <unistd.h>

#include "support/gpu_mpi.h"
#include "support/hosts.h"

enum { LONG = 3 << 18, ROUNDS = 40, MOST_AT_ONCE = 4, FEW = 60 };

typedef struct {
    Mirrored bytes;
    MPI_Datatype type;
    int count, skew;
} Side;

static Side side_create(uint64_t *seed, MPI_Datatype element, int count)
{
    Side side = {.count = count};
    side.type = shape_create(random_below(seed, 2) ? 0 : (int)random_below(seed, SHAPES), element);
    side.skew = count > FEW || random_below(seed, 4) ? 0 : (int)random_below(seed, 17);
    Place place = random_below(seed, 2) ? IN_DEVICE : (Place)random_below(seed, PLACES);
    side.bytes = mirrored_create(place, *seed + (uint64_t)rank,
                                 (size_t)count * extent_of(side.type) + (size_t)side.skew);
    return side;
}

/* Long messages have wide elements, which the stand-in's kernels are quicker at. */
static int random_count(uint64_t *seed, MPI_Datatype *element)
{
    static const int lengths[] = {0, 200, 16384, 17000, 70000, 300000, 600000};
    int length = lengths[random_below(seed, sizeof lengths / sizeof *lengths)];
    *element = length < 20000 && random_below(seed, 2) ? MPI_SHORT : MPI_C_DOUBLE_COMPLEX;
    return length / (int)(SHAPE_ELEMENTS * extent_of(*element)) + (int)random_below(seed, 2);
}

static void exchange(const Side *sides, int count, int peer, uint64_t manner, bool of_mirrors)
{
    MPI_Request requests[2 * MOST_AT_ONCE];
    for (int step = 0; step < 2 * count; step++) {
        int index =
            (manner & 1 ? 2 * (step % count) + step / count : step) ^ (int)(manner >> 1 & 1);
        const Side *side = &sides[index];
        char *data = (of_mirrors ? side->bytes.mirror : side->bytes.memory) + side->skew;
        if (index % 2)
            MPI_Irecv(data, side->count, side->type, peer, 0, MPI_COMM_WORLD, &requests[step]);
        else
            (manner & 4 ? MPI_Issend : MPI_Isend)(data, side->count, side->type, peer, 0,
                                                  MPI_COMM_WORLD, &requests[step]);
    }
    MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
}

static void test_against_host_memory(void)
{
    uint64_t common = 1, own = 2 + (uint64_t)rank;
    for (int round = 0; round < ROUNDS; round++) {
        int count = 1 + (int)random_below(&common, MOST_AT_ONCE);
        int peer = random_below(&common, 8) ? !rank : rank;
        Side sides[2 * MOST_AT_ONCE];
        for (int i = 0; i < 2 * count; i += 2) {
            MPI_Datatype element;
            int elements = random_count(&common, &element);
            sides[i] = side_create(&own, element, elements);
            sides[i + 1] = side_create(&own, element, elements + (int)random_below(&own, 2));
        }
        exchange(sides, count, peer, 0, true);
        exchange(sides, count, peer, random_below(&own, 8), false);
        for (int i = 0; i < 2 * count; i++) {
            mirrored_check_and_free(sides[i].bytes);
            MPI_Type_free(&sides[i].type);
        }
    }
}

static void pass(Mirrored bytes, int count, MPI_Datatype type, int from)
{
    for (int i = 0; i < 2; i++) {
        char *data = i ? bytes.memory : bytes.mirror;
        if (rank == from)
            MPI_Send(data, count, type, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(data, count, type, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static Meter pass_fresh(Place source, Place target, int shape, int from)
{
    static uint64_t passed;
    MPI_Datatype type = shape_create(shape, MPI_C_DOUBLE_COMPLEX);
    int count = LONG / (SHAPE_ELEMENTS * sizeof(_Complex double));
    Mirrored bytes = mirrored_create(rank == from ? source : target, 2 * passed++ + (uint64_t)rank,
                                     (size_t)count * extent_of(type));
    Meter meter = meter_start();
    pass(bytes, count, type, from);
    meter_stop(&meter);
    mirrored_check_and_free(bytes);
    MPI_Type_free(&type);
    return meter;
}

/* Each allocation reuses the last one's address, so this also tests the cache of mappings. */
static void test_paths(void)
{
    bool has_ipc = world_is_on_one_host() && !getenv("STAND_IN_NO_PEER_ACCESS");
    for (int round = 0; round < 8; round++) {
        Place place = round & 4 ? IN_POOL : IN_DEVICE;
        Meter meter = pass_fresh(place, place, round & 2 ? 1 : 0, round & 1);
        CHECK_EQUAL(meter.counts[BY_IPC], has_ipc ? LONG : 0);
        CHECK_EQUAL(meter.counts[STAGED] + meter.counts[BY_ADAPTER], has_ipc ? 0 : 2 * LONG);
        CHECK_EQUAL(meter.counts[BY_ADAPTER],
                    round < 2 && getenv("STAND_IN_PEER_MEMORY") ? 2 * LONG : 0);
        CHECK_EQUAL(meter.counts[COPIED], 0);
        CHECK_EQUAL(meter.counts[KERNELS] > 0, round >> 1 & 1);
    }
    CHECK_EQUAL(pass_fresh(IN_DEVICE, IN_PINNED, 0, 0).counts[BY_IPC], has_ipc ? LONG : 0);
    CHECK_EQUAL(pass_fresh(IN_PINNED, IN_DEVICE, 0, 0).counts[BY_IPC] > 0, has_ipc);
    CHECK_EQUAL(pass_fresh(IN_DEVICE, IN_PAGEABLE, 0, 0).counts[BY_IPC], 0);
}

static void test_more_than_the_slots_hold(void)
{
    enum { MESSAGES = 100, LENGTH = 20000 };
    Mirrored out = mirrored_create(IN_POOL, (uint64_t)rank, (size_t)MESSAGES * LENGTH);
    Mirrored in = mirrored_create(IN_POOL, 9, out.length);
    MPI_Request requests[2][MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        size_t last = MESSAGES - 1 - i;
        MPI_Isend(out.memory + i * LENGTH, LENGTH, MPI_BYTE, !rank, (int)i, MPI_COMM_WORLD,
                  &requests[0][i]);
        MPI_Irecv(in.memory + last * LENGTH, LENGTH, MPI_BYTE, !rank, (int)last, MPI_COMM_WORLD,
                  &requests[1][i]);
    }
    MPI_Waitall(MESSAGES, requests[0], MPI_STATUSES_IGNORE);
    MPI_Waitall(MESSAGES, requests[1], MPI_STATUSES_IGNORE);
    free(in.mirror);
    in.mirror = random_bytes(!rank, in.length);
    mirrored_check_and_free(out);
    mirrored_check_and_free(in);
}

static void test_truncation(void)
{
    Mirrored bytes = mirrored_create(IN_DEVICE, (uint64_t)rank, LONG);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 2; i++) {
        char *data = i ? bytes.memory : bytes.mirror;
        int class;
        MPI_Error_class(
            rank ? MPI_Recv(data, LONG / 3 + 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                 : MPI_Send(data, LONG, MPI_BYTE, 1, 0, MPI_COMM_WORLD),
            &class);
        CHECK_EQUAL(class, rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    mirrored_check_and_free(bytes);
}

/* The call looks synchronous, but returns before the data is there. */
static void test_send_straight_after_an_upload(Place place)
{
    Mirrored bytes = {place, memory_allocate(place, LONG), NULL, LONG};
    for (uint64_t round = 0; round < 2; round++) {
        free(bytes.mirror);
        bytes.mirror = random_bytes(round, LONG);
        if (rank) {
            MPI_Recv(bytes.memory, LONG, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_MEMORY(bytes.memory, bytes.mirror, LONG);
        } else {
            CUDA(upload(cuda_address(bytes.memory), bytes.mirror, LONG));
            MPI_Send(bytes.memory, LONG, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        }
    }
    mirrored_check_and_free(bytes);
}

/* They are likely to touch, and then the datatype takes them for one run of bytes. */
static void test_neighbouring_allocations(void)
{
    enum { LENGTH = 2 << 20 };
    Mirrored halves[2];
    MPI_Aint addresses[2];
    MPI_Datatype both;
    for (int i = 0; i < 2; i++) {
        halves[i] = mirrored_create(IN_DEVICE, 2 * (uint64_t)rank + (uint64_t)i, LENGTH);
        MPI_Get_address(halves[i].memory, &addresses[i]);
    }
    MPI_Type_create_hindexed_block(2, LENGTH, addresses, MPI_BYTE, &both);
    MPI_Type_commit(&both);
    for (int from = 0; from < 2; from++)
        MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, rank == from ? !rank : MPI_PROC_NULL, 0,
                             rank == from ? MPI_PROC_NULL : from, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) {
        free(halves[i].mirror);
        halves[i].mirror = random_bytes((uint64_t)i, LENGTH);
        mirrored_check_and_free(halves[i]);
    }
    MPI_Type_free(&both);
}

static void test_progress_while_both_compute(Place place)
{
    Mirrored bytes = mirrored_create(place, (uint64_t)rank, LONG);
    MPI_Request request;
    if (rank) {
        free(bytes.mirror);
        bytes.mirror = random_bytes(0, LONG);
        MPI_Irecv(bytes.memory, LONG, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        while (memory_first_difference(bytes.memory, bytes.mirror, LONG) >= 0)
            usleep(2000);
    } else {
        MPI_Isend(bytes.memory, LONG, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        usleep(100000);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    mirrored_check_and_free(bytes);
}

static void test_context_is_left_alone(void)
{
    Mirrored bytes = mirrored_create(IN_DEVICE, (uint64_t)rank, LONG);
    CudaContext context;
    CUDA(set_context(NULL));
    pass(bytes, LONG, MPI_BYTE, 0);
    pass(bytes, 8, MPI_BYTE, 1);
    CUDA(get_context(&context));
    CHECK(!context);
    CUDA(set_context(driver.context));
    mirrored_check_and_free(bytes);
}

/* The stand-in's memory is files that are named after their owner. */
static bool has_imports(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    bool has_any = false;
    CHECK(maps);
    for (char line[512], *name; fgets(line, sizeof line, maps);)
        has_any |= (name = strstr(line, "stand-in:")) && atoi(strchr(name, ':') + 1) != getpid();
    fclose(maps);
    return has_any;
}

/* Or the neighbour's device would never get the memory back. */
static void test_unused_mappings_go(void)
{
    pass_fresh(IN_DEVICE, IN_DEVICE, 0, 0);
    for (int tenths = 0; has_imports(); tenths++) {
        CHECK(tenths < 600);
        usleep(100000);
    }
}

static void test_reset(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA(reset_primary(driver.device));
    driver_open_context();
    test_paths();
}

/* With the argument `paths`, it tests only those. */
int main(int argc, char **argv)
{
    start_with_driver();
    test_send_straight_after_an_upload(IN_DEVICE);
    test_send_straight_after_an_upload(IN_POOL);
    test_paths();
    if (argc > 1 && !strcmp(argv[1], "paths"))
        return MPI_Finalize();
    test_against_host_memory();
    test_more_than_the_slots_hold();
    test_truncation();
    test_neighbouring_allocations();
    test_progress_while_both_compute(IN_DEVICE);
    test_progress_while_both_compute(IN_POOL);
    test_context_is_left_alone();
    test_unused_mappings_go();
    test_reset();
    return MPI_Finalize();
}
