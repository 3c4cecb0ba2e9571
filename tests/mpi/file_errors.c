/* Bad arguments, missing files, full disks and short writes: the right class, an honest count, and
 * no rank left waiting. */
/* ranks: 1 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "files.h"
#include "support/descriptors.h"

enum { PIECE = 10, LENGTH = 5000, LIMIT = 3333 };
static char data[LENGTH];

static int try_open(const char *name, int mode)
{
    MPI_File file;
    int code = MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
    if (code == MPI_SUCCESS)
        OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
    return code;
}

static void test_opening(void)
{
    int fresh = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
    CHECK_CLASS(try_open(path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_CLASS(try_open(path, MPI_MODE_CREATE), MPI_ERR_AMODE);
    CHECK_CLASS(try_open(path, MPI_MODE_CREATE | MPI_MODE_RDONLY), MPI_ERR_AMODE);
    CHECK_CLASS(try_open(path, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE);
    if (size > 1) {
        CHECK_CLASS(try_open(path, rank ? fresh : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);
        CHECK_CLASS(try_open(rank == 1 ? "missing/file" : path, fresh), MPI_ERR_NO_SUCH_FILE);
    }
    OK(try_open(path, fresh));
    CHECK_CLASS(try_open(path, fresh), MPI_ERR_FILE_EXISTS);

    MPI_File file;
    OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE,
                     MPI_INFO_NULL, &file));
    CHECK_CLASS(MPI_File_write_all(file, data, 1, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_set_size(file, 1), MPI_ERR_READ_ONLY);
    OK(MPI_File_close(&file));
    CHECK(access(path, F_OK) != 0);
}

static void test_without_descriptors(void)
{
    int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    struct rlimit usual;
    CHECK(!getrlimit(RLIMIT_NOFILE, &usual));
    if (rank == size - 1)
        CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){exhausted_limit(), usual.rlim_max}));
    CHECK_CLASS(try_open(path, mode), MPI_ERR_IO);
    CHECK(!setrlimit(RLIMIT_NOFILE, &usual));
    OK(try_open(path, mode));
}

static void test_arguments(void)
{
    MPI_File file = open_scratch();
    MPI_Status status;
    CHECK_CLASS(MPI_File_set_view(file, -1, MPI_INT, MPI_INT, "native", MPI_INFO_NULL),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE);
    CHECK_CLASS(
        MPI_File_set_view(file, 0, MPI_INT, MPI_INT, rank ? "native" : "none", MPI_INFO_NULL),
        MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_CLASS(MPI_File_set_size(file, rank), size > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
    CHECK_CLASS(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_seek_shared(file, -1, MPI_SEEK_END), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_at(file, INT64_MAX, data, 2, MPI_BYTE, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_read_all_end(file, data, &status), MPI_ERR_IO);

    set_comb_view(file, 1, MPI_INT, "native");
    CHECK_CLASS(MPI_File_write(file, data, 3, MPI_BYTE, &status), MPI_ERR_TYPE);
    if (size > 1)
        CHECK_CLASS(MPI_File_read_at(file, INT64_MAX / 4 - 1, data, 1, MPI_INT, &status),
                    MPI_ERR_ARG);

    /* One rank's mistake does not stop the others. */
    CHECK_CLASS(MPI_File_write_at_all(file, rank ? 0 : -1, data, 100, MPI_INT, &status),
                rank ? MPI_SUCCESS : MPI_ERR_ARG);
    CHECK_EQUAL(count_in(&status, MPI_INT), rank ? 100 : 0);
    CHECK_CLASS(MPI_File_write_ordered(file, data, rank ? 4 : 3, MPI_BYTE, &status),
                rank ? MPI_SUCCESS : MPI_ERR_TYPE);
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_CLASS(MPI_File_iwrite_at_all(file, rank ? 0 : -1, data, 100, MPI_INT, &request),
                rank ? MPI_SUCCESS : MPI_ERR_ARG);
    OK(MPI_Wait(&request, &status));
    OK(MPI_File_close(&file));
}

/* The same, for arguments that are wrong on their face. Rank 0 still aggregates for the others. */
static void test_one_bad_argument(void)
{
    MPI_File file;
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_CLASS(
        MPI_File_open(MPI_COMM_WORLD, rank ? path : NULL, MPI_MODE_RDONLY, MPI_INFO_NULL, &file),
        MPI_ERR_ARG);
    file = open_scratch();
    MPI_Datatype type = rank ? MPI_BYTE : MPI_DATATYPE_NULL;
    int count = rank ? PIECE : -1;
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_BYTE, type, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_set_info(file, rank ? MPI_INFO_NULL : MPI_Info_fromint(-1)),
                rank ? MPI_SUCCESS : MPI_ERR_INFO);
    set_hint(file, "romio_cb_write", "enable");
    set_hint(file, "romio_cb_read", "enable");
    char sent[PIECE], seen[PIECE] = {};
    memset(sent, rank, PIECE);
    MPI_Offset own = (MPI_Offset)rank * PIECE;
    CHECK_CLASS(MPI_File_write_at_all(file, own, sent, count, MPI_BYTE, &status),
                rank ? MPI_SUCCESS : MPI_ERR_COUNT);
    CHECK_CLASS(MPI_File_iread_at_all(file, own, seen, PIECE, type, &request),
                rank ? MPI_SUCCESS : MPI_ERR_TYPE);
    OK(MPI_Wait(&request, &status));
    CHECK(!memcmp(sent, seen, PIECE));
    CHECK_CLASS(MPI_File_write_ordered(file, sent, count, MPI_BYTE, &status),
                rank ? MPI_SUCCESS : MPI_ERR_COUNT);
    CHECK_CLASS(MPI_File_read_ordered_begin(file, seen, PIECE, type),
                rank ? MPI_SUCCESS : MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_read_ordered_end(file, seen, &status), rank ? MPI_SUCCESS : MPI_ERR_IO);

    /* Rank 0 forgets to end one split call before it begins another. */
    OK(MPI_File_write_all_begin(file, sent, 0, MPI_BYTE));
    if (rank)
        OK(MPI_File_write_all_end(file, sent, &status));
    CHECK_CLASS(MPI_File_write_all_begin(file, sent, 0, MPI_BYTE), rank ? MPI_SUCCESS : MPI_ERR_IO);
    OK(MPI_File_write_all_end(file, sent, &status));
    OK(MPI_File_close(&file));
}

/* Overlapping pieces may be read but not written, and pieces out of order neither. */
static void test_disorderly_views(void)
{
    MPI_Datatype overlapping, backwards;
    MPI_Type_create_indexed_block(2, 3, (int[]){0, 1}, MPI_CHAR, &overlapping);
    MPI_Type_create_indexed_block(2, 1, (int[]){3, 0}, MPI_CHAR, &backwards);
    MPI_Type_commit(&overlapping);
    MPI_Type_commit(&backwards);
    MPI_File file = open_scratch(), reader;
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_CHAR, overlapping, "native", MPI_INFO_NULL),
                MPI_ERR_IO);
    OK(MPI_File_write_at_all(file, 0, "abcdefg", rank ? 0 : 7, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &reader));
    CHECK_CLASS(MPI_File_set_view(reader, 0, MPI_CHAR, backwards, "native", MPI_INFO_NULL),
                MPI_ERR_IO);
    OK(MPI_File_set_view(reader, 0, MPI_CHAR, overlapping, "native", MPI_INFO_NULL));
    char seen[13] = {};
    OK(MPI_File_read_all(reader, seen, 12, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK(!strcmp(seen, "abcbcdefgfg"));
    OK(MPI_File_close(&reader));
    OK(MPI_File_close(&file));
    MPI_Type_free(&overlapping);
    MPI_Type_free(&backwards);
}

/* Whatever the filetype's extent, a write is taken if and only if no copy of the filetype up to its
 * own overlaps another. */
static void test_overlapping_copies(void)
{
    enum { CASES = 60, WIDTH = 24, COPIES = 8, EXTENTS = 9, ORIGIN = COPIES * EXTENTS };
    MPI_File file = open_scratch();
    uint64_t seed = 7;
    for (int i = 0; i < CASES; i++) {
        int offsets[WIDTH], count = 0, extent = (int)random_below(&seed, 2 * EXTENTS) - EXTENTS;
        for (int at = 0; at < WIDTH; at += 1 + (int)random_below(&seed, WIDTH))
            offsets[count++] = at;
        MPI_Datatype bytes, filetype;
        MPI_Type_create_indexed_block(count, 1, offsets, MPI_BYTE, &bytes);
        MPI_Type_create_resized(bytes, 0, extent, &filetype);
        MPI_Type_commit(&filetype);
        OK(MPI_File_set_view(file, ORIGIN, MPI_BYTE, filetype, "native", MPI_INFO_NULL));
        int uses[2 * ORIGIN + WIDTH] = {}, overlaps = 0;
        for (int copy = 0; copy < COPIES; copy++) {
            for (int piece = 0; piece < count; piece++)
                overlaps += uses[ORIGIN + copy * extent + offsets[piece]]++;
            CHECK_CLASS(MPI_File_write(file, data, count, MPI_BYTE, MPI_STATUS_IGNORE),
                        overlaps ? MPI_ERR_IO : MPI_SUCCESS);
        }
        MPI_Type_free(&bytes);
        MPI_Type_free(&filetype);
    }
    OK(MPI_File_close(&file));
}

static void test_failed_write_takes_no_space(void)
{
    enum { BYTES = 8 << 20 };
    void *unreadable = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                     &file));
    OK(MPI_File_write_at_all(file, 0, data, PIECE, MPI_BYTE, MPI_STATUS_IGNORE));
    if (rank == size - 1)
        CHECK_CLASS(MPI_File_write_at(file, BYTES, unreadable, BYTES, MPI_BYTE, MPI_STATUS_IGNORE),
                    MPI_ERR_BUFFER);
    OK(MPI_File_close(&file));
    struct stat facts;
    CHECK(!stat(path, &facts));
    CHECK_EQUAL(facts.st_size, PIECE);
    CHECK(facts.st_blocks < BYTES / 2 / S_BLKSIZE);
    OK(try_open(path, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE));
    munmap(unreadable, BYTES);
}

static void test_full_disk(const char *gathering)
{
    MPI_File file;
    MPI_Status status;
    MPI_Request request;
    OK(MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    set_hint(file, "romio_cb_write", gathering);
    set_comb_view(file, PIECE, MPI_BYTE, "native");
    CHECK_CLASS(MPI_File_write(file, data, LENGTH, MPI_BYTE, &status), MPI_ERR_NO_SPACE);
    CHECK_EQUAL(count_in(&status, MPI_BYTE), 0);

    /* A rank with nothing to write is not concerned, even as the aggregator that failed. */
    CHECK_CLASS(MPI_File_write_all(file, data, rank ? LENGTH : 0, MPI_BYTE, &status),
                rank ? MPI_ERR_NO_SPACE : MPI_SUCCESS);
    CHECK_EQUAL(count_in(&status, MPI_BYTE), 0);
    OK(MPI_File_iwrite_all(file, data, LENGTH, MPI_BYTE, &request));
    CHECK_CLASS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
    OK(MPI_File_close(&file));
}

static void test_short_write(const char *gathering, const char *datarep)
{
    MPI_File file = open_scratch();
    set_hint(file, "romio_cb_write", gathering);
    set_hint(file, "cb_buffer_size", "256");
    set_comb_view(file, PIECE, MPI_BYTE, datarep);
    memset(data, 1 + rank, sizeof data);

    struct rlimit usual;
    CHECK(!getrlimit(RLIMIT_FSIZE, &usual));
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, usual.rlim_max}));
    MPI_Status status;
    int code = MPI_File_write_all(file, data, LENGTH, MPI_BYTE, &status);
    int resizing = MPI_File_preallocate(file, (MPI_Offset)2 * LIMIT);
    CHECK(!setrlimit(RLIMIT_FSIZE, &usual));
    CHECK_CLASS(code, MPI_ERR_NO_SPACE);
    CHECK_CLASS(resizing, MPI_ERR_NO_SPACE);

    CHECK_EQUAL(read_directly(data, sizeof data, 0), LIMIT);
    int own = 0;
    for (int i = 0; i < LIMIT; i++) {
        CHECK_EQUAL(data[i], 1 + i / PIECE % size);
        own += i / PIECE % size == rank;
    }
    CHECK_EQUAL(count_in(&status, MPI_BYTE), own);
    OK(MPI_File_close(&file));
}

int main(void)
{
    start_job("errors");
    signal(SIGXFSZ, SIG_IGN);
    test_opening();
    test_arguments();
    test_one_bad_argument();
    test_disorderly_views();
    test_without_descriptors();
    test_overlapping_copies();
    test_failed_write_takes_no_space();
    test_full_disk("enable");
    test_full_disk("disable");
    test_short_write("enable", "native");
    test_short_write("enable", "external32");
    test_short_write("disable", "native");
    MPI_Finalize();
    return 0;
}
