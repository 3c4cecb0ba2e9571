/* Threads share one epoch, or lock different targets, and each one's flush covers its own work. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
/* threaded */
#include <pthread.h>

#include "support/window.h"

enum { THREADS = 2, TIMES = 12, LANE = 9000, COUNTER = THREADS * LANE, COUNT = COUNTER + 2 };

typedef struct {
    const TestWindow *window;
    int number;
} Worker;

static void *use_own_lane(void *argument)
{
    const Worker *worker = argument;
    const TestWindow *window = worker->window;
    const int one = 1, target = 1 - window->rank;
    MPI_Aint lane = at(window, target, worker->number * LANE);
    int *sent = calloc(2 * LANE, sizeof(int)), *fetched = sent + LANE;
    for (int time = 1; time <= TIMES; time++) {
        int count = time % 4 ? time : LANE;
        MPI_Request request;
        sent[0] = sent[count - 1] = time;
        MPI_Put(sent, count, MPI_INT, target, lane, count, MPI_INT, window->win);
        MPI_Accumulate(&one, 1, MPI_INT, target, at(window, target, COUNTER), 1, MPI_INT, MPI_SUM,
                       window->win);
        if (worker->number)
            MPI_Win_flush(target, window->win);
        else
            MPI_Win_flush_all(window->win);
        MPI_Rget(fetched, count, MPI_INT, target, lane, count, MPI_INT, window->win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(!memcmp(sent, fetched, count * sizeof(int)));
    }
    free(sent);
    return NULL;
}

static void *increment_under_lock(void *argument)
{
    const Worker *worker = argument;
    MPI_Win win = worker->window->win;
    int target = worker->number, value;
    MPI_Aint place = at(worker->window, target, COUNTER + 1);
    for (int time = 0; time < TIMES; time++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Get(&value, 1, MPI_INT, target, place, 1, MPI_INT, win);
        MPI_Win_flush(target, win);
        value++;
        MPI_Put(&value, 1, MPI_INT, target, place, 1, MPI_INT, win);
        MPI_Win_unlock(target, win);
    }
    return NULL;
}

static void run_threads(const TestWindow *window, void *(*work)(void *))
{
    pthread_t threads[THREADS];
    Worker workers[THREADS];
    for (int number = 0; number < THREADS; number++) {
        workers[number] = (Worker){window, number};
        CHECK(!pthread_create(&threads[number], NULL, work, &workers[number]));
    }
    for (int number = 0; number < THREADS; number++)
        pthread_join(threads[number], NULL);
}

static void test_threads(TestWindow *window)
{
    MPI_Win_lock_all(0, window->win);
    run_threads(window, use_own_lane);
    MPI_Win_unlock_all(window->win);
    run_threads(window, increment_under_lock);
    MPI_Win_fence(0, window->win);
    CHECK_EQUAL(window->memory[COUNTER], THREADS * TIMES);
    CHECK_EQUAL(window->memory[COUNTER + 1], window->size * TIMES);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    for_each_window(COUNT, test_threads);
    return MPI_Finalize();
}
