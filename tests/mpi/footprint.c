/* After all pairs have talked, enough to fill every lane, a rank's share of memory is still small,
 * and none of it has a name in /dev/shm.
 */
/* ranks: 32 */
#include <mpi.h>
#include <string.h>

#include "support/check.h"

enum { ROUNDS = 60, LONGEST = 16000, LIMIT_KIB = 2048 };

static long kibibytes_in_use(void)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    CHECK(maps);
    long total = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        CHECK(!strstr(line, "/dev/shm"));
        if (!strncmp(line, "Pss:", 4))
            total += strtol(line + 4, NULL, 10);
    }
    fclose(maps);
    return total;
}

int main(int argc, char **argv)
{
    static char out[LONGEST], in[LONGEST];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < ROUNDS; round++) {
        for (int shift = 1; shift < size; shift++) {
            int length = round % 4 ? 16 : LONGEST;
            MPI_Sendrecv(out, length, MPI_BYTE, (rank + shift) % size, 0, in, length, MPI_BYTE,
                         (rank + size - shift) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    long mine = kibibytes_in_use(), most;
    MPI_Allreduce(&mine, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("the largest rank takes %ld KiB\n", most);
#ifndef __SANITIZE_ADDRESS__
    CHECK(most <= LIMIT_KIB);
#endif
    MPI_Finalize();
    return 0;
}
