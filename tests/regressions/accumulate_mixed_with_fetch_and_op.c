/* Long MPI_Accumulate sums and single MPI_Fetch_and_op sums aimed at the same ints are atomic with
   respect to each other: no increment is lost, on allocated or created windows. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <mpi.h>
#include <stdio.h>

#include "support/report.h"

enum { N = 512, ROUNDS = 4000 };
static int ones[N], plain[N];

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    for (int i = 0; i < N; i++)
        ones[i] = 1;
    for (int created = 0; created < 2; created++) {
        int *mem = plain, old, last = -1;
        MPI_Win w;
        if (created)
            MPI_Win_create(mem, sizeof plain, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &w);
        else
            MPI_Win_allocate(sizeof plain, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &mem, &w);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, w);
        for (int i = 0; i < N; i++)
            mem[i] = 0;
        MPI_Win_unlock(me, w);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock_all(0, w);
        for (int k = 0; k < ROUNDS; k++) {
            if ((k + me) % 2)
                MPI_Accumulate(ones, N, MPI_INT, 0, 0, N, MPI_INT, MPI_SUM, w);
            MPI_Fetch_and_op(ones, &old, MPI_INT, 0, 7, MPI_SUM, w);
            MPI_Win_flush(0, w);
            CHECK(old > last, "counter went from %d to %d", last, old);
            last = old;
        }
        MPI_Win_unlock_all(w);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, w);
        for (int i = 0; me == 0 && i < N; i++) {
            int want = np * ROUNDS / 2 + (i == 7 ? np * ROUNDS : 0);
            CHECK(mem[i] == want, "created %d item %d: %d, want %d", created, i, mem[i], want);
        }
        MPI_Win_unlock(me, w);
        MPI_Win_free(&w);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
