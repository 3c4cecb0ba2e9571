/* Accesses that outgrow every buffer on their way, a file that is nearly all hole, and hints. */
/* ranks: 2 */
#include <sys/stat.h>

#include "files.h"

enum { COUNT = 2500000, PIECE = 100 };

static void test_scattered_on_both_sides(const char *gathering)
{
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT64_T, 0, 2 * sizeof(int64_t), &spaced);
    MPI_Type_commit(&spaced);
    int64_t (*pairs)[2] = calloc(COUNT, sizeof *pairs);
    if (!pairs)
        abort();
    for (int i = 0; i < COUNT; i++)
        pairs[i][0] = (i / PIECE * size + rank) * PIECE + i % PIECE;

    MPI_File file = open_scratch();
    set_hint(file, "romio_cb_write", gathering);
    set_hint(file, "romio_cb_read", gathering);
    set_hint(file, "cb_buffer_size", "4000000");
    set_comb_view(file, PIECE, MPI_INT64_T, "native");
    MPI_Status status;
    OK(MPI_File_write_all(file, &pairs[0][0], COUNT, spaced, &status));
    CHECK_EQUAL(count_in(&status, spaced), COUNT);
    OK(MPI_File_read_at_all(file, 0, &pairs[0][1], COUNT, spaced, &status));
    CHECK_EQUAL(count_in(&status, spaced), COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(pairs[i][1], pairs[i][0]);
    int64_t *words = *pairs;
    CHECK_EQUAL(read_directly(words, COUNT * sizeof *pairs, 0), COUNT * sizeof *pairs);
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQUAL(words[i], i);
    OK(MPI_File_close(&file));
    MPI_Type_free(&spaced);
    free(pairs);
}

/* With windows so small, walking over the holes would take hours. */
static void test_sparse(void)
{
    MPI_Aint gap = (MPI_Aint)1 << 36;
    MPI_Datatype sparse;
    MPI_Type_create_resized(MPI_INT, 0, gap, &sparse);
    MPI_Type_commit(&sparse);
    MPI_File file = open_scratch();
    set_hint(file, "romio_cb_write", "enable");
    set_hint(file, "cb_buffer_size", "64");
    OK(MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, sparse, "native",
                         MPI_INFO_NULL));
    int out[] = {rank, 10 + rank, 20 + rank}, in[3];
    OK(MPI_File_write_all(file, out, 3, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 0, in, 3, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(!memcmp(in, out, sizeof in));
    CHECK_EQUAL(read_directly(in, sizeof in, 2 * gap), 2 * sizeof(int));
    CHECK(in[0] == 20 && in[1] == 21);
    OK(MPI_File_close(&file));
    MPI_Type_free(&sparse);
}

static void check_hint(MPI_File file, const char *key, const char *expected)
{
    MPI_Info info;
    char value[64];
    int length = sizeof value, found;
    OK(MPI_File_get_info(file, &info));
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK(found && !strcmp(value, expected));
    MPI_Info_free(&info);
}

static void test_hints_and_sizes(void)
{
    MPI_Info info;
    MPI_File file;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0600");
    MPI_Info_set(info, "cb_buffer_size", rank ? "1" : "2500");
    MPI_Info_set(info, "striping_unit", "1000");
    MPI_Info_set(info, "cb_nodes", "-5");
    MPI_Info_set(info, "collective_buffering", "false");
    OK(MPI_File_open(MPI_COMM_WORLD, path,
                     MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    MPI_Info_free(&info);
    check_hint(file, "filename", path);
    check_hint(file, "cb_buffer_size", "2000");
    check_hint(file, "striping_unit", "1000");
    check_hint(file, "file_perm", "0600");
    check_hint(file, "cb_nodes", "2");
    check_hint(file, "romio_cb_write", "disable");
    struct stat facts;
    CHECK(!stat(path, &facts));
    CHECK_EQUAL(facts.st_mode & 0777, 0600);

    MPI_Offset bytes;
    char seen[4];
    OK(MPI_File_write_at(file, rank, &"ab"[rank], 1, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_preallocate(file, 5000));
    OK(MPI_File_preallocate(file, 10));
    OK(MPI_File_sync(file));
    OK(MPI_File_get_size(file, &bytes));
    CHECK_EQUAL(bytes, 5000);
    read_directly(seen, sizeof seen, 0);
    CHECK(!strcmp(seen, "ab"));

    /* The right file is deleted from wherever the program has gone. */
    int home = open(".", O_RDONLY);
    CHECK(home >= 0 && !chdir("/"));
    OK(MPI_File_close(&file));
    CHECK(faccessat(home, path, F_OK, 0) != 0);
    close(home);
}

int main(void)
{
    start_job("large");
    test_scattered_on_both_sides("enable");
    test_scattered_on_both_sides("disable");
    test_sparse();
    test_hints_and_sizes();
    MPI_Finalize();
    return 0;
}
