/* MPI_Sendrecv_replace works when the count fits an int but the byte size does not; a short reply
   replaces only the start of the buffer. Touches about 4 GiB. */
/* ranks: 2 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "support/report.h"

enum { N = (1 << 28) + 1024, STEP = 1 << 23 };

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    double *v = calloc(N, sizeof *v), reply[2] = {-5, -6};
    MPI_Status st;
    int n;
    CHECK(v, "no memory");
#ifdef MADV_HUGEPAGE /* only a speed-up */
    madvise((void *)((size_t)v & ~(size_t)4095), N * sizeof *v, MADV_HUGEPAGE);
#endif
    if (me == 0) {
        for (int i = N - 1; i >= 0; i -= STEP)
            v[i] = i;
        MPI_Sendrecv_replace(v, N, MPI_DOUBLE, 1, 1, 1, 2, MPI_COMM_WORLD, &st);
        MPI_Get_count(&st, MPI_DOUBLE, &n);
        CHECK(n == 2 && v[0] == -5 && v[1] == -6, "reply: count %d values %g %g", n, v[0], v[1]);
    } else {
        MPI_Sendrecv(reply, 2, MPI_DOUBLE, 0, 2, v, N, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &st);
        MPI_Get_count(&st, MPI_DOUBLE, &n);
        CHECK(n == N && v[0] == 0, "count %d (want %d), first item %g", n, N, v[0]);
    }
    for (int i = N - 1; i >= 0; i -= STEP)
        CHECK(v[i] == i, "rank %d item %d: %g", me, i, v[i]);
    free(v);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
