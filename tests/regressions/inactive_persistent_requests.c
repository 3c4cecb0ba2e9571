/* A persistent request that was never started, or has already completed, is inactive: waits return
   at once with an empty status or MPI_UNDEFINED, and the request can still be started. */
/* ranks: 2 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "support/report.h"

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    int out = 0, in = -1, idx[2], n, flag;
    MPI_Request r[2];
    MPI_Status st[2];
    MPI_Recv_init(&in, 1, MPI_INT, 1 - me, 3, MPI_COMM_WORLD, &r[0]);
    MPI_Ssend_init(&out, 1, MPI_INT, 1 - me, 3, MPI_COMM_WORLD, &r[1]);
    for (int round = 0; round < 3; round++) {
        memset(st, 0x22, sizeof st);
        MPI_Wait(&r[0], &st[0]);
        MPI_Get_count(&st[0], MPI_INT, &n);
        MPI_Test_cancelled(&st[0], &flag);
        CHECK(st[0].MPI_SOURCE == MPI_ANY_SOURCE && st[0].MPI_TAG == MPI_ANY_TAG && !n && !flag,
              "round %d: status not empty: source %d tag %d count %d cancelled %d", round,
              st[0].MPI_SOURCE, st[0].MPI_TAG, n, flag);
        MPI_Waitany(2, r, &n, st);
        CHECK(n == MPI_UNDEFINED, "round %d: Waitany index %d", round, n);
        MPI_Waitsome(2, r, &n, idx, st);
        CHECK(n == MPI_UNDEFINED, "round %d: Waitsome count %d", round, n);
        MPI_Testall(2, r, &flag, st);
        CHECK(flag && r[0] != MPI_REQUEST_NULL && r[1] != MPI_REQUEST_NULL,
              "Testall flag %d or handle lost", flag);
        out = 10 * round + me;
        MPI_Startall(2, r);
        MPI_Waitall(2, r, st);
        CHECK(in == 10 * round + 1 - me, "round %d: received %d", round, in);
    }
    MPI_Request_free(&r[0]);
    MPI_Request_free(&r[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
