/* Buffered sends: a message that cannot leave at once is copied, and sent from the copy.
 *
 * A buffer is a budget. Each pending message is charged its length and MPI_BSEND_OVERHEAD, so a
 * send fails only if the program's own sum says that it must, never for fragmentation. Copies are
 * laid end to end in the program's memory, from its start whenever it has emptied; one that the
 * budget allows but that finds no room there goes to the heap.
 */
#include "mpi/buffered.h"

#include <inttypes.h>
#include <stdlib.h>

#include "mpi/bodies.h"
#include "mpi/point_to_point.h"
#include "mpi/session.h"

struct SendBuffer {
    char *memory; /* or MPI_BUFFER_AUTOMATIC */
    uint64_t size, charged;
    uint64_t filled; /* how far into `memory` copies reach */
    bool on_device;  /* so that no copy is kept there */
    int residents;   /* how many copies are in it */
    List pending;    /* oldest first; the first is never a flush */
};

/* A message, or a flush that waits for the messages ahead of it. */
typedef struct {
    List link;
    Request *flush;
    SendBuffer *buffer;
    List among_messages;
    const Session *session; /* only compared */
    uint64_t length;
    bool resident;
    Operation send;
    char copy[]; /* unless it is resident */
} Pending;

static SendBuffer *process_buffer;
static List messages = {&messages, &messages}; /* pending in any buffer */

static const RequestClass flush_class;

static void end_due_flushes(SendBuffer *buffer)
{
    LIST_FOR_EACH (node, &buffer->pending) {
        Pending *first = CONTAINER_OF(node, Pending, link);
        if (!first->flush)
            return;
        list_remove(node);
        request_end(first->flush);
        free(first);
    }
}

static void on_sent(Operation *send)
{
    Pending *message = CONTAINER_OF(send, Pending, send);
    SendBuffer *buffer = message->buffer;
    buffer->charged -= message->length + MPI_BSEND_OVERHEAD;
    if (message->resident && !--buffer->residents)
        buffer->filled = 0;
    list_remove(&message->among_messages);
    list_remove(&message->link);
    free(message);
    end_due_flushes(buffer);
}

static bool can_afford(const SendBuffer *buffer, uint64_t length)
{
    return buffer->memory == MPI_BUFFER_AUTOMATIC ||
           length + MPI_BSEND_OVERHEAD <= buffer->size - buffer->charged;
}

/* Word that a receive has finished can be overtaken, on another rail, by what the receiver sends
 * next. So a message that has been matched is waited for before a send is refused. */
static bool will_free_room(const SendBuffer *buffer)
{
    LIST_FOR_EACH (node, &buffer->pending) {
        const Pending *message = CONTAINER_OF(node, Pending, link);
        if (!message->flush && message->send.progress == OPERATION_MATCHED)
            return true;
    }
    return false;
}

static int send_copy(SendBuffer *buffer, Route route)
{
    Buffer data = route.buffer;
    bool resident = !buffer->on_device && data.length < buffer->size - buffer->filled;
    Pending *message = malloc(sizeof *message + (resident ? 0 : data.length));
    if (!message)
        return fail(MPI_ERR_NO_MEM, "there is no memory to buffer %" PRIu64 " bytes", data.length);
    *message = (Pending){.buffer = buffer,
                         .session = route.comm->session,
                         .length = data.length,
                         .resident = resident};
    char *copy = resident ? buffer->memory + buffer->filled : message->copy;
    buffer->filled += resident ? data.length : 0;
    buffer->residents += resident;
    buffer->charged += data.length + MPI_BSEND_OVERHEAD;
    list_append(&messages, &message->among_messages);
    list_append(&buffer->pending, &message->link);

    buffer_read(data, 0, copy, data.length);
    route.buffer = buffer_of_bytes(copy, data.length);
    send_start(&message->send, route, CORE_UNATTENDED);
    operation_when_ended(&message->send, on_sent);
    return MPI_SUCCESS;
}

static SendBuffer *buffer_for(const Comm *comm)
{
    if (comm->send_buffer)
        return comm->send_buffer;
    return comm->session && comm->session->send_buffer ? comm->session->send_buffer
                                                       : process_buffer;
}

static int send_buffered(Route route)
{
    if (route.rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    SendBuffer *buffer = buffer_for(route.comm);
    Buffer data = route.buffer;
    if (!buffer)
        return fail(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
    while (!can_afford(buffer, data.length)) {
        CORE_WAIT_UNTIL(endpoint, can_afford(buffer, data.length) || !will_free_room(buffer));
        if (!can_afford(buffer, data.length) && (!buffer->charged || !core_progress(endpoint)))
            return fail(MPI_ERR_BUFFER,
                        "a message of %" PRIu64
                        " bytes and MPI_BSEND_OVERHEAD do not fit the %" PRIu64
                        " bytes free in a buffer of %" PRIu64,
                        data.length, buffer->size - buffer->charged, buffer->size);
    }
    return try_send(route) ? MPI_SUCCESS : send_copy(buffer, route);
}

int mpi_bsend(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag, Comm *comm)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    return send_buffered(route);
}

int mpi_ibsend(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag, Comm *comm,
               Request **request)
{
    TRY(mpi_bsend(buf, count, datatype, dest, tag, comm));
    *request = request_finished();
    return MPI_SUCCESS;
}

/* The persistent form. */

static int start_repeated(Request *request)
{
    TRY(send_buffered(*(Route *)request->state));
    request_end(request);
    return MPI_SUCCESS;
}

static int destroy_repeated(Request *request)
{
    Route *route = request->state;
    buffer_release(route->buffer);
    free(route);
    return MPI_SUCCESS;
}

static const RequestClass repeated_class = {.start = start_repeated, .destroy = destroy_repeated};

int mpi_bsend_init(const void *buf, MPI_Count count, Datatype *datatype, int dest, int tag,
                   Comm *comm, Request **request)
{
    Route route;
    TRY(route_send(buf, count, datatype, dest, tag, comm, &route));
    Route *kept = allocate(sizeof *kept);
    *kept = route;
    buffer_retain(route.buffer);
    *request = request_create(&repeated_class, &comm->object, kept);
    return MPI_SUCCESS;
}

/* Attaching, flushing and detaching. */

void send_buffer_close(SendBuffer **place)
{
    SendBuffer *buffer = *place;
    if (!buffer)
        return;
    *place = NULL;
    CORE_WAIT_UNTIL(endpoint, list_is_empty(&buffer->pending));
    free(buffer);
}

static bool has_messages(const Session *session)
{
    LIST_FOR_EACH (node, &messages)
        if (CONTAINER_OF(node, Pending, among_messages)->session == session)
            return true;
    return false;
}

static void close_process_buffer(void)
{
    send_buffer_close(&process_buffer);
}

void send_buffers_finish(const Session *session)
{
    CORE_WAIT_UNTIL(endpoint, !has_messages(session));
    if (!session)
        close_process_buffer();
}

static int attach(SendBuffer **place, void *memory, MPI_Count size)
{
    if (*place)
        return fail(MPI_ERR_BUFFER, "a buffer is attached already; detach it first");
    if (memory == MPI_BUFFER_AUTOMATIC)
        size = 0;
    if (size < 0)
        return fail(MPI_ERR_ARG, "the buffer's size, %lld, is negative", (long long)size);
    if (size && !memory)
        return fail(MPI_ERR_BUFFER, "the buffer of %lld bytes is NULL", (long long)size);
    SendBuffer *buffer = *place = allocate(sizeof *buffer);
    *buffer = (SendBuffer){.memory = memory, .size = size, .on_device = size && gpu_holds(memory)};
    list_init(&buffer->pending);
    runtime_on_stop(close_process_buffer);
    return MPI_SUCCESS;
}

static int detach(SendBuffer **place, void *address, MPI_Count *size)
{
    void *memory = *place ? (*place)->memory : NULL;
    *size = *place ? (MPI_Count)(*place)->size : 0;
    memcpy(address, &memory, sizeof memory);
    send_buffer_close(place);
    return MPI_SUCCESS;
}

static int start_flush(SendBuffer *buffer, Request **request)
{
    if (!buffer || list_is_empty(&buffer->pending)) {
        *request = request_finished();
        return MPI_SUCCESS;
    }
    Pending *flush = allocate(sizeof *flush);
    *request = flush->flush = request_create(&flush_class, NULL, NULL);
    list_append(&buffer->pending, &flush->link);
    return MPI_SUCCESS;
}

static int flush(SendBuffer *buffer)
{
    Request *request;
    start_flush(buffer, &request);
    return request_wait(&request, MPI_STATUS_IGNORE);
}

int mpi_buffer_attach(void *buffer, MPI_Count size)
{
    return attach(&process_buffer, buffer, size);
}

int mpi_buffer_detach(void *buffer_addr, MPI_Count *size)
{
    return detach(&process_buffer, buffer_addr, size);
}

int mpi_buffer_flush(void)
{
    return flush(process_buffer);
}

int mpi_buffer_iflush(Request **request)
{
    return start_flush(process_buffer, request);
}

int mpi_comm_attach_buffer(Comm *comm, void *buffer, MPI_Count size)
{
    return attach(&comm->send_buffer, buffer, size);
}

int mpi_comm_detach_buffer(Comm *comm, void *buffer_addr, MPI_Count *size)
{
    return detach(&comm->send_buffer, buffer_addr, size);
}

int mpi_comm_flush_buffer(Comm *comm)
{
    return flush(comm->send_buffer);
}

int mpi_comm_iflush_buffer(Comm *comm, Request **request)
{
    return start_flush(comm->send_buffer, request);
}

int mpi_session_attach_buffer(Session *session, void *buffer, MPI_Count size)
{
    return attach(&session->send_buffer, buffer, size);
}

int mpi_session_detach_buffer(Session *session, void *buffer_addr, MPI_Count *size)
{
    return detach(&session->send_buffer, buffer_addr, size);
}

int mpi_session_flush_buffer(Session *session)
{
    return flush(session->send_buffer);
}

int mpi_session_iflush_buffer(Session *session, Request **request)
{
    return start_flush(session->send_buffer, request);
}
