/* Given MPI_GROUP_EMPTY, the from-group constructors (MPI 4) are local calls that return
   MPI_COMM_NULL, so only one rank makes them here. */
/* ranks: 2 */
#include <mpi.h>
#include <stdio.h>

#include "support/report.h"

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    if (me == 0) {
        MPI_Group self, none = MPI_GROUP_EMPTY;
        MPI_Comm c = MPI_COMM_WORLD;
        MPI_Comm_group(MPI_COMM_SELF, &self);
        MPI_Comm_create_from_group(none, "case.intra", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &c);
        CHECK(c == MPI_COMM_NULL, "Comm_create_from_group did not give MPI_COMM_NULL");
        for (int k = 0; k < 3; k++) {
            c = MPI_COMM_WORLD;
            MPI_Intercomm_create_from_groups(k == 1 ? self : none, 0, k == 2 ? self : none, 0,
                                             "case.inter", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &c);
            CHECK(c == MPI_COMM_NULL,
                  "Intercomm_create_from_groups variant %d did not give MPI_COMM_NULL", k);
        }
        MPI_Group_free(&self);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
