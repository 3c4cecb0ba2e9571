/* Passive epochs finish while the target makes no call, and locks exclude and take turns. */
/* ranks: 2 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include <sched.h>
#include <time.h>

#include "support/window.h"

enum { FLAG, COUNTER, DATA, DATA_COUNT = 50000, COUNT = DATA + DATA_COUNT };

static void use_everything(const TestWindow *window)
{
    static int sent[DATA_COUNT], fetched[DATA_COUNT];
    const int one = 1;
    int old;
    MPI_Win win = window->win;
    for (int index = 0; index < DATA_COUNT; index++)
        sent[index] = index + window->rank;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    for (int count = 1; count <= DATA_COUNT; count *= 36) {
        MPI_Put(sent, count, MPI_INT, 0, at(window, 0, DATA), count, MPI_INT, win);
        MPI_Win_flush(0, win);
        MPI_Accumulate(sent, count, MPI_INT, 0, at(window, 0, DATA), count, MPI_INT, MPI_SUM, win);
        MPI_Win_flush(0, win);
        MPI_Get(fetched, count, MPI_INT, 0, at(window, 0, DATA), count, MPI_INT, win);
        MPI_Win_flush_local(0, win);
        for (int index = 0; index < count; index++)
            CHECK_EQUAL(fetched[index], 2 * sent[index]);
    }
    MPI_Win_unlock(0, win);
    MPI_Win_lock_all(0, win);
    MPI_Fetch_and_op(&one, &old, MPI_INT, 0, at(window, 0, FLAG), MPI_SUM, win);
    MPI_Win_unlock_all(win);
}

static void test_target_that_computes(TestWindow *window)
{
    if (window->rank)
        use_everything(window);
    else
        while (*(volatile int *)&window->memory[FLAG] < window->size - 1)
            sched_yield();
}

/* The target answers while it waits for a message, and leaves in the middle of the bursts. */
static void test_target_that_leaves(TestWindow *window)
{
    enum { BURST = 600 };
    static int sent[BURST], fetched[BURST];
    const int one = 1;
    MPI_Win win = window->win;
    if (window->rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        while (!*(volatile int *)&window->memory[FLAG])
            sched_yield();
    }
    if (window->rank != 1)
        return;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    for (int index = 0; index < BURST; index++) {
        sent[index] = index + 1;
        MPI_Put(&sent[index], 1, MPI_INT, 0, at(window, 0, DATA + index), 1, MPI_INT, win);
        if (index == BURST / 2)
            MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Win_flush(0, win);
    for (int index = 0; index < BURST; index++)
        MPI_Get(&fetched[index], 1, MPI_INT, 0, at(window, 0, DATA + index), 1, MPI_INT, win);
    MPI_Put(&one, 1, MPI_INT, 0, at(window, 0, FLAG), 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
    CHECK(!memcmp(sent, fetched, sizeof sent));
}

static int read_word(const TestWindow *window, int target, int index)
{
    int value;
    MPI_Get(&value, 1, MPI_INT, target, at(window, target, index), 1, MPI_INT, window->win);
    MPI_Win_flush(target, window->win);
    return value;
}

/* Writers make two separate changes, and readers never see one without the other. */
static void test_exclusion(TestWindow *window)
{
    enum { TIMES = 20 };
    for (int time = 0; time < TIMES; time++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        int next = read_word(window, 0, COUNTER) + 1;
        MPI_Put(&next, 1, MPI_INT, 0, at(window, 0, COUNTER), 1, MPI_INT, window->win);
        MPI_Win_flush(0, window->win);
        sched_yield();
        MPI_Put(&next, 1, MPI_INT, 0, at(window, 0, DATA), 1, MPI_INT, window->win);
        MPI_Win_unlock(0, window->win);
        MPI_Win_lock_all(0, window->win);
        CHECK_EQUAL(read_word(window, 0, COUNTER), read_word(window, 0, DATA));
        MPI_Win_unlock_all(window->win);
    }
    MPI_Win_fence(0, window->win);
    CHECK_EQUAL(window->memory[COUNTER], window->rank ? 0 : TIMES * window->size);
}

/* Readers lock again at once until they see the writer's work, so it must get a turn among them. */
static void test_writer_among_readers(TestWindow *window)
{
    const int one = 1;
    if (window->rank == window->size - 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        MPI_Put(&one, 1, MPI_INT, 0, at(window, 0, FLAG), 1, MPI_INT, window->win);
        MPI_Win_unlock(0, window->win);
        return;
    }
    for (int flag = 0; !flag;) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        flag = read_word(window, 0, FLAG);
        sched_yield();
        MPI_Win_unlock(0, window->win);
    }
}

/* The lock is held for long enough that the others fall asleep, and only its release wakes them. */
static void test_sleepers_wake(TestWindow *window)
{
    const int one = 1;
    if (window->rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (window->rank == 1) {
        MPI_Put(&one, 1, MPI_INT, 0, at(window, 0, FLAG), 1, MPI_INT, window->win);
        MPI_Win_flush(0, window->win);
        nanosleep(&(struct timespec){.tv_nsec = 10 * 1000 * 1000}, NULL);
        MPI_Accumulate(&one, 1, MPI_INT, 0, at(window, 0, FLAG), 1, MPI_INT, MPI_SUM, window->win);
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        CHECK_EQUAL(read_word(window, 0, FLAG), 2);
    }
    MPI_Win_unlock(0, window->win);
}

/* While MPI_Win_lock_all waits for a writer, it holds none of the later locks that the writer
 * needs. */
static void test_all_behind_writer(TestWindow *window)
{
    const int one = 1, first = window->size - 2, second = first + 1;
    MPI_Win win = window->win;
    if (window->rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, first, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (window->rank == 1) {
        nanosleep(&(struct timespec){.tv_nsec = 2 * 1000 * 1000}, NULL);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, second, 0, win);
        MPI_Put(&one, 1, MPI_INT, second, at(window, second, FLAG), 1, MPI_INT, win);
        MPI_Win_unlock(second, win);
        MPI_Win_unlock(first, win);
    } else {
        MPI_Win_lock_all(0, win);
        CHECK_EQUAL(read_word(window, second, FLAG), 1);
        MPI_Win_unlock_all(win);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for_each_window(COUNT, test_target_that_computes);
    for_each_window(COUNT, test_target_that_leaves);
    for_each_window(DATA + 1, test_exclusion);
    for_each_window(DATA + 1, test_writer_among_readers);
    for_each_window(DATA + 1, test_sleepers_wake);
    for_each_window(DATA + 1, test_all_behind_writer);
    return MPI_Finalize();
}
