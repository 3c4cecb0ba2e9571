/* Misuse of a window is an error of the right class, changes no memory, and leaves it usable. */
/* ranks: 1 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include "support/errors.h"
#include "support/window.h"

enum { COUNT = 20000 };

static int ones[2 * COUNT];

#define REFUSED(call, class) CHECK_EQUAL(class_of(call), class)

/* Another host reports a stray access to a dynamic window only when the origin synchronises. */
static int verdict(const TestWindow *window, int target, int code)
{
    return code ? code : MPI_Win_flush(target, window->win);
}

static void test_bounds(TestWindow *window)
{
    static int result[2 * COUNT];
    MPI_Win win = window->win;
    int to = (window->rank + 1) % window->size;
    MPI_Datatype backwards;
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Type_commit(&backwards);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    const MPI_Aint first = at(window, to, 0), last = at(window, to, COUNT - 1);
    const int range = MPI_ERR_RMA_RANGE;
    REFUSED(verdict(window, to, MPI_Put(ones, 2, MPI_INT, to, last, 2, MPI_INT, win)), range);
    REFUSED(verdict(window, to, MPI_Get(result, 2, MPI_INT, to, last, 2, MPI_INT, win)), range);
    REFUSED(verdict(window, to, MPI_Put(ones, COUNT, MPI_INT, to, last, COUNT, MPI_INT, win)),
            range);
    REFUSED(verdict(window, to, MPI_Get(result, COUNT, MPI_INT, to, last, COUNT, MPI_INT, win)),
            range);
    REFUSED(verdict(window, to, MPI_Put(ones, 2, MPI_INT, to, first, 1, backwards, win)), range);
    REFUSED(verdict(window, to, MPI_Fetch_and_op(ones, result, MPI_LONG, to, last, MPI_SUM, win)),
            range);
    REFUSED(verdict(window, to, MPI_Put(ones, 1, MPI_INT, to, INT64_MAX, 1, MPI_INT, win)), range);
    REFUSED(verdict(window, to, MPI_Put(ones, 1, MPI_INT, to, -1, 1, MPI_INT, win)),
            window_is_dynamic(window) ? range : MPI_ERR_DISP);
    for (int count = 2; count <= COUNT; count *= 100) {
        MPI_Request request;
        int code = MPI_Rget(result, count, MPI_INT, to, last, count, MPI_INT, win, &request);
        REFUSED(code ? code : MPI_Wait(&request, MPI_STATUS_IGNORE), range);
        REFUSED(verdict(window, to, code), range);
    }
    REFUSED(verdict(window, to, MPI_Put(ones, 1, MPI_INT, to, last, 1, MPI_INT, win)), MPI_SUCCESS);
    MPI_Win_unlock_all(win);
    MPI_Win_fence(0, win);
    for (int index = 0; index < COUNT; index++)
        CHECK_EQUAL(window->memory[index], index == COUNT - 1);
    MPI_Type_free(&backwards);
}

static void test_epochs(TestWindow *window)
{
    MPI_Win win = window->win;
    const int sync = MPI_ERR_RMA_SYNC, me = window->rank, other = window->size - 1 - me;
    int flag;
    MPI_Group self;
    MPI_Comm_group(MPI_COMM_SELF, &self);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    REFUSED(MPI_Put(ones, 1, MPI_INT, me, at(window, me, 0), 1, MPI_INT, win), sync);
    REFUSED(MPI_Win_unlock(me, win), sync);
    REFUSED(MPI_Win_unlock_all(win), sync);
    REFUSED(MPI_Win_flush(me, win), sync);
    REFUSED(MPI_Win_complete(win), sync);
    REFUSED(MPI_Win_wait(win), sync);
    REFUSED(MPI_Win_test(win, &flag), sync);

    MPI_Win_fence(0, win);
    MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win), sync);
    REFUSED(MPI_Win_lock_all(0, win), sync);
    REFUSED(MPI_Win_start(self, 0, win), sync);
    REFUSED(MPI_Win_fence(0, win), sync);
    REFUSED(MPI_Win_free(&win), sync);
    if (other != me)
        REFUSED(MPI_Put(ones, 1, MPI_INT, other, at(window, other, 0), 1, MPI_INT, win), sync);
    REFUSED(MPI_Win_unlock(me, win), MPI_SUCCESS);
    REFUSED(MPI_Put(ones, 1, MPI_INT, me, at(window, me, 0), 1, MPI_INT, win), sync);

    MPI_Win_post(self, 0, win);
    REFUSED(MPI_Win_post(self, 0, win), sync);
    REFUSED(MPI_Win_free(&win), sync);
    MPI_Win_start(self, 0, win);
    if (other != me)
        REFUSED(MPI_Put(ones, 1, MPI_INT, other, at(window, other, 0), 1, MPI_INT, win), sync);
    REFUSED(MPI_Win_complete(win), MPI_SUCCESS);
    REFUSED(MPI_Win_wait(win), MPI_SUCCESS);

    MPI_Request request;
    MPI_Win_fence(0, win);
    REFUSED(MPI_Rput(ones, 1, MPI_INT, me, at(window, me, 0), 1, MPI_INT, win, &request), sync);
    MPI_Get(&flag, 1, MPI_INT, other, at(window, other, 0), 1, MPI_INT, win);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win), sync);
    REFUSED(MPI_Win_lock_all(0, win), sync);
    REFUSED(MPI_Win_start(self, 0, win), sync);
    REFUSED(MPI_Win_free(&win), sync);

    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    REFUSED(MPI_Put(ones, 1, MPI_INT, me, at(window, me, 0), 1, MPI_INT, win), sync);
    CHECK_EQUAL(window->memory[0], 0);
    MPI_Group_free(&self);
}

static void test_arguments(void)
{
    TestWindow window = window_open(ALLOCATED, 0, COUNT);
    MPI_Win win = window.win;
    double real;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    REFUSED(MPI_Win_lock(-7, 0, 0, win), MPI_ERR_LOCKTYPE);
    REFUSED(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
    REFUSED(MPI_Win_attach(win, ones, 4), MPI_ERR_RMA_FLAVOR);
    MPI_Win_fence(0, win);
    REFUSED(MPI_Put(ones, 1, MPI_INT, window.size, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    REFUSED(MPI_Put(ones, 2, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    REFUSED(MPI_Get(ones, 1, MPI_INT, 0, 0, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
    REFUSED(MPI_Put(NULL, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_BUFFER);
    REFUSED(MPI_Accumulate(ones, 1, MPI_FLOAT, 0, 0, 1, MPI_INT, MPI_SUM, win), MPI_ERR_TYPE);
    REFUSED(MPI_Accumulate(ones, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP);
    REFUSED(MPI_Accumulate(ones, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    REFUSED(MPI_Compare_and_swap(ones, ones, &real, MPI_DOUBLE, 0, 0, win), MPI_ERR_TYPE);
    REFUSED(MPI_Put(NULL, 1, MPI_INT, MPI_PROC_NULL, -1, 1, MPI_INT, win), MPI_SUCCESS);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(window.memory[0], 0);
    window_close(&window);
}

static void test_making(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Win win;
    int rank;
    void *base;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    REFUSED(MPI_Win_create(ones, -1, 1, MPI_INFO_NULL, world, &win), MPI_ERR_SIZE);
    REFUSED(MPI_Win_create(ones, 4, 0, MPI_INFO_NULL, world, &win), MPI_ERR_DISP);
    REFUSED(MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, world, &win), MPI_ERR_BASE);
    /* One rank's mistake, or lack of memory, is everybody's failure. */
    MPI_Info info = rank ? MPI_INFO_NULL : MPI_Info_fromint(-1);
    REFUSED(MPI_Win_create(ones, rank ? 4 : -1, 1, MPI_INFO_NULL, world, &win), MPI_ERR_SIZE);
    REFUSED(MPI_Win_allocate(4, rank, MPI_INFO_NULL, world, &base, &win), MPI_ERR_DISP);
    REFUSED(MPI_Win_allocate_shared(4, 1, MPI_INFO_NULL, world, rank ? &base : NULL, &win),
            MPI_ERR_ARG);
    REFUSED(MPI_Win_create_dynamic(info, world, &win), MPI_ERR_INFO);
    MPI_Aint size = rank ? 8 : (MPI_Aint)1 << 46;
    REFUSED(MPI_Win_allocate(size, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_NO_MEM);
    REFUSED(MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_NO_MEM);
    if (!world_is_on_one_host())
        REFUSED(MPI_Win_allocate_shared(4, 1, MPI_INFO_NULL, world, &base, &win),
                MPI_ERR_RMA_SHARED);
    CHECK(win == MPI_WIN_NULL);

    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    REFUSED(MPI_Win_attach(win, ones + 2, 8), MPI_SUCCESS);
    REFUSED(MPI_Win_attach(win, ones + 3, 8), MPI_ERR_RMA_ATTACH);
    REFUSED(MPI_Win_attach(win, ones + 1, 8), MPI_ERR_RMA_ATTACH);
    REFUSED(MPI_Win_detach(win, ones + 3), MPI_ERR_BASE);
    REFUSED(MPI_Win_detach(win, ones + 2), MPI_SUCCESS);
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int index = 0; index < 2 * COUNT; index++)
        ones[index] = 1;
    for_each_window(COUNT, test_bounds);
    for_each_window(1, test_epochs);
    test_arguments();
    test_making();
    return MPI_Finalize();
}
