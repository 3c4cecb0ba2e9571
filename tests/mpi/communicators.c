/* Duplicates, their number, hints, splits by hardware, and errors in making communicators. */
/* ranks: 1 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <sched.h>

#include "communicators.h"

static void test_many_alive(void)
{
    enum { MANY = 200000, STEP = 997 };
    MPI_Comm *comms = malloc(MANY * sizeof(MPI_Comm));
    for (int i = 0; i < MANY; i++)
        MPI_Comm_dup(i % 2 ? comms[i / 2] : MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < MANY; i += STEP)
        MPI_Send(&i, 1, MPI_INT, (world_rank + 1) % world_size, 0, comms[i]);
    for (int i = MANY / STEP * STEP, heard; i >= 0; i -= STEP) {
        MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(heard, i);
    }
    for (int i = 0; i < MANY; i++)
        MPI_Comm_free(&comms[i]);
    free(comms);
}

static void test_freed_with_request_pending(void)
{
    MPI_Comm comm, stale;
    MPI_Request request;
    int heard = -1;
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(&heard, 1, MPI_INT, (world_rank + 1) % world_size, 0, comm, &request);
    MPI_Send(&world_rank, 1, MPI_INT, (world_rank + world_size - 1) % world_size, 0, comm);
    stale = comm;
    MPI_Comm_free(&comm);
    CHECK_FAILS(MPI_Comm_free(&stale), MPI_ERR_COMM);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(heard, (world_rank + 1) % world_size);
}

static bool has_hint(MPI_Comm comm, const char *key, const char *expected)
{
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    return info_had(info, key, expected);
}

static void test_hints(void)
{
    const char *key = "mpi_assert_no_any_tag";
    MPI_Comm hinted, copy;
    MPI_Info info = info_of(key, "true");
    MPI_Info_set(info, "unheard_of", "1");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &hinted);
    MPI_Comm_dup(hinted, &copy);
    CHECK(has_hint(hinted, key, "true") && has_hint(hinted, "unheard_of", NULL));
    CHECK(has_hint(copy, key, "false") && has_hint(copy, "mpi_memory_alloc_kinds", "mpi,system"));
    MPI_Info_set(info, key, "false");
    MPI_Comm_set_info(hinted, info);
    CHECK(has_hint(hinted, key, "false"));
    MPI_Info_free(&info);
    MPI_Comm_free(&hinted);
    MPI_Comm_free(&copy);
}

/* The size of this process's part, or 0 if it is in none. */
static int split_by(int type, const char *resource)
{
    MPI_Comm part;
    MPI_Info info = info_of("mpi_hw_resource_type", resource);
    MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part);
    MPI_Info_free(&info);
    if (part == MPI_COMM_NULL)
        return 0;
    int size = size_of(part);
    MPI_Comm_free(&part);
    return size;
}

static void test_hardware(void)
{
    CHECK_EQUAL(split_by(MPI_COMM_TYPE_SHARED, "ignored"), shares_memory() ? world_size : 1);
    if (!shares_memory())
        return;
    CHECK_EQUAL(split_by(world_rank ? MPI_COMM_TYPE_HW_GUIDED : MPI_UNDEFINED, "mpi_shared_memory"),
                world_rank ? world_size - 1 : 0);
    CHECK_EQUAL(split_by(MPI_COMM_TYPE_HW_GUIDED, "unheard_of"), 0);

    int mine = sched_getcpu(), all[3], fellows = 0;
    cpu_set_t before, one;
    sched_getaffinity(0, sizeof before, &before);
    CPU_ZERO(&one);
    CPU_SET(mine, &one);
    CHECK(!sched_setaffinity(0, sizeof one, &one));
    MPI_Allgather(&mine, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < world_size; i++)
        fellows += all[i] == mine;
    CHECK_EQUAL(split_by(MPI_COMM_TYPE_RESOURCE_GUIDED, "hwloc://PU"), fellows);
    CHECK(split_by(MPI_COMM_TYPE_HW_GUIDED, "core") >= fellows);
    int unguided = split_by(MPI_COMM_TYPE_HW_UNGUIDED, "ignored");
    CHECK(fellows == world_size ? !unguided : unguided >= fellows && unguided < world_size);
    MPI_Info hardware;
    MPI_Get_hw_resource_info(&hardware);
    CHECK(info_had(hardware, "hwloc://PU", "true"));
    sched_setaffinity(0, sizeof before, &before);
}

static void test_bad_arguments(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    int size;
    return_errors(true);
    CHECK_FAILS(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_remote_size(MPI_COMM_WORLD, &size), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_split_type(MPI_COMM_WORLD, -99, 0, MPI_INFO_NULL, &comm), MPI_ERR_ARG);

    /* One process's mistake leaves nobody waiting. */
    CHECK_FAILS(MPI_Comm_split(MPI_COMM_WORLD, world_rank ? 0 : -5, 0, &comm),
                world_rank ? MPI_SUCCESS : MPI_ERR_ARG);
    if (world_rank) {
        CHECK_EQUAL(size_of(comm), world_size - 1);
        MPI_Comm_free(&comm);
    }
    CHECK_FAILS(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, world_size, 0, &comm),
                world_rank ? MPI_ERR_OTHER : MPI_ERR_RANK);

    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    if (world_size > 1)
        CHECK_FAILS(MPI_Comm_create(MPI_COMM_SELF, world, &comm), MPI_ERR_GROUP);
    CHECK_FAILS(MPI_Comm_create_group(MPI_COMM_WORLD, world, -1, &comm), MPI_ERR_TAG);
    MPI_Group_free(&world);
}

int main(void)
{
    world_begin(MPI_THREAD_SINGLE);
    test_many_alive();
    test_freed_with_request_pending();
    test_hints();
    test_hardware();
    test_bad_arguments();
    return MPI_Finalize();
}
