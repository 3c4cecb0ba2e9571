/* A non-commutative user operation is applied in rank order by every kind of reduction, in place,
   nonblocking and with any root. The operation here joins strings of decimal digits. */
/* ranks: 3 */
#include <mpi.h>
#include <stdio.h>

#include "support/report.h"

enum { N = 6000 };
typedef struct {
    int value, scale;
} digits;
static digits v[4 * N];
static int digit(int rank, int i)
{
    return 1 + (2 * rank + i) % 9;
}
static void join(void *l, void *r, int *n, MPI_Datatype *t)
{
    digits *a = l, *b = r;
    (void)t;
    for (int i = 0; i < *n; i++)
        b[i] = (digits){a[i].value * b[i].scale + b[i].value, a[i].scale * b[i].scale};
}

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Datatype t;
    MPI_Op op;
    MPI_Comm w = MPI_COMM_WORLD;
    MPI_Type_contiguous(2, MPI_INT, &t);
    MPI_Type_commit(&t);
    MPI_Op_create(join, 0, &op);
    for (int n = 2; n <= N; n *= N / 2)
        for (int how = 0; how < 6 + np; how++) {
            int root = how - 6,
                upto = how == 4   ? me + 1
                       : how == 5 ? me
                                  : np,
                first = how == 2 || how == 3 ? me * n : 0;
            MPI_Request r = MPI_REQUEST_NULL;
            for (int i = 0; i < np * n; i++)
                v[i] = (digits){digit(me, i), 10};
            if (how == 0)
                MPI_Allreduce(MPI_IN_PLACE, v, n, t, op, w);
            if (how == 1)
                MPI_Iallreduce(MPI_IN_PLACE, v, n, t, op, w, &r);
            if (how == 2)
                MPI_Reduce_scatter_block(MPI_IN_PLACE, v, n, t, op, w);
            if (how == 3)
                MPI_Ireduce_scatter_block(MPI_IN_PLACE, v, n, t, op, w, &r);
            if (how == 4)
                MPI_Iscan(MPI_IN_PLACE, v, n, t, op, w, &r);
            if (how == 5)
                MPI_Iexscan(MPI_IN_PLACE, v, n, t, op, w, &r);
            if (root >= 0)
                MPI_Ireduce(me == root ? MPI_IN_PLACE : v, me == root ? v : NULL, n, t, op, root, w,
                            &r);
            MPI_Wait(&r, MPI_STATUS_IGNORE);
            for (int i = 0; upto && (root < 0 || root == me) && i < n; i++) {
                int want = 0;
                for (int p = 0; p < upto; p++)
                    want = 10 * want + digit(p, first + i);
                CHECK(v[i].value == want, "variant %d count %d rank %d item %d: %d, want %d", how,
                      n, me, i, v[i].value, want);
            }
        }
    MPI_Op_free(&op);
    MPI_Type_free(&t);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
