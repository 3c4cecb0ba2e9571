/* The memory that MPI allocates, and what a window tells about itself. */
/* ranks: 1 4 */

#include "support/errors.h"
#include "support/window.h"

static int rank, size;

static MPI_Info hint(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static void check_hint(MPI_Win win, const char *key, const char *expected)
{
    MPI_Info info;
    char value[64];
    int length = sizeof value, found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK(expected ? found && !strcmp(value, expected) : !found);
    MPI_Info_free(&info);
}

static void test_alloc_mem(void)
{
    char *memory;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Info info = hint("mpi_minimum_memory_alignment", "65536");
    CHECK_EQUAL(MPI_Alloc_mem(10, info, &memory), MPI_SUCCESS);
    CHECK_EQUAL((uintptr_t)memory % 65536, 0);
    CHECK_EQUAL(class_of(MPI_Free_mem(memory + 1)), MPI_ERR_BASE);
    CHECK_EQUAL(MPI_Free_mem(memory), MPI_SUCCESS);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
    CHECK_EQUAL(class_of(MPI_Alloc_mem(10, info, &memory)), MPI_ERR_INFO_VALUE);
    CHECK_EQUAL(class_of(MPI_Alloc_mem(INT64_MAX, MPI_INFO_NULL, &memory)), MPI_ERR_NO_MEM);
    MPI_Info_free(&info);
}

/* Rank r gives r bytes. */
static void test_shared(const char *noncontiguous)
{
    char *mine, *theirs, *first;
    MPI_Aint bytes;
    int unit;
    MPI_Win win;
    MPI_Info info = hint("alloc_shared_noncontig", noncontiguous);
    MPI_Win_allocate_shared(rank, rank + 1, info, MPI_COMM_WORLD, &mine, &win);
    check_hint(win, "alloc_shared_noncontig", noncontiguous);
    if (rank)
        memset(mine, rank, rank);
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQUAL(bytes, size > 1);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &theirs);
    CHECK(!bytes && theirs == (strcmp(noncontiguous, "true") ? first : NULL));
    for (int other = 1; other < size; other++) {
        MPI_Win_shared_query(win, other, &bytes, &unit, &theirs);
        CHECK(bytes == other && unit == other + 1 && theirs[other - 1] == other);
        CHECK(other != rank || theirs == mine);
        if (!strcmp(noncontiguous, "true"))
            CHECK_EQUAL((uintptr_t)theirs % 4096, 0);
        else
            CHECK_EQUAL(theirs - first, other * (other - 1) / 2);
    }
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

/* Every rank sees the alignment that only the last asked for. */
static void test_shared_alignment(bool noncontiguous)
{
    enum { ALIGNMENT = 1 << 22 };
    char *memory;
    MPI_Aint bytes;
    int unit;
    MPI_Win win;
    MPI_Info info = hint("alloc_shared_noncontig", noncontiguous ? "true" : "false");
    if (rank == size - 1)
        MPI_Info_set(info, "mpi_minimum_memory_alignment", "4194304");
    MPI_Win_allocate_shared(1, 1, info, MPI_COMM_WORLD, &memory, &win);
    *memory = (char)(1 + rank);
    MPI_Win_fence(0, win);
    int aligned = noncontiguous ? size - 1 : 0;
    MPI_Win_shared_query(win, aligned, &bytes, &unit, &memory);
    CHECK_EQUAL((uintptr_t)memory % ALIGNMENT, 0);
    CHECK_EQUAL(*memory, 1 + aligned);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

static void *attribute(MPI_Win win, int keyval)
{
    void *value;
    int found;
    MPI_Win_get_attr(win, keyval, &value, &found);
    CHECK(found);
    return value;
}

static void test_description(TestWindow *window)
{
    const int flavours[] = {MPI_WIN_FLAVOR_CREATE,  MPI_WIN_FLAVOR_CREATE,   MPI_WIN_FLAVOR_DYNAMIC,
                            MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED};
    MPI_Win win = window->win;
    int dynamic = window_is_dynamic(window);
    CHECK(attribute(win, MPI_WIN_BASE) == (dynamic ? MPI_BOTTOM : window->memory));
    CHECK_EQUAL(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), dynamic ? 0 : 3 * sizeof(int));
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_DISP_UNIT), dynamic ? 1 : sizeof(int));
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), flavours[window->kind]);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);

    MPI_Info info = hint("accumulate_ordering", "none");
    MPI_Info_set(info, "no_such_hint", "true");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    check_hint(win, "accumulate_ordering", "none");
    check_hint(win, "accumulate_ops", "same_op_no_op");
    check_hint(win, "no_such_hint", NULL);
}

/* Another rank's segment can be queried in any window, and has bytes if it is shareable. */
static void test_query(WindowKind kind, int ranks_per_host, int reachable)
{
    TestWindow window = window_open(kind, ranks_per_host, 1);
    int next = (rank + 1) % size, unit, *theirs;
    MPI_Aint bytes;
    window.memory[0] = rank;
    MPI_Win_fence(0, window.win);
    void *lowest;
    MPI_Win_shared_query(window.win, MPI_PROC_NULL, &bytes, &unit, &lowest);
    MPI_Win_shared_query(window.win, 0, &bytes, &unit, &theirs);
    CHECK(lowest == theirs);
    MPI_Win_shared_query(window.win, next, &bytes, &unit, &theirs);
    CHECK_EQUAL(bytes, reachable || size == 1 ? sizeof(int) : 0);
    CHECK(!bytes || *theirs == next);
    window_close(&window);
}

/* More windows than there are buckets to find them in, each reached by messages. */
static void test_many_windows(void)
{
    enum { WINDOWS = 300 };
    static MPI_Win windows[WINDOWS];
    static int cells[WINDOWS];
    for (int index = 0; index < WINDOWS; index++)
        MPI_Win_create(&cells[index], sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                       &windows[index]);
    for (int index = 0; index < WINDOWS; index++) {
        MPI_Win_fence(0, windows[index]);
        MPI_Put(&index, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, windows[index]);
        MPI_Win_fence(0, windows[index]);
        MPI_Win_free(&windows[index]);
        CHECK_EQUAL(cells[index], index);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    test_alloc_mem();
    test_shared("false");
    test_shared("true");
    test_shared_alignment(false);
    test_shared_alignment(true);
    for_each_window(3, test_description);
    test_query(ALLOCATED, 0, 1);
    test_query(CREATED_SHAREABLE, 0, 1);
    test_query(CREATED, 0, 0);
    test_query(ALLOCATED, 1, 0);
    test_many_windows();
    return MPI_Finalize();
}
