/* Work for instructions.sh to count, in the functions whose names begin with `counted`.
 *
 * Rank 0 is the one counted. It never spins inside MPI, since it first sees in shared memory that
 * its messages have come. Every other rank has been a busy peer of it.
 */
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>

#include "support/check.h"

enum { WINDOW = 50, ROUNDS = 20, POLLS = 1000, PACKETS_TO_BE_BUSY = 40 };

static long out[WINDOW], in[WINDOW];
static MPI_Request requests[2 * WINDOW];

static void start(int peer)
{
    for (int i = 0; i < WINDOW; i++)
        MPI_Irecv(&in[i], 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < WINDOW; i++)
        MPI_Isend(&out[i], 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[WINDOW + i]);
}

static void finish(void)
{
    MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
}

__attribute__((noinline)) static void counted_start(void)
{
    start(1);
}

__attribute__((noinline)) static void counted_finish(void)
{
    finish();
}

__attribute__((noinline)) static void counted_polls(MPI_Request *request)
{
    for (int i = 0, has_ended; i < POLLS; i++)
        MPI_Test(request, &has_ended, MPI_STATUS_IGNORE);
}

static void exchange(int rank, atomic_int *rounds_done)
{
    for (int round = 0; rank < 2 && round < 2 * ROUNDS; round++) {
        for (int i = 0; i < WINDOW; i++)
            out[i] = round * WINDOW + i;
        while (atomic_load(rounds_done) < 2 * round + rank)
            sched_yield();
        rank || round < ROUNDS ? start(!rank) : counted_start();
        atomic_fetch_add(rounds_done, 1);
        while (atomic_load(rounds_done) < 2 * round + 2)
            sched_yield();
        rank || round < ROUNDS ? finish() : counted_finish();
        for (int i = 0; i < WINDOW; i++)
            CHECK_EQUAL(in[i], out[i]);
    }
}

static void become_busy(int rank, int peer)
{
    for (int i = 0; (!rank || rank == peer) && i < PACKETS_TO_BE_BUSY; i++)
        MPI_Sendrecv(NULL, 0, MPI_INT, peer - rank, 0, NULL, 0, MPI_INT, peer - rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void)
{
    int rank, size, unit;
    atomic_int *rounds_done;
    MPI_Aint length;
    MPI_Win win;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int peer = 1; peer < size; peer++)
        become_busy(rank, peer);
    MPI_Win_allocate_shared(rank ? 0 : sizeof *rounds_done, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                            &rounds_done, &win);
    MPI_Win_shared_query(win, 0, &length, &unit, &rounds_done);
    exchange(rank, rounds_done);
    if (!rank) {
        MPI_Irecv(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
        counted_polls(&request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Bcast(&unit, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
