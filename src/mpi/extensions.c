/* What binaries built for MPICH import beyond the standard. */
#include "abi.h"
#include "base/fatal.h"
#include "base/lock.h"
#include "memory/cuda_driver.h"
#include "mpi/bodies.h"
#include "mpi/comm.h"
#include "mpi/request.h"
#include "mpi/runtime.h"

#ifdef ABI_MPICH

enum { DEVICE_CUDA = 0, DEVICE_KINDS = 3, STREAM_NULL = 0x3c000000 };

int mpi_unsupported(void)
{
    return fail(MPI_ERR_UNSUPPORTED_OPERATION, "Dunlin does not offer this extension");
}

/* Fault tolerance. A failed process ends its job, so a caller's communicator has none. */

int mpi_comm_failure_ack(Comm *comm)
{
    (void)comm;
    return MPI_SUCCESS;
}

int mpi_comm_get_failed(Comm *comm, Group **failedgrp)
{
    (void)comm;
    *failedgrp = group_export(group_retain(&group_empty));
    return MPI_SUCCESS;
}

int mpi_comm_shrink(Comm *comm, Comm **newcomm)
{
    return mpi_comm_split(comm, 0, comm->rank, newcomm);
}

int mpi_comm_agree(Comm *comm, int *flag)
{
    Datatype *type;
    Op *op;
    TRY(datatype_from_handle(MPI_INT, &type));
    TRY(op_from_handle(MPI_BAND, &op));
    return mpi_allreduce(&(int){*flag}, flag, 1, type, op, comm);
}

/* Questions about what the library can do */

int mpi_comm_test_threadcomm(Comm *comm, int *flag)
{
    (void)comm;
    *flag = false;
    return MPI_SUCCESS;
}

int mpi_takes_cuda_memory(void)
{
    return cuda_is_available();
}

int mpi_takes_other_device_memory(void)
{
    return false;
}

int mpi_gpu_query_support(int gpu_type, int *is_supported)
{
    if (gpu_type < 0 || gpu_type >= DEVICE_KINDS)
        return fail(MPI_ERR_ARG, "%d is no kind of GPU", gpu_type);
    *is_supported = gpu_type == DEVICE_CUDA && mpi_takes_cuda_memory();
    return MPI_SUCCESS;
}

/* Progress apart from completion */

int mpi_stream_progress(int stream)
{
    if (stream != STREAM_NULL)
        return fail(MPI_ERR_ARG, "the stream is not MPIX_STREAM_NULL, which is the only one");
    core_poll(endpoint);
    return MPI_SUCCESS;
}

int mpi_request_is_complete(uint32_t handle)
{
    Request *request;
    lock_enter();
    bool is_complete = HANDLE_OF(MPI_Request, handle) == MPI_REQUEST_NULL ||
                       request_from_handle(HANDLE_OF(MPI_Request, handle), &request) ||
                       request->stage == REQUEST_INACTIVE ||
                       operation_has_ended(&request->operation);
    lock_leave();
    return is_complete;
}

/* MPICH's C++ bindings call these after they have registered a C++ function as if it were a C one.
 * They return nothing, and calling that function would crash. */

[[noreturn]] static void refuse_cxx_callback(const char *use)
{
    fatal("the C++ bindings that MPI 3.0 removed cannot make %s here; use the C call", use);
}

EXPORT void MPII_Errhandler_set_cxx(void)
{
    refuse_cxx_callback("an error handler");
}

EXPORT void MPII_Keyval_set_proxy(void)
{
    refuse_cxx_callback("an attribute key");
}

EXPORT void MPII_Op_set_cxx(void)
{
    refuse_cxx_callback("a reduction operation");
}

#endif
