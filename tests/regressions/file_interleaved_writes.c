/* Ranks writing disjoint, finely interleaved pieces through their views never damage each other's
   bytes, with independent writes, collective writes, or a mix of the two. */
/* ranks: 3 */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "support/report.h"

enum { PIECES = 3000, LEN = 5 };
static int mine[PIECES * LEN], all[4 * PIECES * LEN];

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
    snprintf(path, sizeof path, "interleaved.%d.tmp", id);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &f);
    MPI_Datatype comb;
    MPI_Type_vector(PIECES, LEN, np * LEN, MPI_INT, &comb);
    MPI_Type_commit(&comb);
    for (int round = 0; round < 6; round++) {
        /* this rank's first 'solo' items go out independently, the rest collectively */
        int total = PIECES * LEN, solo = round % 3 == 0   ? total
                                         : round % 3 == 1 ? 0
                                                          : me * total / 2 % (total + 1);
        for (int i = 0; i < total; i++)
            mine[i] = round * 1000000 + (i / LEN * np + me) * LEN + i % LEN;
        MPI_File_set_view(f, me * LEN * sizeof(int), MPI_INT, comb, "native", MPI_INFO_NULL);
        MPI_File_write(f, mine, solo, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_write_all(f, mine + solo, total - solo, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_sync(f);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_sync(f);
        MPI_File_set_view(f, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
        MPI_File_read_at(f, 0, all, np * total, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < np * total; i++)
            CHECK(all[i] == round * 1000000 + i, "round %d item %d: %d", round, i, all[i]);
        MPI_File_sync(f);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_sync(f);
    }
    MPI_Type_free(&comb);
    MPI_File_close(&f);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
