/* MPICH's MPIX_ functions, as a prebuilt binary calls them. The standard ABI has none. */
/* ranks: 3 */
#include <dlfcn.h>
#include <mpi.h>

#include "support/check.h"
#include "support/errors.h"

#ifdef MPI_ABI_VERSION

int main(void)
{
    MPI_Init(NULL, NULL);
    CHECK(dlsym(RTLD_DEFAULT, "MPI_Init") && !dlsym(RTLD_DEFAULT, "MPIX_Comm_agree"));
    return MPI_Finalize();
}

#else

int MPIX_Comm_agree(MPI_Comm comm, int *flag);
int MPIX_Comm_failure_ack(MPI_Comm comm);
int MPIX_Comm_failure_get_acked(MPI_Comm comm, MPI_Group *group);
int MPIX_Comm_revoke(MPI_Comm comm);
int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm *newcomm);
int MPIX_GPU_query_support(int gpu_type, int *is_supported);
int MPIX_Query_cuda_support(void);
int MPIX_Request_is_complete(MPI_Request request);
int MPIX_Stream_create(MPI_Info info, int *stream);
int MPIX_Stream_progress(int stream);

enum { STREAM_NULL = 0x3c000000 };

static void test_nobody_has_failed(int rank)
{
    MPI_Comm survivors;
    MPI_Group failed;
    int flag = 0x1f & ~(1 << rank), likeness, size;
    MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
    CHECK_EQUAL(flag, 0x18);
    MPIX_Comm_failure_ack(MPI_COMM_WORLD);
    MPIX_Comm_failure_get_acked(MPI_COMM_WORLD, &failed);
    MPI_Group_size(failed, &size);
    CHECK_EQUAL(size, 0);
    MPI_Group_free(&failed);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    MPI_Comm_compare(MPI_COMM_WORLD, survivors, &likeness);
    CHECK_EQUAL(likeness, MPI_CONGRUENT);

    /* The handler of MPI_COMM_WORLD is still fatal. */
    MPI_Comm_set_errhandler(survivors, MPI_ERRORS_RETURN);
    CHECK_EQUAL(class_of(MPIX_Comm_revoke(survivors)), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_Comm_free(&survivors);
}

static void test_progress(int rank)
{
    MPI_Request request;
    int received = -1;
    MPI_Irecv(&received, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD, &request);
    CHECK(!MPIX_Request_is_complete(request));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, (rank + 2) % 3, 0, MPI_COMM_WORLD);
    while (!MPIX_Request_is_complete(request))
        MPIX_Stream_progress(STREAM_NULL);
    CHECK_EQUAL(received, (rank + 1) % 3);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(MPIX_Request_is_complete(request));
}

static void test_what_is_absent(void)
{
    int stream, is_supported = 1;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPIX_GPU_query_support(0, &is_supported), MPI_SUCCESS);
    CHECK(!is_supported && !MPIX_Query_cuda_support());
    CHECK_EQUAL(class_of(MPIX_GPU_query_support(3, &is_supported)), MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPIX_Stream_progress(0)), MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPIX_Stream_create(MPI_INFO_NULL, &stream)),
                MPI_ERR_UNSUPPORTED_OPERATION);
}

static void test_handler_of_cxx_bindings(void)
{
    const MPI_Errhandler throws = 0x54000002;
    MPI_Errhandler found;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, throws);
    CHECK_EQUAL(class_of(MPI_Send(NULL, 0, MPI_INT, 9, 0, MPI_COMM_SELF)), MPI_ERR_RANK);
    MPI_Comm_get_errhandler(MPI_COMM_SELF, &found);
    CHECK_EQUAL(found, throws);
}

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    test_nobody_has_failed(rank);
    test_progress(rank);
    test_what_is_absent();
    test_handler_of_cxx_bindings();
    return MPI_Finalize();
}

#endif
