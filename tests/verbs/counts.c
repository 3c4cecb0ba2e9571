/* Usage: verbs.counts ROUNDS WINDOW
 *
 * Work for counts.sh, on the model: two ranks take turns to send a window of 8-byte messages. Each
 * waits for its turn outside MPI, so that no poll is in vain. Rank 0 prints the datagrams,
 * doorbells, send completions and refills of the receive queue for each message.
 */
#include <mpi.h>

#include "verbs/model.h"

enum { WINDOW_MAX = 64, WARMING = 20 };

static long values[WINDOW_MAX];
static MPI_Request requests[WINDOW_MAX];
static int window, rank;

static void move(bool sends)
{
    if (window == 1 && sends) {
        MPI_Send(values, 1, MPI_LONG, !rank, 0, MPI_COMM_WORLD);
    } else if (window == 1) {
        MPI_Recv(values, 1, MPI_LONG, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        for (int index = 0; index < window; index++)
            if (sends)
                MPI_Isend(&values[index], 1, MPI_LONG, !rank, 0, MPI_COMM_WORLD, &requests[index]);
            else
                MPI_Irecv(&values[index], 1, MPI_LONG, !rank, 0, MPI_COMM_WORLD, &requests[index]);
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    }
}

[[gnu::noinline]] static void counted_send(void)
{
    move(true);
}

[[gnu::noinline]] static void counted_receive(void)
{
    move(false);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int rounds = atoi(argv[1]), file;
    window = atoi(argv[2]);
    CHECK(window <= WINDOW_MAX);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Model *model = model_map(sizeof *model, &file), before = {};
    MPI_Barrier(MPI_COMM_WORLD);
    for (int turn = rank; turn < 2 * (WARMING + rounds); turn += 2) {
        bool is_counted = turn >= 2 * WARMING;
        while (atomic_load(&model->turn) < turn)
            usleep(1);
        if (turn == 2 * WARMING)
            before = *model;
        if (turn)
            is_counted ? counted_receive() : move(false);
        CHECK_EQUAL(values[window - 1]++, turn);
        is_counted ? counted_send() : move(true);
        atomic_fetch_add(&model->turn, 1);
    }
    if (!rank) {
        move(false);
        double messages = 2.0 * rounds * window;
        printf("%.3f datagrams, %.3f doorbells, %.3f completions, %.3f refills\n",
               (double)(model->datagrams - before.datagrams) / messages,
               (double)(model->doorbells - before.doorbells) / messages,
               (double)(model->signalled - before.signalled) / messages,
               (double)(model->refills - before.refills) / messages);
    }
    return MPI_Finalize();
}
