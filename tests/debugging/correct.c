/* A correct program with the habits that mislead checkers. It receives into memory that nobody has
 * written and branches on all of it, computes while messages arrive, and calls from two threads.
 * Given the argument `padding`, it also sends bytes that were never set, as a struct's padding is.
 * With `overrun` or `race` it commits that fault first.
 */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"

enum { CALLS_TO_GET_BUSY = 300, COMPUTING = 20000, THREADS = 2 };

static const int counts[] = {1, 6, 500, 10000, 150000};
static int rank, size, left, right;
static bool sends_padding;

static int *fresh(int count)
{
    int *values = malloc((size_t)count * sizeof *values);
    CHECK(values);
    return values;
}

static int *filled(int count, int value)
{
    int *values = fresh(count);
    for (int index = 0; index < count; index++)
        values[index] = value;
    return values;
}

static void verify(int *values, int count, int value)
{
    for (int index = 0; index < count; index++)
        CHECK_EQUAL(values[index], value);
    free(values);
}

/* Rank 0 is away while the message comes, so its peer or the helper thread delivers that. */
static void pass_on(int count, int tag, int pause)
{
    int *out = filled(count, rank), *in = fresh(count);
    MPI_Request requests[2];
    MPI_Irecv(in, count, MPI_INT, left, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, count, MPI_INT, right, tag, MPI_COMM_WORLD, &requests[1]);
    if (pause && !rank)
        usleep(pause);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    verify(in, count, left);
    free(out);
}

static void add_up(int count, int pause)
{
    int *out = filled(count, 1), *sum = fresh(count), *all = fresh(count * size);
    MPI_Request request;
    MPI_Allgather(out, count, MPI_INT, all, count, MPI_INT, MPI_COMM_WORLD);
    MPI_Iallreduce(out, sum, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    if (pause && !rank)
        usleep(pause);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    verify(all, count * size, 1);
    verify(sum, count, size);
    free(out);
}

/* Unset bytes must not taint what later comes through the same memory. */
static void send_padding(int count)
{
    int *out = fresh(count), *in = fresh(count * size);
    MPI_Sendrecv(out, count, MPI_INT, right, 0, in, count, MPI_INT, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, count, MPI_INT, rank, 0, in, count, MPI_INT, rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
    free(out);
    free(in);
}

static void put(int count)
{
    int *out = filled(count, rank), *in = fresh(count);
    MPI_Win window;
    MPI_Win_create(in, count * (MPI_Aint)sizeof *in, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (!rank)
        usleep(COMPUTING);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);
    MPI_Put(out, count, MPI_INT, right, 0, count, MPI_INT, window);
    MPI_Win_unlock(right, window);
    MPI_Win_free(&window);
    verify(in, count, left);
    free(out);
}

static void use_file(int count)
{
    int *out = filled(count, rank), *in = fresh(count);
    MPI_Offset place = rank * count * (MPI_Offset)sizeof *in;
    MPI_File file;
    MPI_Request request;
    MPI_File_open(MPI_COMM_WORLD, "data",
                  MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, place, out, count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, place, in, count, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    verify(in, count, rank);
    MPI_File_close(&file);
    free(out);
}

static void *converse(void *tag)
{
    for (int call = 0; call < CALLS_TO_GET_BUSY; call++)
        pass_on(counts[call % 3], *(int *)tag, 0);
    return NULL;
}

static void use_threads(void)
{
    pthread_t threads[THREADS];
    int tags[THREADS] = {1, 2};
    for (int index = 0; index < THREADS; index++)
        CHECK(!pthread_create(&threads[index], NULL, converse, &tags[index]));
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
}

static void *scribble(void *place)
{
    ++*(volatile int *)place;
    return NULL;
}

static void commit_fault(const char *name)
{
    int *values = filled(counts[2], 0), *room = filled(counts[2] - 1, 0);
    pthread_t thread;
    if (!strcmp(name, "overrun"))
        MPI_Sendrecv(values, counts[2], MPI_INT, 0, 0, room, counts[2], MPI_INT, 0, 0,
                     MPI_COMM_SELF, MPI_STATUS_IGNORE);
    if (!strcmp(name, "race") && !pthread_create(&thread, NULL, scribble, room)) {
        scribble(room);
        pthread_join(thread, NULL);
    }
    free(values);
    free(room);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    sends_padding = argc > 1 && !strcmp(argv[1], "padding");
    commit_fault(argc > 1 ? argv[1] : "");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    for (int call = 0; call < CALLS_TO_GET_BUSY; call++) {
        if (sends_padding && call % 5 < 2)
            send_padding(counts[call % 3]);
        pass_on(counts[call % 3], 0, 0);
        add_up(counts[call % 3], 0);
    }
    for (size_t index = 0; index < sizeof counts / sizeof *counts; index++) {
        if (sends_padding)
            send_padding(counts[index]);
        pass_on(counts[index], 0, COMPUTING);
        add_up(counts[index], COMPUTING);
        put(counts[index]);
        use_file(counts[index]);
    }
    use_threads();
    MPI_Finalize();
    return EXIT_SUCCESS;
}
