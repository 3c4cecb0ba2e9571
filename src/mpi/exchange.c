/* A send and a receive under one request, and exchanges that replace their buffer. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/point_to_point.h"

/* What is sent in place of a buffer that is being replaced. */
typedef struct {
    Buffer bytes;
    Gpu *gpu; /* that holds it, or NULL */
} Copy;

typedef struct {
    Operation send, receive;
    Request *request;
    Copy copy;
} Exchange;

static void end_if_both_have(Exchange *exchange)
{
    if (operation_has_ended(&exchange->send) && operation_has_ended(&exchange->receive))
        request_end(exchange->request);
}

static void send_ended(Operation *send)
{
    end_if_both_have(CONTAINER_OF(send, Exchange, send));
}

static void receive_ended(Operation *receive)
{
    end_if_both_have(CONTAINER_OF(receive, Exchange, receive));
}

static int report(Request *request, MPI_Status *status)
{
    return receive_report(&((Exchange *)request->state)->receive, status);
}

static int cancel(Request *request)
{
    Exchange *exchange = request->state;
    core_cancel(endpoint, &exchange->send);
    core_cancel(endpoint, &exchange->receive);
    return MPI_SUCCESS;
}

static int destroy(Request *request)
{
    Exchange *exchange = request->state;
    buffer_release(exchange->send.buffer);
    buffer_release(exchange->receive.buffer);
    if (exchange->copy.gpu)
        gpu_give_back(exchange->copy.gpu, exchange->copy.bytes.base, exchange->copy.bytes.length);
    else
        free(exchange->copy.bytes.base);
    free(exchange);
    return MPI_SUCCESS;
}

static void tell_awaited(const Request *request)
{
    const Exchange *exchange = request->state;
    core_awaits_operation(endpoint, &exchange->receive);
    core_awaits_operation(endpoint, &exchange->send);
}

static const RequestClass exchange_class = {NULL, report, cancel, destroy, tell_awaited};

static Request *start_exchange(Route out, Route in, Copy copy)
{
    Exchange *exchange = allocate(sizeof *exchange);
    exchange->copy = copy;
    exchange->request = request_create(&exchange_class, &in.comm->object, exchange);
    send_start(&exchange->send, out, CORE_UNATTENDED);
    receive_start(&exchange->receive, in, CORE_UNATTENDED);
    exchange->send.on_end = send_ended;
    exchange->receive.on_end = receive_ended;
    end_if_both_have(exchange);
    return exchange->request;
}

int mpi_isendrecv(const void *sendbuf, MPI_Count sendcount, Datatype *sendtype, int dest,
                  int sendtag, void *recvbuf, MPI_Count recvcount, Datatype *recvtype, int source,
                  int recvtag, Comm *comm, Request **request)
{
    Route out, in;
    TRY(route_send(sendbuf, sendcount, sendtype, dest, sendtag, comm, &out));
    TRY(route_receive(recvbuf, recvcount, recvtype, source, recvtag, comm, &in));
    *request = start_exchange(out, in, (Copy){});
    return MPI_SUCCESS;
}

static Copy room_to_copy(Buffer buffer)
{
    Gpu *gpu = buffer_is_on_device(buffer) ? gpu_allocation(buffer_first_byte(buffer)).gpu : NULL;
    void *memory = gpu ? gpu_take(gpu, buffer.length) : NULL;
    return memory ? (Copy){buffer_on_device(buffer_of_bytes(memory, buffer.length)), gpu}
                  : (Copy){buffer_of_bytes(malloc(buffer.length), buffer.length), NULL};
}

int mpi_isendrecv_replace(void *buf, MPI_Count count, Datatype *datatype, int dest, int sendtag,
                          int source, int recvtag, Comm *comm, Request **request)
{
    Route out, in;
    TRY(route_send(buf, count, datatype, dest, sendtag, comm, &out));
    TRY(route_receive(buf, count, datatype, source, recvtag, comm, &in));
    Copy copy = {};
    uint64_t length = out.buffer.length;
    if (length && try_send(out)) {
        out.rank = MPI_PROC_NULL;
    } else if (length && in.buffer.length) {
        copy = room_to_copy(out.buffer);
        if (!copy.bytes.base)
            return fail(MPI_ERR_NO_MEM, "no memory for a copy of the %" PRIu64 " bytes", length);
        buffer_copy(copy.bytes, out.buffer, length);
        out.buffer = copy.bytes;
    }
    *request = start_exchange(out, in, copy);
    return MPI_SUCCESS;
}

int mpi_sendrecv_replace(void *buf, MPI_Count count, Datatype *datatype, int dest, int sendtag,
                         int source, int recvtag, Comm *comm, MPI_Status *status)
{
    Request *request;
    TRY(mpi_isendrecv_replace(buf, count, datatype, dest, sendtag, source, recvtag, comm,
                              &request));
    return request_wait(&request, status);
}
