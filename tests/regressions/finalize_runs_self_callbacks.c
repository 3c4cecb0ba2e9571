/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, newest first; inside those callbacks
   MPI_Finalized is false and communication still works, even if the keys were freed. */
/* ranks: 2 */
#include <mpi.h>
#include <stdio.h>

#include "support/report.h"

static int next = 2;
static MPI_Comm library;

static int farewell(MPI_Comm c, int key, void *value, void *extra)
{
    int done = -1, id = (int)(long)value, sum, n;
    (void)c;
    (void)key;
    (void)extra;
    MPI_Finalized(&done);
    CHECK(!done && id == next, "callback %d (want %d) sees finalized = %d", id, next, done);
    MPI_Comm_size(library, &n);
    MPI_Allreduce(&id, &sum, 1, MPI_INT, MPI_SUM, library);
    CHECK(sum == n * id, "callback %d: sum %d", id, sum);
    if (next-- == 0)
        MPI_Comm_free(&library);
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    int key[3];
    MPI_Comm_dup(MPI_COMM_WORLD, &library);
    for (int k = 0; k < 3; k++)
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, farewell, &key[k], NULL);
    for (long k = 0; k < 3; k++)
        MPI_Comm_set_attr(MPI_COMM_SELF, key[(k + 1) % 3], (void *)k);
    for (int k = 0; k < 3; k++)
        MPI_Comm_free_keyval(&key[k]);
    MPI_Finalize();
    if (next != -1) { /* too late for MPI_Abort */
        fprintf(stderr, "%d callbacks never ran\n", next + 1);
        return 1;
    }
    if (me == 0)
        puts("ok");
    return 0;
}
