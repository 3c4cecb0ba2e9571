/* Sends and receives, blocking and not. A send that can leave at once needs no request. */
#include "mpi/point_to_point.h"

#include <inttypes.h>

#include "mpi/bodies.h"

NOINLINE int route_check_slowly(const void *address, MPI_Count count, const Datatype *type,
                                bool receiving, const Comm *comm, int rank, int tag, Buffer *buffer)
{
    TRY(receiving ? check_source(comm, rank, tag) : check_destination(comm, rank, tag));
    /* Programs written for MPICH rely on an empty message needing no datatype. */
    if (!type)
        return count ? handle_refuse(KIND_DATATYPE, 0, true) : MPI_SUCCESS;
    return datatype_buffer(type, address, rank == MPI_PROC_NULL ? 0 : count, buffer);
}

/* The envelope reads as MPI_PROC_NULL, MPI_ANY_TAG and no bytes. */
COLD static void end_at_once(Operation *operation)
{
    Tag nobody = {0, (uint64_t)MPI_PROC_NULL << 32 | (uint32_t)MPI_ANY_TAG};
    *operation = (Operation){.envelope.tag = nobody, .progress = OPERATION_DONE};
}

bool try_send(Route route)
{
    return LIKELY(route.rank >= 0) &&
           core_try_send(endpoint, peer_map_at(&route.comm->peers, route.rank),
                         comm_tag(route.comm, route.tag), route.buffer);
}

void send_start(Operation *send, Route route, int flags)
{
    if (UNLIKELY(route.rank == MPI_PROC_NULL)) {
        end_at_once(send);
        return;
    }
    buffer_retain(route.buffer);
    core_send(endpoint, send, peer_map_at(&route.comm->peers, route.rank),
              comm_tag(route.comm, route.tag), route.buffer, flags);
}

void receive_start(Operation *receive, Route route, int flags)
{
    if (UNLIKELY(route.rank == MPI_PROC_NULL)) {
        end_at_once(receive);
        return;
    }
    buffer_retain(route.buffer);
    core_receive(endpoint, receive, comm_pattern(route.comm, route.rank, route.tag), route.buffer,
                 flags);
}

void send_report(const Operation *send, MPI_Status *status)
{
    status_set_empty(status);
    if (UNLIKELY(send->progress == OPERATION_CANCELLED) && status != MPI_STATUS_IGNORE)
        status_set_cancelled(status, true);
}

COLD static int report_truncation(const Operation *receive, MPI_Status *status)
{
    Tag tag = receive->envelope.tag;
    status_set_envelope(status, tag, receive->buffer.length);
    return fail(MPI_ERR_TRUNCATE,
                "a message of %" PRIu64 " bytes from rank %d (tag %d) does not fit the buffer of "
                "%" PRIu64,
                receive->envelope.length, (int)(tag.low >> 32), (int)(uint32_t)tag.low,
                receive->buffer.length);
}

int receive_report(const Operation *receive, MPI_Status *status)
{
    if (UNLIKELY(receive->progress == OPERATION_CANCELLED))
        send_report(receive, status);
    else if (UNLIKELY(receive->envelope.length > receive->buffer.length))
        return report_truncation(receive, status);
    else
        status_set_envelope(status, receive->envelope.tag, receive->envelope.length);
    return MPI_SUCCESS;
}

/* Waits for a receive, reports it and releases it. */
static int receive_finish(Operation *receive, MPI_Status *status)
{
    CORE_WAIT_FOR_OPERATION(endpoint, receive);
    buffer_release(receive->buffer);
    return receive_report(receive, status);
}

NOINLINE static void send_and_wait(Route route, int flags)
{
    Operation send;
    send_start(&send, route, flags);
    CORE_WAIT_FOR_OPERATION(endpoint, &send);
    buffer_release(send.buffer);
}

NOINLINE static Request *send_with_request(Route route, int flags)
{
    Request *request = request_take(REQUEST_SEND, &route.comm->object);
    send_start(&request->operation, route, flags | CORE_UNATTENDED);
    return request;
}

/* For a slow path, so that the fast one beside it can keep the route in registers. */
static inline Route copy_of(const Route *route)
{
    Buffer buffer = {route->buffer.base, route->buffer.layout, route->buffer.length};
    return (Route){buffer, route->comm, route->rank, route->tag};
}

int mpi_send(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag, Comm *comm)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    if (UNLIKELY(!try_send(route)))
        send_and_wait(copy_of(&route), 0);
    return MPI_SUCCESS;
}

int mpi_ssend(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag, Comm *comm)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    send_and_wait(route, CORE_SYNCHRONOUS);
    return MPI_SUCCESS;
}

int mpi_isend(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag, Comm *comm,
              Request **request)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    *request = LIKELY(try_send(route)) ? request_finished() : send_with_request(copy_of(&route), 0);
    return MPI_SUCCESS;
}

int mpi_issend(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag, Comm *comm,
               Request **request)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    *request = send_with_request(route, CORE_SYNCHRONOUS);
    return MPI_SUCCESS;
}

int mpi_recv(void *buf, MPI_Count count, Datatype *datatype, int source, int tag, Comm *comm,
             MPI_Status *status)
{
    Route route;
    TRY(route_receive(buf, count, datatype, source, tag, comm, &route));
    Operation receive;
    receive_start(&receive, route, 0);
    return receive_finish(&receive, status);
}

int mpi_irecv(void *buf, MPI_Count count, Datatype *datatype, int source, int tag, Comm *comm,
              Request **request)
{
    Route route;
    TRY(route_receive(buf, count, datatype, source, tag, comm, &route));
    *request = request_take(REQUEST_RECEIVE, &comm->object);
    receive_start(&(*request)->operation, route, CORE_UNATTENDED);
    return MPI_SUCCESS;
}

int mpi_sendrecv(const void *sendbuf, MPI_Count sendcount, Datatype *sendtype, int dest,
                 int sendtag, void *recvbuf, MPI_Count recvcount, Datatype *recvtype, int source,
                 int recvtag, Comm *comm, MPI_Status *status)
{
    Route out, in;
    TRY(route_send(sendbuf, sendcount, sendtype, dest, sendtag, comm, &out));
    TRY(route_receive(recvbuf, recvcount, recvtype, source, recvtag, comm, &in));
    bool sent = try_send(out);
    Operation receive;
    receive_start(&receive, in, 0);
    if (!sent)
        send_and_wait(copy_of(&out), 0);
    return receive_finish(&receive, status);
}
