/* Several threads posting hundreds of receives and sends at once on one communicator each get
   exactly their own tag's messages, in order. */
/* ranks: 2 */
/* threaded */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

#include "support/report.h"

enum { THREADS = 4, BATCH = 400, ROUNDS = 10 };
static int me;

static void *work(void *arg)
{
    int id = (int)(long)arg, in[BATCH], out[BATCH];
    MPI_Request r[2 * BATCH];
    for (int k = 0; k < ROUNDS; k++) {
        int base = (k * THREADS + id) * BATCH;
        for (int i = 0; i < BATCH; i++)
            MPI_Irecv(&in[i], 1, MPI_INT, 1 - me, id, MPI_COMM_WORLD, &r[i]);
        for (int i = 0; i < BATCH; i++) {
            out[i] = base + i;
            MPI_Isend(&out[i], 1, MPI_INT, 1 - me, id, MPI_COMM_WORLD, &r[BATCH + i]);
        }
        MPI_Waitall(2 * BATCH, r, MPI_STATUSES_IGNORE);
        for (int i = 0; i < BATCH; i++)
            CHECK(in[i] == base + i, "thread %d round %d item %d: %d", id, k, i, in[i]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int level;
    pthread_t th[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    CHECK(level == MPI_THREAD_MULTIPLE, "this case needs MPI_THREAD_MULTIPLE, got %d", level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    for (long t = 0; t < THREADS; t++)
        pthread_create(&th[t], NULL, work, (void *)t);
    for (int t = 0; t < THREADS; t++)
        pthread_join(th[t], NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
