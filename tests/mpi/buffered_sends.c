/* Buffered sends finish with no receive, within exactly the room that the standard asks for. */
/* ranks: 1 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include "communicators.h"

enum { LARGE = 100000, SLOT = LARGE * sizeof(int) + MPI_BSEND_OVERHEAD };

static int data[2 * LARGE], next, previous;
static char room[3 * SLOT];

static int *filled(int mark)
{
    for (int i = 0; i < 2 * LARGE; i++)
        data[i] = mark + i;
    return data;
}

static void expect(MPI_Comm comm, int tag, int count, int mark, int step)
{
    static int received[LARGE];
    MPI_Recv(received, count, MPI_INT, previous, tag, comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(received[i], mark + i * step);
}

static void detach(void *expected, int expected_size)
{
    void *address;
    int size;
    MPI_Buffer_detach(&address, &size);
    CHECK(address == expected && size == expected_size);
}

/* Three messages are always pending, and are received in no fixed order. */
static void test_full_buffer_is_reused(void)
{
    uint64_t seed = 4;
    int marks[3];
    MPI_Buffer_attach(room, sizeof room);
    for (int tag = 0; tag < 3; tag++)
        MPI_Bsend(filled(marks[tag] = tag), LARGE, MPI_INT, next, tag, MPI_COMM_WORLD);
    for (int round = 3; round < 30; round++) {
        int tag = (int)random_below(&seed, 3);
        expect(MPI_COMM_WORLD, tag, LARGE, marks[tag], 1);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Bsend(filled(marks[tag] = round), LARGE, MPI_INT, next, tag, MPI_COMM_WORLD);
    }
    for (int tag = 0; tag < 3; tag++)
        expect(MPI_COMM_WORLD, tag, LARGE, marks[tag], 1);
    detach(room, sizeof room);
}

static void test_request_forms(void)
{
    MPI_Datatype every_other;
    MPI_Request request;
    MPI_Type_vector(LARGE, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Ibsend(filled(0), 5, MPI_INT, next, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Bsend_init(data, 1, every_other, next, 0, MPI_COMM_WORLD, &request);
    MPI_Type_free(&every_other);
    for (int round = 1; round <= 5; round++) {
        filled(round);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    expect(MPI_COMM_WORLD, 0, 5, 0, 1);
    for (int round = 1; round <= 5; round++)
        expect(MPI_COMM_WORLD, 0, LARGE, round, 2);
    detach(MPI_BUFFER_AUTOMATIC, 0);
}

static void test_flush_waits_only_for_earlier_messages(void)
{
    MPI_Comm comm;
    MPI_Request flush;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_attach_buffer(comm, room, sizeof room);
    MPI_Bsend(filled(1), LARGE, MPI_INT, next, 1, comm);
    MPI_Comm_iflush_buffer(comm, &flush);
    MPI_Bsend(filled(2), LARGE, MPI_INT, next, 2, comm);
    expect(comm, 1, LARGE, 1, 1);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    expect(comm, 2, LARGE, 2, 1);
    MPI_Comm_flush_buffer(comm);
    MPI_Comm_free(&comm);
}

static void test_bad_arguments(void)
{
    return_errors(true);
    CHECK_FAILS(MPI_Bsend(data, 1, MPI_INT, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Bsend(data, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    MPI_Buffer_attach(room, SLOT);
    CHECK_FAILS(MPI_Buffer_attach(room, SLOT), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Bsend(data, LARGE + 1, MPI_INT, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Bsend(data, 1, MPI_INT, world_size, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    detach(room, SLOT);
}

int main(void)
{
    world_begin(MPI_THREAD_SINGLE);
    next = (world_rank + 1) % world_size;
    previous = (world_rank + world_size - 1) % world_size;
    test_full_buffer_is_reused();
    test_request_forms();
    test_flush_waits_only_for_earlier_messages();
    test_bad_arguments();
    return MPI_Finalize();
}
