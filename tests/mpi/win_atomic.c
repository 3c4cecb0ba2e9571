/* Updates of the same memory stay atomic with each other, whichever path each takes. */
/* ranks: 2 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include "support/window.h"

enum { COUNT = 8192, COUNTER = 7, BURSTS = 3, PAIRS = 3000 };

/* Long enough for CPU atomics to come back after each long accumulate has put an end to them. */
enum { BURST = 1200 };

static void test_words_among_arrays(TestWindow *window)
{
    static int ones[COUNT], seen[BURST];
    for (int index = 0; index < COUNT; index++)
        ones[index] = 1;
    int last = -1;
    MPI_Win_lock_all(0, window->win);
    for (int burst = 0; burst < BURSTS; burst++) {
        for (int index = 0; index < BURST; index++)
            MPI_Fetch_and_op(ones, &seen[index], MPI_INT, 0, at(window, 0, COUNTER), MPI_SUM,
                             window->win);
        MPI_Accumulate(ones, COUNT, MPI_INT, 0, at(window, 0, 0), COUNT, MPI_INT, MPI_SUM,
                       window->win);
        MPI_Win_flush_local(0, window->win);
        for (int index = 0; index < BURST; last = seen[index++])
            CHECK(seen[index] > last);
    }
    MPI_Win_unlock_all(window->win);
    MPI_Win_fence(0, window->win);
    for (int index = 0; window->rank == 0 && index < COUNT; index++)
        CHECK_EQUAL(window->memory[index],
                    window->size * BURSTS * (index == COUNTER ? BURST + 1 : 1));
}

/* Each rank adds to a double, and to a short by compare-and-swap. */
static void test_other_sizes(TestWindow *window)
{
    enum { TIMES = 20 };
    const double half = 0.5;
    int target = window->size - 1;
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window->win);
    short guess = 0, found;
    for (int done = 0; done < TIMES; guess = found) {
        short next = (short)(guess + 1);
        MPI_Compare_and_swap(&next, &guess, &found, MPI_SHORT, target, at(window, target, 2),
                             window->win);
        MPI_Win_flush(target, window->win);
        if (found != guess)
            continue;
        MPI_Accumulate(&half, 1, MPI_DOUBLE, target, at(window, target, 0), 1, MPI_DOUBLE, MPI_SUM,
                       window->win);
        done++;
    }
    MPI_Win_unlock(target, window->win);
    MPI_Win_fence(0, window->win);
    if (window->rank == target) {
        double sum;
        memcpy(&sum, window->memory, sizeof sum);
        memcpy(&found, window->memory + 2, sizeof found);
        CHECK(sum == half * TIMES * window->size);
        CHECK_EQUAL(found, TIMES * window->size);
    }
}

/* Elements of six bytes, which no message may split, and whose gaps stay as they are. */
static void test_pairs_with_gaps(TestWindow *window)
{
    typedef struct {
        short value, gap;
        int index;
    } Pair;
    Pair mine[PAIRS], result[PAIRS];
    for (int index = 0; index < PAIRS; index++)
        mine[index] = (Pair){index % window->size == window->rank ? 9 : 1, -1, window->rank};
    MPI_Win_fence(0, window->win);
    MPI_Accumulate(mine, PAIRS, MPI_SHORT_INT, 0, at(window, 0, 0), PAIRS, MPI_SHORT_INT,
                   MPI_MAXLOC, window->win);
    MPI_Win_fence(0, window->win);
    memcpy(result, window->memory, sizeof result);
    for (int index = 0; window->rank == 0 && index < PAIRS; index++) {
        CHECK_EQUAL(result[index].value, 9);
        CHECK_EQUAL(result[index].gap, 0);
        CHECK_EQUAL(result[index].index, index % window->size);
    }
}

/* Two datatypes in turn, each too irregular to be described in one message. */
static void test_long_descriptions(TestWindow *window)
{
    enum { BLOCKS = COUNT / 3 };
    static int starts[BLOCKS], ones[BLOCKS], expected[COUNT];
    MPI_Datatype types[2];
    uint64_t seed = 2;
    memset(expected, 0, sizeof expected);
    for (int type = 0; type < 2; type++) {
        for (int block = 0; block < BLOCKS; block++) {
            ones[block] = 1;
            starts[block] = 3 * (BLOCKS - 1 - block) + (int)random_below(&seed, 3);
            expected[starts[block]] += 2 * window->size;
        }
        MPI_Type_create_indexed_block(BLOCKS, 1, starts, MPI_INT, &types[type]);
        MPI_Type_commit(&types[type]);
    }
    MPI_Win_fence(0, window->win);
    for (int time = 0; time < 4; time++)
        MPI_Accumulate(ones, BLOCKS, MPI_INT, 0, at(window, 0, 0), 1, types[time % 3 > 0], MPI_SUM,
                       window->win);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
    MPI_Win_fence(0, window->win);
    CHECK(window->rank || !memcmp(window->memory, expected, sizeof expected));
}

/* The operand may be shorter than what is fetched. */
static void test_short_operand(TestWindow *window)
{
    static int old[COUNT];
    int next = (window->rank + 1) % window->size, operand[] = {5, 6, 7};
    window->memory[COUNT - 1] = 4;
    MPI_Win_fence(0, window->win);
    MPI_Get_accumulate(operand, 2, MPI_INT, old, COUNT, MPI_INT, next, at(window, next, 0), COUNT,
                       MPI_INT, MPI_REPLACE, window->win);
    MPI_Win_fence(0, window->win);
    CHECK(old[0] == 0 && old[COUNT - 1] == 4);
    CHECK(window->memory[1] == 6 && window->memory[2] == 0 && window->memory[COUNT - 1] == 4);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for_each_window(COUNT, test_words_among_arrays);
    for_each_window(COUNT, test_other_sizes);
    for_each_window(COUNT, test_pairs_with_gaps);
    for_each_window(COUNT, test_long_descriptions);
    for_each_window(COUNT, test_short_operand);
    return MPI_Finalize();
}
