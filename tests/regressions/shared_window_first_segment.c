/* Querying a shared window with MPI_PROC_NULL gives the lowest rank's non-empty segment, also on a
   one-process communicator, and non-empty segments lie back to back. */
/* ranks: 4 */
#include <mpi.h>
#include <stdio.h>

#include "support/report.h"

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, me, MPI_INFO_NULL, &node);
    for (int alone = 1; alone >= 0; alone--) {
        MPI_Comm c = alone ? MPI_COMM_SELF : node;
        int r, n, unit, *mine, *first, *seg, seen = 0;
        MPI_Aint size;
        MPI_Win w;
        MPI_Comm_rank(c, &r);
        MPI_Comm_size(c, &n);
        int full = n == 1 || r % 2; /* in a larger group only odd ranks give memory */
        MPI_Win_allocate_shared(full ? 3 * sizeof(int) : 0, sizeof(int), MPI_INFO_NULL, c, &mine,
                                &w);
        MPI_Win_fence(0, w);
        for (int i = 0; full && i < 3; i++)
            mine[i] = 10 * r + i;
        MPI_Win_fence(0, w);
        MPI_Win_shared_query(w, MPI_PROC_NULL, &size, &unit, &first);
        CHECK(first && size == 3 * sizeof(int) && unit == sizeof(int),
              "%d ranks: base %p size %ld unit %d", n, (void *)first, (long)size, unit);
        for (int p = n > 1; p < n; p += 2, seen += 3) {
            MPI_Win_shared_query(w, p, &size, &unit, &seg);
            CHECK(seg == first + seen, "segment %d at %p, want %p", p, (void *)seg,
                  (void *)(first + seen));
            CHECK(seg[2] == 10 * p + 2, "segment %d holds %d", p, seg[2]);
        }
        MPI_Win_fence(MPI_MODE_NOSUCCEED, w);
        MPI_Win_free(&w);
    }
    MPI_Comm_free(&node);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
