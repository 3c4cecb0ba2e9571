/* A long stream of messages of mixed sizes from one sender is received in sending order, also when
   the receiver starts late and the stream is longer than a 16-bit sequence number. */
/* ranks: 2 */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "support/report.h"

enum { MSGS = 140000, WINDOW = 50, MAX = 20000 };
static int buf[WINDOW][MAX];
static int length(int k)
{
    return k % 499 == 0 ? MAX : k % 37 == 0 ? 700 : 1 + k % 5;
}

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    if (me == 0) {
        MPI_Request r[WINDOW];
        for (int k = 0; k < MSGS; k++) {
            int slot = k % WINDOW, n = length(k);
            buf[slot][0] = buf[slot][n - 1] = k;
            MPI_Isend(buf[slot], n, MPI_INT, 1, k % 3, MPI_COMM_WORLD, &r[slot]);
            if (slot == WINDOW - 1)
                MPI_Waitall(WINDOW, r, MPI_STATUSES_IGNORE);
        }
    } else if (me == 1) {
        for (int k = 0; k < MSGS; k++) {
            MPI_Status st;
            int n;
            if (k % 50000 == 1)
                usleep(50000);
            MPI_Recv(buf[0], MAX, MPI_INT, k & 1 ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                     &st);
            MPI_Get_count(&st, MPI_INT, &n);
            CHECK(n == length(k) && buf[0][0] == k && buf[0][n - 1] == k && st.MPI_TAG == k % 3,
                  "receive %d got message %d, count %d, tag %d", k, buf[0][0], n, st.MPI_TAG);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
