/* Persistent sends and receives: a checked route, which each start runs again. */
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/point_to_point.h"

static Route *route_of(const Request *request)
{
    return request->state;
}

/* The route holds the layout for as long as the request lives, so a start gives its own back. */

FLATTEN static int start_send(Request *request)
{
    if (try_send(*route_of(request))) {
        request->operation.progress = OPERATION_DONE;
    } else {
        send_start(&request->operation, *route_of(request), CORE_UNATTENDED);
        buffer_release(request->operation.buffer);
    }
    return MPI_SUCCESS;
}

static int start_synchronous(Request *request)
{
    send_start(&request->operation, *route_of(request), CORE_UNATTENDED | CORE_SYNCHRONOUS);
    buffer_release(request->operation.buffer);
    return MPI_SUCCESS;
}

FLATTEN static int start_receive(Request *request)
{
    receive_start(&request->operation, *route_of(request), CORE_UNATTENDED);
    buffer_release(request->operation.buffer);
    return MPI_SUCCESS;
}

static int report_send(Request *request, MPI_Status *status)
{
    send_report(&request->operation, status);
    return MPI_SUCCESS;
}

static int report_receive(Request *request, MPI_Status *status)
{
    return receive_report(&request->operation, status);
}

static int cancel(Request *request)
{
    core_cancel(endpoint, &request->operation);
    return MPI_SUCCESS;
}

static int destroy(Request *request)
{
    buffer_release(route_of(request)->buffer);
    free(request->state);
    return MPI_SUCCESS;
}

static const RequestClass send_class = {start_send, report_send, cancel, destroy, NULL};
static const RequestClass synchronous_class = {start_synchronous, report_send, cancel, destroy,
                                               NULL};
static const RequestClass receive_class = {start_receive, report_receive, cancel, destroy, NULL};

static int keep_route(const RequestClass *class, Route route, Request **request)
{
    Route *kept = allocate(sizeof *kept);
    *kept = route;
    buffer_retain(route.buffer);
    *request = request_create(class, &route.comm->object, kept);
    return MPI_SUCCESS;
}

int mpi_send_init(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag,
                  Comm *comm, Request **request)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    return keep_route(&send_class, route, request);
}

int mpi_ssend_init(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag,
                   Comm *comm, Request **request)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    return keep_route(&synchronous_class, route, request);
}

int mpi_recv_init(void *buf, MPI_Count count, Datatype *datatype, int source, int tag, Comm *comm,
                  Request **request)
{
    Route route;
    TRY(route_receive(buf, count, datatype, source, tag, comm, &route));
    return keep_route(&receive_class, route, request);
}
