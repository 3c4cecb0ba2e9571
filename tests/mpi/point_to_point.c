/* Each mode of sending meets each way of receiving, at lengths beside every change of protocol. */
/* ranks: 1 2 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include <limits.h>
#include <mpi.h>

#include "support/messages.h"

#define WORLD MPI_COMM_WORLD

enum { SEND_WAYS = 4, RECEIVE_WAYS = 6 };

static int rank, size, next, previous;

static MPI_Request start_send(int way, const void *bytes, int length, int tag)
{
    MPI_Request request;
    if (way == 0)
        MPI_Isend(bytes, length, MPI_BYTE, next, tag, WORLD, &request);
    else if (way == 1)
        MPI_Issend_c(bytes, length, MPI_BYTE, next, tag, WORLD, &request);
    else
        (way == 2 ? MPI_Send_init : MPI_Ssend_init)(bytes, length, MPI_BYTE, next, tag, WORLD,
                                                    &request);
    if (way >= 2)
        MPI_Start(&request);
    return request;
}

static void receive(int way, void *room, int capacity, int tag, MPI_Status *status)
{
    MPI_Request request;
    MPI_Message message;
    int done = false;
    switch (way) {
    case 0:
        MPI_Recv(room, capacity, MPI_BYTE, previous, MPI_ANY_TAG, WORLD, status);
        break;
    case 1:
        MPI_Irecv(room, capacity, MPI_BYTE, MPI_ANY_SOURCE, tag, WORLD, &request);
        while (!done)
            MPI_Test(&request, &done, status);
        break;
    case 2:
        MPI_Recv_init(room, capacity, MPI_BYTE, previous, tag, WORLD, &request);
        MPI_Startall(1, &request);
        MPI_Wait(&request, status);
        MPI_Request_free(&request);
        break;
    case 3:
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, status);
        MPI_Mrecv(room, capacity, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        CHECK(message == MPI_MESSAGE_NULL);
        break;
    case 4:
        while (!done)
            MPI_Improbe(previous, tag, WORLD, &done, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(room, capacity, MPI_BYTE, &message, &request);
        MPI_Wait(&request, status);
        break;
    default:
        MPI_Probe(previous, tag, WORLD, status);
        MPI_Recv_c(room, capacity, MPI_BYTE, previous, tag, WORLD, MPI_STATUS_IGNORE);
    }
}

static void check_status(const MPI_Status *status, int source, int tag, int length)
{
    int count, cancelled;
    MPI_Get_count(status, MPI_BYTE, &count);
    MPI_Test_cancelled(status, &cancelled);
    CHECK_EQUAL(status->MPI_SOURCE, source);
    CHECK_EQUAL(status->MPI_TAG, tag);
    CHECK_EQUAL(count, length);
    CHECK(!cancelled);
}

static void test_every_pairing(void)
{
    uint64_t seed = 1;
    for (int round = 0; round < 10 * SEND_WAYS * RECEIVE_WAYS; round++) {
        int length = (int)message_length(&seed, 3), tag = INT_MAX - round;
        unsigned char *bytes = message_make(round + rank, length), *room = message_room(length + 3);
        MPI_Request send = start_send(round % SEND_WAYS, bytes, length, tag);
        MPI_Status status;
        receive(round / SEND_WAYS % RECEIVE_WAYS, room, length + 3, tag, &status);
        check_status(&status, previous, tag, length);
        message_verify(room, length + 3, round + previous, length);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        if (send != MPI_REQUEST_NULL)
            MPI_Request_free(&send);
        free(bytes);
    }
}

static void test_exchanges(void)
{
    uint64_t seed = 2;
    for (int round = 0; round < 60; round++) {
        int length = (int)message_length(&seed, 2);
        unsigned char *bytes = message_make(rank, length), *room = message_room(length);
        MPI_Status status;
        MPI_Request request = MPI_REQUEST_NULL;
        if (round % 4 >= 2)
            memcpy(room, bytes, length);
        if (round % 4 == 0)
            MPI_Sendrecv(bytes, length, MPI_BYTE, next, 1, room, length, MPI_BYTE, previous, 1,
                         WORLD, &status);
        else if (round % 4 == 1)
            MPI_Isendrecv(bytes, length, MPI_BYTE, next, 1, room, length, MPI_BYTE, previous, 1,
                          WORLD, &request);
        else if (round % 4 == 2)
            MPI_Sendrecv_replace(room, length, MPI_BYTE, next, 1, previous, 1, WORLD, &status);
        else
            MPI_Isendrecv_replace(room, length, MPI_BYTE, next, 1, previous, 1, WORLD, &request);
        if (round % 2)
            MPI_Wait(&request, &status);
        check_status(&status, previous, 1, length);
        message_verify(room, length, previous, length);
        free(bytes);
    }
}

static void test_blocking_modes(void)
{
    int (*const modes[])(const void *, int, MPI_Datatype, int, int,
                         MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Rsend};
    for (int mode = 0; mode < 3; mode++) {
        int value = -1;
        MPI_Request request;
        MPI_Irecv(&value, 1, MPI_INT, previous, mode, WORLD, &request);
        MPI_Barrier(WORLD);
        modes[mode](&rank, 1, MPI_INT, next, mode, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, previous);
    }
}

static void test_synchronous_waits_and_cancels(void)
{
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int value = 0, flag;
    MPI_Issend(&rank, 1, MPI_INT, next, 5, WORLD, &requests[0]);
    MPI_Irecv(&value, 1, MPI_INT, previous, 6, WORLD, &requests[1]);
    MPI_Probe(previous, 5, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Testany(2, requests, &value, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag && value == MPI_UNDEFINED);
    MPI_Isendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, previous, 7, WORLD,
                  &requests[2]);
    for (int i = 0; i < 3; i++)
        MPI_Cancel(&requests[i]);
    MPI_Waitall(3, requests, statuses);
    for (int i = 0; i < 3; i++) {
        MPI_Test_cancelled(&statuses[i], &flag);
        CHECK(flag);
    }
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(WORLD);
}

static void test_completing_many(void)
{
    int values[3], indices[3], count, flag;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    for (int i = 0; i < 3; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
    MPI_Testall(3, requests, &flag, statuses);
    CHECK(!flag && requests[2] != MPI_REQUEST_NULL);
    MPI_Request_get_status_some(3, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2 && requests[2] != MPI_REQUEST_NULL);
    MPI_Waitany(3, requests, &count, statuses);
    CHECK(count == 2 && requests[2] == MPI_REQUEST_NULL);
    check_status(statuses, 0, 2, sizeof(int));

    MPI_Ssend(&rank, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Request_get_status_all(3, requests, &flag, MPI_STATUSES_IGNORE);
    CHECK(flag);
    MPI_Waitsome(3, requests, &count, indices, statuses);
    CHECK(count == 2 && indices[0] == 0 && statuses[1].MPI_TAG == 1);
    MPI_Testsome(3, requests, &count, indices, statuses);
    CHECK_EQUAL(count, MPI_UNDEFINED);
    MPI_Request_get_status_any(3, requests, &count, &flag, statuses);
    CHECK(flag && count == MPI_UNDEFINED);
    check_status(statuses, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
}

static int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

static void test_errors(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_EQUAL(class_of(MPI_Send(&rank, 1, MPI_INT, size, 0, comm)), MPI_ERR_RANK);
    CHECK_EQUAL(class_of(MPI_Send(&rank, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm)), MPI_ERR_RANK);
    CHECK_EQUAL(class_of(MPI_Send(&rank, 1, MPI_INT, 0, MPI_ANY_TAG, comm)), MPI_ERR_TAG);
    CHECK_EQUAL(class_of(MPI_Send(&rank, -1, MPI_INT, 0, 0, comm)), MPI_ERR_COUNT);
    CHECK_EQUAL(class_of(MPI_Send(NULL, 1, MPI_INT, 0, 0, comm)), MPI_ERR_BUFFER);
    CHECK_EQUAL(class_of(MPI_Send(&rank, 1, MPI_DATATYPE_NULL, 0, 0, comm)), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, next, 0, NULL, 0, MPI_DATATYPE_NULL,
                             previous, 0, comm, MPI_STATUS_IGNORE),
                MPI_SUCCESS);

    for (int length = 10; length <= 1000000; length *= 10) {
        unsigned char *bytes = message_make(rank, length), *room = message_room(length / 3);
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Isend(bytes, length, MPI_BYTE, next, 0, comm, &requests[0]);
        MPI_Irecv(room, length / 3, MPI_BYTE, previous, 0, comm, &requests[1]);
        CHECK_EQUAL(class_of(MPI_Waitall(2, requests, statuses)), MPI_ERR_IN_STATUS);
        CHECK_EQUAL(statuses[0].MPI_ERROR, MPI_SUCCESS);
        CHECK_EQUAL(class_of(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
        message_verify(room, length / 3, previous, length);
        free(bytes);
    }
    MPI_Comm_free(&comm);
}

/* The last thing that a rank does is to free a long send, which must still arrive. */
static void test_freed_send(void)
{
    static char bytes[1 << 20], room[sizeof bytes];
    MPI_Request request;
    bytes[sizeof bytes - 1] = 1;
    if (rank == 0) {
        MPI_Isend(bytes, sizeof bytes, MPI_BYTE, size - 1, 9, WORLD, &request);
        MPI_Request_free(&request);
    }
    if (rank == size - 1) {
        MPI_Recv(room, sizeof room, MPI_BYTE, 0, 9, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(room[sizeof room - 1], 1);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    test_every_pairing();
    test_exchanges();
    test_blocking_modes();
    test_synchronous_waits_and_cancels();
    test_completing_many();
    test_errors();
    test_freed_send();
    MPI_Finalize();
    return 0;
}
