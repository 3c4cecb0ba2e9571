/* In MPI_Alltoallw, some copies of an empty type match zero copies of MPI_INT: nothing hangs and no
   stray message is left to disturb the next exchange. */
/* ranks: 3 */
#include <mpi.h>
#include <stdio.h>

#include "support/report.h"

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Datatype empty, st[4], rt[4];
    int sc[4], rc[4], at[4], out[4], in[4];
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    for (int round = 0; round < 6; round++) {
        for (int p = 0; p < np; p++) {
            /* 0: one real int; 1: empty type on the send side; 2: empty type on the receive side */
            int s = (me + 2 * p + round) % 3, r = (p + 2 * me + round) % 3;
            sc[p] = s == 0 ? 1 : s == 1 ? 4 : 0;
            rc[p] = r == 0 ? 1 : r == 2 ? 4 : 0;
            st[p] = s == 1 ? empty : MPI_INT;
            rt[p] = r == 2 ? empty : MPI_INT;
            at[p] = p * sizeof(int);
            out[p] = 100 * round + 10 * me + p;
            in[p] = -1;
        }
        MPI_Request q;
        if (round < 3)
            MPI_Alltoallw(out, sc, at, st, in, rc, at, rt, MPI_COMM_WORLD);
        else {
            MPI_Ialltoallw(out, sc, at, st, in, rc, at, rt, MPI_COMM_WORLD, &q);
            MPI_Wait(&q, MPI_STATUS_IGNORE);
        }
        for (int p = 0; p < np; p++) {
            int want = rc[p] == 1 ? 100 * round + 10 * p + me : -1;
            CHECK(in[p] == want, "round %d rank %d from %d: %d, want %d", round, me, p, in[p],
                  want);
        }
    }
    MPI_Type_free(&empty);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
