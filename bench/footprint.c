/* Prints the ranks' mean and largest memory, in KiB, after a barrier, an allreduce and a broadcast.
 * Pages of files are left out, and shared ones are divided among those who use them.
 */
#include <mpi.h>
#include <stdio.h>

static long kibibytes_in_use(void)
{
    FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
    if (!rollup) {
        perror("/proc/self/smaps_rollup");
        MPI_Abort(MPI_COMM_WORLD, 1);
        return 0;
    }
    long total = 0, part;
    for (char line[256]; fgets(line, sizeof line, rollup);)
        if (sscanf(line, "Pss_Anon: %ld", &part) == 1 || sscanf(line, "Pss_Shmem: %ld", &part) == 1)
            total += part;
    fclose(rollup);
    return total;
}

int main(int argc, char **argv)
{
    int rank, size, one = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Bcast(&one, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    long own = kibibytes_in_use(), sum, most;
    MPI_Reduce(&own, &sum, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Reduce(&own, &most, 1, MPI_LONG, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks: mean %ld KiB, most %ld KiB\n", size, sum / size, most);
    return MPI_Finalize();
}
