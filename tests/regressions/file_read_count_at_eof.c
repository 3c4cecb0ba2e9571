/* A read that runs past the end of the file reports in its status only the items that existed,
   for collective reads as well as independent ones. */
/* ranks: 2 */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "support/report.h"

enum { HAVE = 50, ASK = 32 };

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    char path[64];
    int id = getpid();
    MPI_File f;
    MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(path, sizeof path, "read_eof.%d.tmp", id);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &f);
    int data[HAVE], got[ASK], n;
    for (int i = 0; i < HAVE; i++)
        data[i] = 500 + i;
    if (me == 0)
        MPI_File_write_at(f, 0, data, HAVE, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(f);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(f);
    for (int together = 0; together < 2; together++) {
        int first = me * ASK, want = HAVE - first < ASK ? HAVE - first : ASK;
        MPI_Status st;
        for (int i = 0; i < ASK; i++)
            got[i] = -1;
        if (together)
            MPI_File_read_at_all(f, first * sizeof(int), got, ASK, MPI_INT, &st);
        else
            MPI_File_read_at(f, first * sizeof(int), got, ASK, MPI_INT, &st);
        MPI_Get_count(&st, MPI_INT, &n);
        CHECK(n == want, "%s read, rank %d: count %d, want %d",
              together ? "collective" : "independent", me, n, want);
        for (int i = 0; i < n; i++)
            CHECK(got[i] == 500 + first + i, "rank %d item %d: %d", me, i, got[i]);
    }
    MPI_File_close(&f);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
