/* Windows on GPU memory and origins in it, against the same operations on host memory. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <unistd.h>

#include "support/gpu_mpi.h"

enum { WINDOW = 1 << 20, OPERATIONS = 24 };
enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH, SWAP, KINDS };

typedef struct {
    int kind, target, count;
    MPI_Datatype own, theirs;
    MPI_Aint displacement;
} Access;

typedef struct {
    MPI_Win win;
    MPI_Aint bases[2];
} Window;

static Window window_open(char *memory, bool is_dynamic)
{
    Window window = {};
    if (is_dynamic) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
        MPI_Win_attach(window.win, memory, WINDOW);
        MPI_Get_address(memory, &window.bases[rank]);
        MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, window.bases, 1, MPI_AINT, MPI_COMM_WORLD);
    } else {
        MPI_Win_create(memory, WINDOW, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
    }
    return window;
}

static void access_window(Window window, Access how, bool by_lock, char *operand, char *result)
{
    MPI_Win win = window.win;
    MPI_Aint at = window.bases[how.target] + how.displacement;
    int count = how.count, target = how.target;
    if (by_lock)
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
    else
        MPI_Win_fence(0, win);
    if (how.kind == PUT)
        MPI_Put(operand, count, how.own, target, at, count, how.theirs, win);
    else if (how.kind == GET)
        MPI_Get(result, count, how.own, target, at, count, how.theirs, win);
    else if (how.kind == ACCUMULATE)
        MPI_Accumulate(operand, count, how.own, target, at, count, how.theirs, MPI_SUM, win);
    else if (how.kind == GET_ACCUMULATE)
        MPI_Get_accumulate(operand, count, how.own, result, count, how.own, target, at, count,
                           how.theirs, MPI_MAX, win);
    else if (how.kind == FETCH)
        MPI_Fetch_and_op(operand, result, MPI_INT64_T, target, at, MPI_SUM, win);
    for (int i = 0; how.kind == SWAP && i < 2; i++) { /* the second finds what it compares with */
        MPI_Compare_and_swap(operand, i ? result : operand, result + 8 * (size_t)i, MPI_INT64_T,
                             target, at, win);
        by_lock ? MPI_Win_flush(target, win) : MPI_Win_fence(0, win);
    }
    if (by_lock)
        MPI_Win_unlock(target, win);
    else
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void test_against_host_memory(Place place, bool is_dynamic)
{
    static const int counts[] = {1, 40, 1000};
    uint64_t common = place, own = 10 + (uint64_t)rank + place;
    Mirrored bytes = mirrored_create(place, own, WINDOW);
    Window real = window_open(bytes.memory, is_dynamic), model = window_open(bytes.mirror, false);
    for (int round = 0; round < OPERATIONS; round++) {
        Access how = {round % KINDS,
                      random_below(&common, 4) ? !rank : rank,
                      counts[random_below(&own, 3)],
                      shape_create((int)random_below(&own, 2), MPI_INT64_T),
                      shape_create((int)random_below(&own, 3) * 2 % 4, MPI_INT64_T),
                      8 * (MPI_Aint)random_below(&own, 1000)};
        size_t length = (size_t)how.count * extent_of(how.own);
        Mirrored operand = mirrored_create((Place)random_below(&own, PLACES), own, length);
        Mirrored result = mirrored_create((Place)random_below(&own, PLACES), own, length);
        bool by_lock = random_below(&common, 2);
        access_window(model, how, by_lock, operand.mirror, result.mirror);
        access_window(real, how, by_lock, operand.memory, result.memory);
        mirrored_check_and_free(operand);
        mirrored_check_and_free(result);
        MPI_Type_free(&how.own);
        MPI_Type_free(&how.theirs);
    }
    MPI_Win_free(&real.win);
    MPI_Win_free(&model.win);
    mirrored_check_and_free(bytes);
}

/* The origin's buffer is on the device, and the target's is shared memory that it has mapped. */
static void test_allocated_window(void)
{
    Mirrored out = mirrored_create(IN_DEVICE, (uint64_t)rank, WINDOW);
    char *base, *expected = random_bytes(!rank, WINDOW);
    MPI_Win win;
    MPI_Win_allocate(WINDOW, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_fence(0, win);
    MPI_Put(out.memory, 8, MPI_BYTE, !rank, 0, 8, MPI_BYTE, win);
    MPI_Put(out.memory + 8, WINDOW - 8, MPI_BYTE, !rank, 8, WINDOW - 8, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    CHECK(!memcmp(base, expected, WINDOW));
    MPI_Win_free(&win);
    mirrored_check_and_free(out);
    free(expected);
}

static void test_target_that_computes(void)
{
    Mirrored bytes = mirrored_create(IN_DEVICE, (uint64_t)rank, WINDOW);
    MPI_Win win = window_open(bytes.memory, false).win;
    if (rank) {
        free(bytes.mirror);
        bytes.mirror = random_bytes(0, WINDOW);
        while (memory_first_difference(bytes.memory, bytes.mirror, WINDOW) >= 0)
            usleep(2000);
    } else {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(bytes.memory, WINDOW, MPI_BYTE, 1, 0, WINDOW, MPI_BYTE, win);
        MPI_Win_unlock(1, win);
    }
    MPI_Win_free(&win);
    mirrored_check_and_free(bytes);
}

int main(void)
{
    start_with_driver();
    for (Place place = 0; place < PLACES; place++)
        test_against_host_memory(place, false);
    test_against_host_memory(IN_DEVICE, true);
    test_allocated_window();
    test_target_that_computes();
    return MPI_Finalize();
}
