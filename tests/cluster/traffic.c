/* Two ranks send each other checked messages and count on a shared counter, until the file `stop`
 * exists. Rank 0 prints a line for each round; rank 1 leaves its process number in `process`.
 */
#include <mpi.h>
#include <unistd.h>

#include "support/messages.h"

enum { MESSAGES = 12, LONG = 1200000 };

static int rank;

static void exchange(uint64_t round)
{
    MPI_Request requests[2 * MESSAGES];
    unsigned char *out[MESSAGES], *in[MESSAGES];
    int lengths[MESSAGES];
    uint64_t seed = round, first = round * MESSAGES;
    for (int i = 0; i < MESSAGES; i++) {
        lengths[i] = i == MESSAGES / 2 ? LONG + (int)round : (int)message_length(&seed, 12);
        in[i] = message_room(lengths[i]);
        out[i] = message_make(first + i, lengths[i]);
        MPI_Irecv(in[i], lengths[i], MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(out[i], lengths[i], MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[MESSAGES + i]);
    }
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++) {
        message_verify(in[i], lengths[i], first + i, lengths[i]);
        free(out[i]);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FILE *process = rank ? fopen("process", "w") : NULL;
    CHECK(!process || (fprintf(process, "%d\n", getpid()) > 0 && !fclose(process)));
    long counter = 0, one = 1, before;
    MPI_Win window;
    MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int round = 0, stop = 0; !stop; round++) {
        MPI_Fetch_and_op(&one, &before, MPI_LONG, !rank, 0, MPI_SUM, window);
        exchange(round);
        MPI_Win_flush_all(window);
        CHECK_EQUAL(before, round);
        stop = !rank && printf("round %d\n", round) && !fflush(stdout) && !access("stop", F_OK);
        MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
