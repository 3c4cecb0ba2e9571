/* Handles as integers, statuses as Fortran has them, and what the ABI says of itself. */
/* ranks: 1 */
#include <limits.h>
#include <string.h>

#include "support/check.h"
#include "support/errors.h"

#define CHECK_ROUND_TRIP(Kind, handle)                                                             \
    CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle))

static void test_handles(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, comm, &request);
    CHECK_ROUND_TRIP(Comm, comm);
    CHECK_ROUND_TRIP(Request, request);
    CHECK_ROUND_TRIP(Type, MPI_DOUBLE_INT);
    CHECK_ROUND_TRIP(File, MPI_FILE_NULL);
    CHECK_ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
    CHECK_EQUAL(MPI_Comm_toint(MPI_COMM_WORLD), (intptr_t)MPI_COMM_WORLD);
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}

static void test_file_handle_is_positive(void)
{
    MPI_File file;
    CHECK(!MPI_File_open(MPI_COMM_SELF, "/proc/self/exe", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    CHECK(MPI_File_toint(file) > 0);
    CHECK_ROUND_TRIP(File, file);
    MPI_File_close(&file);
}

static void test_sizes_too_large_for_int(void)
{
    MPI_Datatype large;
    MPI_Count wide;
    int narrow;
    MPI_Type_contiguous(INT_MAX, MPI_SHORT, &large);
    MPI_Type_size_c(large, &wide);
    MPI_Type_size(large, &narrow);
    CHECK(wide == 2LL * INT_MAX && narrow == MPI_UNDEFINED);
    MPI_Type_free(&large);
}

static void check_and_free(MPI_Info info, const char *key, const char *expected)
{
    char value[16];
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK(found && !strcmp(value, expected));
    MPI_Info_free(&info);
}

static void test_queries(void)
{
    MPI_Info info;
    int16_t yes, no;
    int is_set;
    MPI_Abi_get_info(&info);
    check_and_free(info, "mpi_count_size", "8");
    MPI_Abi_get_fortran_info(&info);
    CHECK_EQUAL(class_of(MPI_Abi_set_fortran_info(info)), MPI_ERR_ABI);
    check_and_free(info, "mpi_real8_supported", "true");
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set);
    CHECK(is_set && yes == 1 && no == 0);
    CHECK_EQUAL(class_of(MPI_Abi_get_fortran_booleans(3, &yes, &no, &is_set)), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Pcontrol(2, "anything"), MPI_SUCCESS);
}

static void test_own_abi(void)
{
    int major, minor;
    MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#else
    CHECK(major == -1 && minor == -1);
    CHECK_EQUAL(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_SELF)), MPI_COMM_SELF);

    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4}, back;
    MPI_Fint array[MPI_F_STATUS_SIZE];
    MPI_F08_status record;
    MPI_Count count;
    MPI_Status_set_elements_c(&status, MPI_BYTE, 5LL << 32);
    MPI_Status_c2f(&status, array);
    MPI_Status_f2f08(array, &record);
    MPI_Status_f082c(&record, &back);
    MPI_Get_count_c(&back, MPI_BYTE, &count);
    CHECK(array[MPI_F_SOURCE] == 3 && record.MPI_TAG == 4 && count == 5LL << 32);
    CHECK_EQUAL(class_of(MPI_Status_f2c(MPI_F_STATUS_IGNORE, &back)), MPI_ERR_ARG);
#endif
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    test_handles();
    test_file_handle_is_positive();
    test_sizes_too_large_for_int();
    test_queries();
    test_own_abi();
    return MPI_Finalize();
}
