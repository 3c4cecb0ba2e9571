/* Collectives beside other work: while their caller computes, from several threads, and after the
 * program has freed what they use.
 */
/* ranks: 2 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* threaded */
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "collective_forms.h"

enum { LENGTH = 100000, THREADS = 3 };

static int rank, size;
static int values[LENGTH];
static pthread_t main_thread;
static sigset_t go_ahead;

static void add_every_other(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    CHECK(pthread_equal(pthread_self(), main_thread));
    for (int index = 0; index < *count; index++)
        ((int *)right)[2 * index] += ((int *)left)[2 * index];
}

/* Rank 0 makes no call until rank 1, which needs its part, has finished and signalled. An earlier
 * reduction that has to wait for rank 0's own thread must not hold that up. */
static void test_unattended(MPI_Comm comm)
{
    int process = getpid(), signal, count = 1;
    MPI_Op op;
    MPI_Op_create(add_every_other, 1, &op);
    MPI_Bcast(&process, 1, MPI_INT, 0, comm);
    for (int index = 0; index < LENGTH; index++)
        values[index] = index;
    MPI_Request earlier, request;
    if (rank)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, &count, 1, MPI_INT, op, comm, &earlier);
    MPI_Iallreduce(MPI_IN_PLACE, values, LENGTH, MPI_INT, MPI_SUM, comm, &request);
    for (int other = 1; rank == 0 && other < size; other++)
        MPI_Send(NULL, 0, MPI_INT, other, 0, comm);
    if (rank == 0)
        CHECK(!sigwait(&go_ahead, &signal));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1)
        CHECK(!kill(process, SIGUSR1));
    MPI_Wait(&earlier, MPI_STATUS_IGNORE);
    MPI_Op_free(&op);
    CHECK_EQUAL(count, size);
    for (int index = 0; index < LENGTH; index++)
        CHECK_EQUAL(values[index], size * index);
}

static MPI_Datatype doomed_type;
static MPI_Op doomed_op = MPI_OP_NULL;

/* Frees at a known moment what another thread might free at any. */
static void free_and_add(void *left, void *right, int *count, MPI_Datatype *type)
{
    if (doomed_op != MPI_OP_NULL) {
        MPI_Op_free(&doomed_op);
        MPI_Type_free(&doomed_type);
    }
    add_every_other(left, right, count, type);
}

static void test_freed_while_blocking(MPI_Comm comm)
{
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &doomed_type);
    MPI_Type_commit(&doomed_type);
    MPI_Op_create(free_and_add, 1, &doomed_op);
    for (int index = 0; index < LENGTH; index++)
        values[index] = index;
    MPI_Allreduce(MPI_IN_PLACE, values, LENGTH / 2, doomed_type, doomed_op, comm);
    CHECK(doomed_op == MPI_OP_NULL);
    for (int index = 0; index < LENGTH; index++)
        CHECK_EQUAL(values[index], index % 2 ? index : size * index);
}

static void test_freed_objects(MPI_Comm parent)
{
    MPI_Datatype type;
    MPI_Op op;
    MPI_Comm comm;
    MPI_Request requests[2];
    int out[4], in[2][4] = {};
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

/* Against the standard, but mpi4py's emulation of MPI_Comm_iagree is used so. */
static void test_started_on_either_side(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int turn = 0; turn < 40; turn++) {
        MPI_Request request;
        int sum;
        if (rank != turn % size)
            MPI_Barrier(comm);
        MPI_Iallreduce(&turn, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
        if (rank == turn % size)
            MPI_Barrier(comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(sum, turn * size);
    }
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
    mallopt(M_PERTURB, 1); /* spoils freed memory */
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
        test_freed_while_blocking(MPI_COMM_WORLD);
        for (int barrier = 0; barrier < 40; barrier++) {
            form = barrier % 2 ? STARTED : BLOCKING;
            IN_FORM(Barrier, Ibarrier, , MPI_COMM_WORLD);
        }
    }
    test_started_on_either_side();
    test_threads();
    return MPI_Finalize();
}
