/* Threads that block, test and probe side by side all get their turn and their own messages. */
/* ranks: 1 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* threaded */
#include <mpi.h>
#include <pthread.h>

#include "support/messages.h"

enum { THREADS = 4, ROUNDS = 150 };

static int rank, size;

static void *exchange(void *argument)
{
    int tag = *(int *)argument, peer = (rank + 1) % size;
    uint64_t seed = (uint64_t)tag;
    for (int round = 0; round < ROUNDS; round++) {
        int length = (int)message_length(&seed, 8), done = false;
        unsigned char *bytes = message_make(round + tag, length), *room = message_room(length);
        MPI_Request send;
        MPI_Message message;
        MPI_Isend(bytes, length, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &send);
        if (tag % 2) {
            MPI_Recv(room, length, MPI_BYTE, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            while (!done)
                MPI_Improbe(peer, tag, MPI_COMM_WORLD, &done, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(room, length, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        message_verify(room, length, round + tag, length);
        free(bytes);
    }
    return NULL;
}

/* Sleeps through all the others' traffic, until the main thread cancels its receive. */
static void *await_cancellation(void *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    return NULL;
}

int main(int argc, char **argv)
{
    int provided, tags[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    pthread_t threads[THREADS], sleeper;
    MPI_Request never;
    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, THREADS, MPI_COMM_WORLD, &never);
    MPI_Request same = never;
    pthread_create(&sleeper, NULL, await_cancellation, &never);
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        pthread_create(&threads[i], NULL, exchange, &tags[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Cancel(&same);
    pthread_join(sleeper, NULL);
    MPI_Finalize();
    return 0;
}
