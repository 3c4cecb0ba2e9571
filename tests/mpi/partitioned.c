/* Partitioned transfers, cut and laid out differently on the two sides. */
/* ranks: 1 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include "communicators.h"

enum { TOTAL = 3 * 5 * 4096 };

static int sent[2 * TOTAL], received[2 * TOTAL], next, previous;
static uint64_t seed = 5;

/* Elements of `ints` integers, which fill the array or every other place in it. */
static MPI_Datatype element(int ints, int step)
{
    MPI_Datatype vector, resized;
    MPI_Type_vector(ints, 1, step, MPI_INT, &vector);
    MPI_Type_create_resized(vector, 0, (MPI_Aint)sizeof(int) * ints * step, &resized);
    MPI_Type_commit(&resized);
    MPI_Type_free(&vector);
    return resized;
}

static void await_partition(MPI_Request request, int partition)
{
    for (int arrived = 0; !arrived;)
        MPI_Parrived(request, partition, &arrived);
}

static void run_transfer(int send_parts, int send_step, int receive_parts, int receive_step)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Datatype types[2] = {element(1, send_step), element(3, receive_step)};
    MPI_Psend_init(sent, send_parts, TOTAL / send_parts, types[0], next, 1, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(received, receive_parts, TOTAL / 3 / receive_parts, types[1], previous, 1,
                   MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        int start = (int)random_below(&seed, send_parts), each = TOTAL / send_parts, count;
        for (int i = 0; i < send_parts; i++) {
            int partition = (start + i) % send_parts;
            for (long j = (long)partition * each; j < (long)(partition + 1) * each; j++)
                sent[j * send_step] = (int)j + round + world_rank;
            MPI_Pready(partition, requests[0]);
        }
        for (long j = 0; j < TOTAL; j++) {
            if (j % (TOTAL / receive_parts) == 0)
                await_partition(requests[1], (int)j / (TOTAL / receive_parts));
            CHECK_EQUAL(received[j * receive_step], j + round + previous);
        }
        MPI_Waitall(2, requests, statuses);
        MPI_Get_count(&statuses[1], MPI_INT, &count);
        CHECK(count == TOTAL && statuses[1].MPI_SOURCE == previous && statuses[1].MPI_TAG == 1);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* The receiver's one element covers the same memory many times over, so a copy of its stream would
 * not fit. Nothing is started, as such a receive is only legal to describe. */
static void test_receiver_keeps_no_copy(void)
{
    MPI_Request requests[2];
    MPI_Datatype run, repeated;
    MPI_Type_contiguous(1 << 30, MPI_INT, &run);
    MPI_Type_create_hvector(1 << 20, 1, 0, run, &repeated);
    MPI_Type_commit(&repeated);
    MPI_Type_commit(&run);
    MPI_Psend_init(sent, 1 << 10, 1 << 10, run, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(received, 1, 1, repeated, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
    MPI_Sendrecv(&(int){7}, 1, MPI_INT, 0, 0, received, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(received[0], 7); /* and so the offer, which was sent before, has been taken too */
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Type_free(&run);
    MPI_Type_free(&repeated);
}

static void init_pair(int partitions, int send_count, int receive_count, MPI_Request requests[2])
{
    MPI_Psend_init(sent, partitions, send_count, MPI_INT, next, 2, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &requests[0]);
    MPI_Precv_init(received, partitions, receive_count, MPI_INT, previous, 2, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &requests[1]);
}

static void free_pair(MPI_Request requests[2])
{
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void test_partition_arrives_alone(void)
{
    MPI_Request unused[2], requests[2];
    int arrived;
    init_pair(1, 1, 1, unused);
    free_pair(unused);
    init_pair(2, 10, 10, requests);
    MPI_Startall(2, requests);
    sent[10] = 77;
    MPI_Pready_list(1, (int[]){1}, requests[0]);
    await_partition(requests[1], 1);
    MPI_Parrived(requests[1], 0, &arrived);
    CHECK(!arrived && received[10] == 77);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pready_range(0, 0, requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    free_pair(requests);
}

static void test_nothing_to_move(void)
{
    MPI_Request requests[3];
    MPI_Status statuses[3];
    init_pair(0, 1, 1, requests);
    MPI_Precv_init(received, 2, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &requests[2]);
    MPI_Startall(3, requests);
    MPI_Waitall(3, requests, statuses);
    CHECK(statuses[1].MPI_SOURCE == previous && statuses[2].MPI_SOURCE == MPI_PROC_NULL);
    free_pair(requests);
    MPI_Request_free(&requests[2]);
}

static void test_bad_arguments(void)
{
    MPI_Request requests[2];
    return_errors(true);
    CHECK_FAILS(MPI_Precv_init(received, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                               MPI_INFO_NULL, requests),
                MPI_ERR_RANK);
    init_pair(2, 10, 4, requests);
    received[8] = -1;
    CHECK_FAILS(MPI_Pready(0, requests[0]), MPI_ERR_REQUEST);
    MPI_Startall(2, requests);
    CHECK_FAILS(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Pready(2, requests[0]), MPI_ERR_ARG);
    MPI_Pready_range(0, 1, requests[0]);
    CHECK_FAILS(MPI_Pready(1, requests[0]), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(received[8], -1);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    free_pair(requests);
}

int main(void)
{
    world_begin(MPI_THREAD_SINGLE);
    next = (world_rank + 1) % world_size;
    previous = (world_rank + world_size - 1) % world_size;
    const int send_parts[] = {1, 2, 3, 15, 5 * 1024, TOTAL},
              receive_parts[] = {1, 5, 64, TOTAL / 3};
    for (int i = 0; i < 6 * 4; i++)
        run_transfer(send_parts[i / 4], 1 + (int)random_below(&seed, 2), receive_parts[i % 4],
                     1 + (int)random_below(&seed, 2));
    test_partition_arrives_alone();
    test_nothing_to_move();
    test_receiver_keeps_no_copy();
    test_bad_arguments();
    return MPI_Finalize();
}
