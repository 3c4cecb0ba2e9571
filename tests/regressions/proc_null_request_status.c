/* Nonblocking, persistent and matched receives from MPI_PROC_NULL complete, leave the buffer alone
   and report source MPI_PROC_NULL, tag MPI_ANY_TAG and count 0. */
/* ranks: 1 */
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
    for (int how = 0; how < 5; how++) {
        int v = 77, n = -1, flag = 0, idx;
        MPI_Request r;
        MPI_Message m;
        MPI_Status st;
        memset(&st, 0x11, sizeof st);
        if (how < 3)
            MPI_Irecv(&v, 1, MPI_INT, MPI_PROC_NULL, 5, MPI_COMM_WORLD, &r);
        if (how == 0)
            MPI_Waitall(1, &r, &st);
        if (how == 1)
            MPI_Waitany(1, &r, &idx, &st);
        if (how == 2)
            while (!flag)
                MPI_Test(&r, &flag, &st);
        if (how == 3) {
            MPI_Recv_init(&v, 1, MPI_INT, MPI_PROC_NULL, 5, MPI_COMM_WORLD, &r);
            for (int k = 0; k < 2; k++) {
                MPI_Start(&r);
                MPI_Wait(&r, &st);
            }
            MPI_Request_free(&r);
        }
        if (how == 4) {
            MPI_Mprobe(MPI_PROC_NULL, 5, MPI_COMM_WORLD, &m, MPI_STATUS_IGNORE);
            CHECK(m == MPI_MESSAGE_NO_PROC, "Mprobe did not give MPI_MESSAGE_NO_PROC");
            MPI_Imrecv(&v, 1, MPI_INT, &m, &r);
            MPI_Wait(&r, &st);
        }
        MPI_Get_count(&st, MPI_INT, &n);
        CHECK(st.MPI_SOURCE == MPI_PROC_NULL && st.MPI_TAG == MPI_ANY_TAG && n == 0 && v == 77,
              "variant %d: source %d (want %d) tag %d (want %d) count %d value %d", how,
              st.MPI_SOURCE, MPI_PROC_NULL, st.MPI_TAG, MPI_ANY_TAG, n, v);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
