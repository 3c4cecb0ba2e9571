/* Threads make, use and free communicators at once, each from a parent or a tag of its own. */
/* ranks: 1 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* threaded */
#include <pthread.h>

#include "communicators.h"

enum { THREADS = 4, ROUNDS = 40 };

typedef struct {
    pthread_t thread;
    int index;
    MPI_Comm parent;
} Worker;

static MPI_Comm make(const Worker *worker, int round)
{
    MPI_Comm comm;
    MPI_Group group;
    char tag[2] = {(char)('a' + worker->index)};
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    if (round % 4 == 0)
        MPI_Comm_dup(worker->parent, &comm);
    else if (round % 4 == 1)
        MPI_Comm_split(worker->parent, 0, -world_rank, &comm);
    else if (round % 4 == 2)
        MPI_Comm_create_group(MPI_COMM_WORLD, group, worker->index, &comm);
    else
        MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void *work(void *argument)
{
    const Worker *worker = argument;
    int is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm = make(worker, round + worker->index);
        int mark = round * THREADS + worker->index, sum;
        MPI_Allreduce(&mark, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(sum, mark * world_size);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

int main(void)
{
    Worker workers[THREADS];
    world_begin(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) {
        workers[i].index = i;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].parent);
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_Comm_free(&workers[i].parent);
    }
    return MPI_Finalize();
}
