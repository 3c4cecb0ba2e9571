/* What a dynamic window lets in follows what is attached, as that changes. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */

#include "support/window.h"

enum { CELLS = 200, ROUNDS = 12, PROBES = 40 };

/* Rank 0 attaches and detaches single ints at random. Rank 1 adds to pairs of them, which works if
 * both are attached, whatever lies between. */
static void test_against_model(TestWindow *window)
{
    if (!window_is_dynamic(window))
        return;
    MPI_Win win = window->win;
    uint64_t seed = 4;
    bool attached[CELLS] = {};
    int expected[CELLS] = {};
    const int ones[] = {1, 1};
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_detach(win, window->memory);
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        for (int change = 0; change < CELLS; change++) {
            int cell = (int)random_below(&seed, CELLS), *address = &window->memory[cell];
            attached[cell] = !attached[cell];
            CHECK(!(attached[cell] ? MPI_Win_attach(win, address, sizeof *address)
                                   : MPI_Win_detach(win, address)));
        }
        MPI_Barrier(MPI_COMM_WORLD);
        for (int probe = 0; probe < PROBES; probe++) {
            int stride = 1 + (int)random_below(&seed, 3);
            int cell = (int)random_below(&seed, CELLS - stride);
            bool allowed = attached[cell] && attached[cell + stride];
            expected[cell] += allowed;
            expected[cell + stride] += allowed;
            if (window->rank == 0)
                continue;
            MPI_Datatype two;
            MPI_Type_vector(2, 1, stride, MPI_INT, &two);
            MPI_Type_commit(&two);
            int error =
                MPI_Accumulate(ones, 2, MPI_INT, 0, at(window, 0, cell), 1, two, MPI_SUM, win);
            CHECK_EQUAL(!error && !MPI_Win_flush(0, win), allowed);
            MPI_Type_free(&two);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(win);
    CHECK(window->rank || !memcmp(window->memory, expected, sizeof expected));
}

/* Rank 0 keeps attaching and detaching other memory while rank 1 uses a region that stays. */
static void test_change_during_access(TestWindow *window)
{
    enum { OTHERS = 1000 };
    static char others[OTHERS];
    if (!window_is_dynamic(window))
        return;
    MPI_Win_lock_all(0, window->win);
    for (int index = 0; index < 2 * OTHERS; index++)
        if (window->rank)
            MPI_Accumulate(&index, 1, MPI_INT, 0, at(window, 0, 0), 1, MPI_INT, MPI_SUM,
                           window->win);
        else if (index < OTHERS)
            MPI_Win_attach(window->win, &others[index], 1);
        else
            MPI_Win_detach(window->win, &others[index - OTHERS]);
    MPI_Win_unlock_all(window->win);
    MPI_Win_fence(0, window->win);
    CHECK_EQUAL(window->memory[0], window->rank ? 0 : OTHERS * (2 * OTHERS - 1));
}

/* Large allocations come and go, more of them than an origin keeps mapped, often at one address. */
static void test_memory_replaced(void)
{
    enum { TIMES = 80, BYTES = 1 << 20 };
    int rank, *memory;
    MPI_Win win;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int time = 1; time <= TIMES; time++) {
        MPI_Aint addresses[2];
        MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &memory);
        MPI_Win_attach(win, memory, BYTES);
        MPI_Get_address(memory, &addresses[rank]);
        MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, addresses, 1, MPI_AINT, MPI_COMM_WORLD);
        MPI_Win_fence(0, win);
        MPI_Put(&time, 1, MPI_INT, 1 - rank, addresses[1 - rank], 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        CHECK_EQUAL(*memory, time);
        MPI_Win_detach(win, memory);
        MPI_Free_mem(memory);
    }
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for_each_window(CELLS, test_against_model);
    for_each_window(1, test_change_during_access);
    test_memory_replaced();
    return MPI_Finalize();
}
