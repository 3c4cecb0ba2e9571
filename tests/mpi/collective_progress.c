/* Collectives beside other work: while their caller computes, from several threads, and after the
 * program has freed what they use.
 */
/* ranks: 2 3 */
/* threaded */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { LENGTH = 100000, THREADS = 3 };

static int rank, size;
static int values[LENGTH];
static pthread_t main_thread;
static sigset_t go_ahead;

/* Rank 0 makes no call until rank 1, which needs its part, has finished and signalled. */
static void test_unattended(MPI_Comm comm)
{
    int process = getpid(), signal;
    MPI_Bcast(&process, 1, MPI_INT, 0, comm);
    for (int index = 0; index < LENGTH; index++)
        values[index] = index;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, LENGTH, MPI_INT, MPI_SUM, comm, &request);
    if (rank == 0)
        CHECK(!sigwait(&go_ahead, &signal));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1)
        CHECK(!kill(process, SIGUSR1));
    for (int index = 0; index < LENGTH; index++)
        CHECK_EQUAL(values[index], size * index);
}

static void add_every_other(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    CHECK(pthread_equal(pthread_self(), main_thread));
    for (int index = 0; index < *count; index++)
        ((int *)right)[2 * index] += ((int *)left)[2 * index];
}

static void test_freed_objects(MPI_Comm parent)
{
    MPI_Datatype type;
    MPI_Op op;
    MPI_Comm comm;
    MPI_Request requests[2];
    int out[4], in[2][4] = {0};
    MPI_Comm_dup(parent, &comm);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_every_other, 1, &op);
    out[0] = out[2] = 1;
    MPI_Allreduce_init(out, in[0], 2, type, op, comm, MPI_INFO_NULL, &requests[0]);
    MPI_Iallreduce(out, in[1], 2, type, op, parent, &requests[1]);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Comm_free(&comm);
    usleep(10000);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    CHECK_EQUAL(in[1][2], size);
    for (int turn = 0; turn < 3; turn++) {
        out[2] = turn;
        MPI_Start(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        CHECK_EQUAL(in[0][2], turn * size);
    }
    MPI_Request_free(&requests[0]);
}

/* Against the standard, but mpi4py's emulation of MPI_Comm_iagree is used so on new communicators.
 */
static void test_started_on_either_side(void)
{
    MPI_Comm comm;
    MPI_Request request;
    int one = 1, sum;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (rank)
        MPI_Barrier(comm);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
    if (!rank)
        MPI_Barrier(comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, size);
    MPI_Comm_free(&comm);
}

static void *reduce_often(void *comm)
{
    for (int turn = 0; turn < 100; turn++) {
        int sum, root_turn = rank == turn % size ? turn : -1;
        MPI_Request request;
        MPI_Ibcast(&root_turn, 1, MPI_INT, turn % size, *(MPI_Comm *)comm, &request);
        MPI_Allreduce(&turn, &sum, 1, MPI_INT, MPI_SUM, *(MPI_Comm *)comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(sum, turn * size);
        CHECK_EQUAL(root_turn, turn);
    }
    return NULL;
}

static void test_threads(void)
{
    pthread_t threads[THREADS];
    MPI_Comm comms[THREADS];
    for (int index = 0; index < THREADS; index++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[index]);
        CHECK(!pthread_create(&threads[index], NULL, reduce_often, &comms[index]));
    }
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
        MPI_Comm_free(&comms[index]);
    }
}

int main(int argc, char **argv)
{
    main_thread = pthread_self();
    sigemptyset(&go_ahead);
    sigaddset(&go_ahead, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &go_ahead, NULL);
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* By message, and then in shared memory. */
    for (int turn = 0; turn < 2; turn++) {
        test_unattended(MPI_COMM_WORLD);
        test_freed_objects(MPI_COMM_WORLD);
        for (int barrier = 0; barrier < 20; barrier++)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    test_started_on_either_side();
    test_threads();
    return MPI_Finalize();
}
