/* What ranks and threads share through a file: the shared position, atomic mode, and the progress
 * of nonblocking calls. */
/* ranks: 1 2 4 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* threaded */
#include <pthread.h>
#include <sys/stat.h>

#include "files.h"

enum { RECORDS = 100, THREADS = 2, RANKS_MAX = 4, BLOCK = 1 << 15 };

static MPI_File file;

static MPI_Offset shared_position(void)
{
    MPI_Offset position;
    MPI_Barrier(MPI_COMM_WORLD);
    OK(MPI_File_get_position_shared(file, &position));
    MPI_Barrier(MPI_COMM_WORLD);
    return position;
}

static void *append_records(void *writer)
{
    for (int i = 0; i < RECORDS; i++) {
        int record[] = {*(int *)writer, i};
        MPI_Request request = MPI_REQUEST_NULL;
        OK(i % 2 ? MPI_File_write_shared(file, record, 2, MPI_INT, MPI_STATUS_IGNORE)
                 : MPI_File_iwrite_shared(file, record, 2, MPI_INT, &request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    return NULL;
}

static void test_shared_position(void)
{
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    int writers[THREADS] = {THREADS * rank, THREADS * rank + 1}, total = size * THREADS * RECORDS;
    pthread_t other;
    CHECK(!pthread_create(&other, NULL, append_records, &writers[1]));
    append_records(&writers[0]);
    pthread_join(other, NULL);
    CHECK_EQUAL(shared_position(), 2 * total);

    int records[RANKS_MAX * THREADS * RECORDS][2], next[RANKS_MAX * THREADS] = {};
    CHECK_EQUAL(read_directly(records, sizeof records, 0), total * sizeof *records);
    for (int i = 0; i < total; i++)
        CHECK_EQUAL(records[i][1], next[records[i][0]]++);

    int last[2];
    OK(MPI_File_seek_shared(file, -2, MPI_SEEK_END));
    if (rank == size - 1) {
        OK(MPI_File_read_shared(file, last, 2, MPI_INT, MPI_STATUS_IGNORE));
        CHECK_EQUAL(last[1], RECORDS - 1);
    }
    CHECK_EQUAL(shared_position(), 2 * total);
}

static void test_ordered(void)
{
    OK(MPI_File_set_view(file, 4, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    CHECK_EQUAL(shared_position(), 0);
    int own[RANKS_MAX] = {}, seen[RANKS_MAX * RANKS_MAX], total = size * (size - 1) / 2;
    for (int i = 0; i < rank; i++)
        own[i] = rank * (rank - 1) / 2 + i;
    OK(MPI_File_write_ordered(file, own, rank, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_ordered_begin(file, own, rank, MPI_INT));
    OK(MPI_File_write_ordered_end(file, own, MPI_STATUS_IGNORE));
    read_directly(seen, sizeof seen, 4);
    for (int i = 0; i < 2 * total; i++)
        CHECK_EQUAL(seen[i], i % total);

    OK(MPI_File_seek_shared(file, -2 * (MPI_Offset)total, MPI_SEEK_CUR));
    OK(MPI_File_read_ordered(file, seen, rank, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_ordered_begin(file, seen + rank, rank, MPI_INT));
    OK(MPI_File_read_ordered_end(file, seen + rank, MPI_STATUS_IGNORE));
    for (int i = 0; i < 2 * rank; i++)
        CHECK_EQUAL(seen[i], own[i % rank]);
}

/* Rank 0 stays outside the library until the others have used the position that it holds. */
static void test_passive_holder(void)
{
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    struct stat facts = {};
    if (rank > 0)
        OK(MPI_File_write_shared(file, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE));
    while (rank == 0 && !stat(path, &facts) && facts.st_size < size - 1)
        usleep(100);
    CHECK_EQUAL(shared_position(), size - 1);
}

/* Everybody rewrites the same scattered bytes, and nobody ever reads a mixture. */
static void test_atomic_mode(void)
{
    enum { PIECES = 50 };
    MPI_Datatype scattered;
    MPI_Type_vector(PIECES, 1, 3, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    OK(MPI_File_set_view(file, 0, MPI_INT, scattered, "native", MPI_INFO_NULL));
    MPI_Type_free(&scattered);
    int flag, values[2][PIECES];
    OK(MPI_File_set_atomicity(file, 1));
    OK(MPI_File_get_atomicity(file, &flag));
    CHECK(flag);
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < 2 * PIECES; i++)
            values[i / PIECES][i % PIECES] = (round * size + rank) * 2 + i / PIECES;
        MPI_Request request;
        OK(MPI_File_iwrite_at(file, 0, values[1], PIECES, MPI_INT, &request));
        OK(MPI_File_write_at_all(file, 0, values[0], PIECES, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, values[0], PIECES, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        for (int i = 1; i < PIECES; i++)
            CHECK_EQUAL(values[0][i], values[0][0]);
    }
    OK(MPI_File_set_atomicity(file, 0));
}

/* Each rank starts its collective writes only once the rank before has started its own, and has
 * finished an independent one. */
static void test_nonblocking(void)
{
    static int values[3][BLOCK], seen[3][BLOCK];
    for (int i = 0; i < 3 * BLOCK; i++)
        values[i / BLOCK][i % BLOCK] = i * size + rank;
    set_comb_view(file, 256, MPI_INT, "native");
    MPI_Request requests[3];
    MPI_Status statuses[2];
    if (rank > 0)
        MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    OK(MPI_File_iwrite_all(file, values[0], BLOCK, MPI_INT, &requests[0]));
    OK(MPI_File_iwrite_all(file, values[1], BLOCK, MPI_INT, &requests[1]));
    OK(MPI_File_iwrite(file, values[2], BLOCK, MPI_INT, &requests[2]));
    OK(MPI_Wait(&requests[2], MPI_STATUS_IGNORE));
    if (rank < size - 1)
        MPI_Send(NULL, 0, MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD);
    OK(MPI_Waitall(2, requests, statuses));
    OK(MPI_File_read_at_all(file, 0, seen, 3 * BLOCK, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(!memcmp(seen, values, sizeof seen));
}

static void test_sequential_append(void)
{
    MPI_File first = file;
    OK(MPI_File_set_size(first, 10));
    OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND,
                     MPI_INFO_NULL, &file));
    CHECK_CLASS(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE),
                MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_write_ordered(file, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                         MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    file = first;
    int ranks[RANKS_MAX];
    CHECK_EQUAL(read_directly(ranks, sizeof ranks, 10 + size), size * sizeof(int));
    CHECK_EQUAL(ranks[rank], rank);
}

int main(void)
{
    start_job("sharing");
    CHECK(size <= RANKS_MAX);
    file = open_scratch();
    test_shared_position();
    test_ordered();
    test_passive_holder();
    test_atomic_mode();
    test_nonblocking();
    test_sequential_append();
    OK(MPI_File_close(&file));
    MPI_Finalize();
    return 0;
}
