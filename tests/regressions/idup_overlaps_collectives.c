/* Several MPI_Comm_idup calls may be pending beside other collectives on the same parent, even when
   ranks hold different numbers of communicators; each copy is a separate context. */
/* ranks: 2 */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "support/report.h"

enum { K = 4 };

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Comm own[3], copy[K], blocking;
    for (int k = 0; me == 0 && k < 3; k++)
        MPI_Comm_dup(MPI_COMM_SELF, &own[k]);
    for (int round = 0; round < 10; round++) {
        MPI_Request r[2 * K];
        int word[K], got, flag;
        for (int k = 0; k < K; k++) {
            word[k] = me == k % np ? round * K + k : -1;
            MPI_Comm_idup(MPI_COMM_WORLD, &copy[k], &r[2 * k]);
            for (int i = 0; me == round % np && i < 5; i++) {
                MPI_Test(&r[2 * k], &flag, MPI_STATUS_IGNORE);
                usleep(200);
            }
            MPI_Ibcast(&word[k], 1, MPI_INT, k % np, MPI_COMM_WORLD, &r[2 * k + 1]);
        }
        MPI_Comm_dup(MPI_COMM_WORLD, &blocking);
        MPI_Waitall(2 * K, r, MPI_STATUSES_IGNORE);
        for (int k = 0; k < K; k++)
            MPI_Isend(&word[k], 1, MPI_INT, 1 - me, 0, copy[k], &r[k]);
        for (int k = K - 1; k >= 0; k--) {
            MPI_Recv(&got, 1, MPI_INT, 1 - me, 0, copy[k], MPI_STATUS_IGNORE);
            CHECK(got == round * K + k, "round %d copy %d carried %d", round, k, got);
        }
        MPI_Waitall(K, r, MPI_STATUSES_IGNORE);
        for (int k = 0; k < K; k++)
            MPI_Comm_free(&copy[k]);
        MPI_Comm_free(&blocking);
    }
    for (int k = 0; me == 0 && k < 3; k++)
        MPI_Comm_free(&own[k]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
