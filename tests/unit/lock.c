/* The library's lock excludes, nests and can be suspended, while its bias comes and goes. */
/* threaded */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/lock.h"
#include "base/thread.h"
#include "support/check.h"

enum { THREADS = 3, BURSTS = 40, LONGEST_BURST = 2000 };

/* Guarded by the lock alone. */
static volatile uint64_t total;
static const void *volatile holder;

static void add_nested(const void *self)
{
    CHECK(!holder);
    holder = self;
    lock_enter();
    total++;
    lock_leave();
    CHECK(holder == self);
    holder = NULL;
}

typedef struct {
    uint64_t seed, added;
} Worker;

/* A burst is often long enough to earn the bias, and a pause lets another thread revoke it. */
static void *work(void *argument)
{
    Worker *worker = argument;
    for (int burst = 0; burst < BURSTS; burst++) {
        for (uint64_t left = random_below(&worker->seed, LONGEST_BURST); left; left--) {
            lock_enter();
            if (left % 100 == 0)
                lock_resume(lock_suspend());
            add_nested(worker);
            lock_leave();
            worker->added++;
        }
        usleep((useconds_t)random_below(&worker->seed, 100));
    }
    return NULL;
}

/* Later rounds inherit the Lockers of threads that have ended, perhaps with the bias. */
static void holders_exclude_each_other(void **state)
{
    Worker workers[THREADS] = {{1, 0}, {2, 0}, {3, 0}};
    for (int round = 0; round < 3; round++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            threads[i] = thread_start(work, &workers[i]);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    assert_int_equal(total, workers[0].added + workers[1].added + workers[2].added);
    (void)state;
}

static void *visit(void *visited)
{
    lock_enter();
    *(bool *)visited = true;
    lock_leave();
    return NULL;
}

static void check_suspending(int holds_before)
{
    for (int i = 0; i < holds_before; i++) {
        lock_enter();
        lock_leave();
    }
    bool visited = false;
    lock_enter();
    lock_enter();
    pthread_t visitor = thread_start(visit, &visited);
    while (!lock_is_wanted())
        usleep(100);
    assert_false(visited);
    unsigned holds = lock_suspend();
    pthread_join(visitor, NULL);
    lock_resume(holds);
    assert_true(visited);
    assert_int_equal(lock_suspend(), 2);
}

static void suspending_lets_go_of_every_hold(void **state)
{
    check_suspending(0);
    check_suspending(LONGEST_BURST); /* held by the bias */
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holders_exclude_each_other),
        cmocka_unit_test(suspending_lets_go_of_every_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
