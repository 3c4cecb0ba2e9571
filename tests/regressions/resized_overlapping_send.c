/* Consecutive copies of a resized send type start one extent apart, also when that extent is
   smaller than the data, zero or negative, so that the copies overlap. */
/* ranks: 1 */
#include <mpi.h>
#include <stdio.h>

#include "support/report.h"

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    int src[128], got[32];
    for (int i = 0; i < 128; i++)
        src[i] = i;
    for (int len = 1; len <= 6; len++)
        for (int step = -7; step <= 7; step++)
            for (int wrap = 0; wrap < 2;
                 wrap++) { /* repeat by count, or inside a contiguous type */
                MPI_Datatype run, sized, four;
                MPI_Type_contiguous(len, MPI_INT, &run);
                MPI_Type_create_resized(run, 0, step * (MPI_Aint)sizeof(int), &sized);
                MPI_Type_contiguous(4, sized, &four);
                MPI_Type_commit(&sized);
                MPI_Type_commit(&four);
                for (int i = 0; i < 32; i++)
                    got[i] = -1;
                MPI_Sendrecv(src + 64, wrap ? 1 : 4, wrap ? four : sized, me, 0, got, 4 * len,
                             MPI_INT, me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                for (int i = 0; i < 4 * len; i++) {
                    int want = 64 + i / len * step + i % len;
                    CHECK(got[i] == want, "len %d step %d wrap %d item %d: %d, want %d", len, step,
                          wrap, i, got[i], want);
                }
                MPI_Type_free(&four);
                MPI_Type_free(&sized);
                MPI_Type_free(&run);
            }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
