/* external32 and representations of the program's own, as bytes in the file and on the way back. */
/* ranks: 1 3 */
#include <stddef.h>

#include "files.h"

enum { STORED_INT = 3 };

static int failing;

/* This representation keeps an int in three bytes, the least significant first. */
static int extent_of(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    CHECK(type == MPI_INT && state == &failing);
    *extent = STORED_INT;
    return MPI_SUCCESS;
}

static int store(void *memory, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset position,
                 void *state)
{
    CHECK(type == MPI_INT);
    for (MPI_Count i = 0; i < count; i++)
        for (int k = 0; k < STORED_INT; k++)
            ((uint8_t *)file)[i * STORED_INT + k] =
                (uint8_t)(((int *)memory)[position + i] >> 8 * k);
    return *(int *)state;
}

static int load(void *memory, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset position,
                void *state)
{
    CHECK(type == MPI_INT);
    const uint8_t *bytes = file;
    for (MPI_Count i = 0; i < count; i++, bytes += STORED_INT)
        ((int *)memory)[position + i] = bytes[0] | bytes[1] << 8 | bytes[2] << 16;
    return *(int *)state;
}

static void test_external32(void)
{
    typedef struct {
        short small;
        double real;
    } Record;
    MPI_Datatype record;
    MPI_Type_create_struct(2, (int[]){1, 1},
                           (MPI_Aint[]){offsetof(Record, small), offsetof(Record, real)},
                           (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE}, &record);
    MPI_Type_commit(&record);
    MPI_File file = open_scratch();
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
    Record out = {(short)(0x100 + rank), -2.0}, in[2] = {};
    OK(MPI_File_write_ordered(file, &out, 1, record, MPI_STATUS_IGNORE));
    unsigned char bytes[10], expected[10] = {1, (unsigned char)rank, 0xC0};
    CHECK_EQUAL(read_directly(bytes, sizeof bytes, (off_t)10 * rank), 10);
    CHECK(!memcmp(bytes, expected, sizeof bytes));

    /* The file ends inside the second record's double, which does not count. */
    MPI_Status status;
    int elements;
    OK(MPI_File_set_size(file, 10 * size + 5));
    OK(MPI_File_read_at_all(file, (MPI_Offset)10 * (size - 1), in, 2, record, &status));
    MPI_Get_elements(&status, record, &elements);
    CHECK_EQUAL(elements, 3);
    CHECK(in[0].small == 0x100 + size - 1 && in[0].real == -2.0);

    /* A view of portable types scales with them: a long has four bytes. */
    MPI_Aint extent;
    MPI_Offset offset;
    set_comb_view(file, 1, MPI_LONG, "external32");
    OK(MPI_File_get_type_extent(file, MPI_LONG, &extent));
    CHECK_EQUAL(extent, 4);
    OK(MPI_File_get_byte_offset(file, 2, &offset));
    CHECK_EQUAL(offset, 4 * (2 * size + rank));
    OK(MPI_File_close(&file));
    MPI_Type_free(&record);
}

/* The last rank has several batches to convert, and the others go on aggregating for it. */
static void test_own(void)
{
    OK(MPI_Register_datarep_c("three", load, store, extent_of, &failing));
    CHECK_CLASS(MPI_Register_datarep_c("three", load, store, extent_of, NULL), MPI_ERR_DUP_DATAREP);
    MPI_File file = open_scratch();
    set_hint(file, "romio_cb_write", "enable");
    set_hint(file, "romio_cb_read", "enable");
    set_comb_view(file, 1000, MPI_INT, "three");
    int count = rank == size - 1 ? 3000000 : 1500;
    int *values = malloc((size_t)count * sizeof *values);
    if (!values)
        abort();
    for (int i = 0; i < count; i++)
        values[i] = i + rank;
    MPI_Status status;
    OK(MPI_File_write_all(file, values, count, MPI_INT, &status));
    CHECK_EQUAL(count_in(&status, MPI_INT), count);
    unsigned char bytes[STORED_INT];
    read_directly(bytes, sizeof bytes, (off_t)STORED_INT * 1000 * (size + rank));
    CHECK_EQUAL(bytes[0] | bytes[1] << 8 | bytes[2] << 16, 1000 + rank);

    MPI_Request request;
    memset(values, 0, (size_t)count * sizeof *values);
    OK(MPI_File_iread_at_all(file, 0, values, count, MPI_INT, &request));
    OK(MPI_Wait(&request, &status));
    CHECK_EQUAL(count_in(&status, MPI_INT), count);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(values[i], i + rank);

    failing = rank == 0 ? MPI_ERR_OTHER : MPI_SUCCESS;
    CHECK_CLASS(MPI_File_write_all(file, values, 9, MPI_INT, &status),
                failing ? MPI_ERR_CONVERSION : MPI_SUCCESS);
    CHECK_EQUAL(count_in(&status, MPI_INT), failing ? 0 : 9);
    CHECK_CLASS(MPI_File_read_at_all(file, 0, values, 9, MPI_INT, &status),
                failing ? MPI_ERR_CONVERSION : MPI_SUCCESS);
    free(values);

    char name[MPI_MAX_DATAREP_STRING];
    MPI_Offset displacement;
    MPI_Datatype etype, filetype;
    int bytes_in_filetype;
    OK(MPI_File_get_view(file, &displacement, &etype, &filetype, name));
    OK(MPI_File_close(&file));
    MPI_Type_size(filetype, &bytes_in_filetype);
    CHECK(!displacement && etype == MPI_INT && !strcmp(name, "three"));
    CHECK_EQUAL(bytes_in_filetype, 1000 * sizeof(int));
    MPI_Type_free(&filetype);
}

int main(void)
{
    start_job("representations");
    test_external32();
    test_own();
    MPI_Finalize();
    return 0;
}
