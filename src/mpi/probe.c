/* Probes, and the messages that matched probes claim. */
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/point_to_point.h"

struct Matched {
    uint32_t handle;
    Message *message;
    Comm *comm; /* retained */
};

static Matched from_nobody;

int message_from_handle(MPI_Message handle, Matched **message)
{
    *message = handle == MPI_MESSAGE_NO_PROC
                   ? &from_nobody
                   : handle_find_added(KIND_MESSAGE, HANDLE_VALUE(handle));
    if (*message)
        return MPI_SUCCESS;
    return handle_refuse(KIND_MESSAGE, HANDLE_VALUE(handle), handle == MPI_MESSAGE_NULL);
}

MPI_Message message_to_handle(const Matched *message)
{
    if (message == &from_nobody)
        return MPI_MESSAGE_NO_PROC;
    return message ? HANDLE_OF(MPI_Message, message->handle) : MPI_MESSAGE_NULL;
}

static Matched *claim(Message *message, Comm *comm)
{
    Matched *matched = allocate(sizeof *matched);
    *matched = (Matched){handle_add(KIND_MESSAGE, matched), message, comm};
    object_retain(&comm->object);
    core_claim(endpoint, message);
    return matched;
}

/* Waits unless there is a `flag` to report in. Claims the message if `matched` is given. */
static int probe(int source, int tag, Comm *comm, int *flag, Matched **matched, MPI_Status *status)
{
    TRY(check_source(comm, source, tag));
    if (source == MPI_PROC_NULL) {
        status_set(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        if (flag)
            *flag = true;
        if (matched)
            *matched = &from_nobody;
        return MPI_SUCCESS;
    }
    Pattern pattern = comm_pattern(comm, source, tag);
    Message *message;
    if (flag) {
        message = core_poll_probe(endpoint, pattern);
        *flag = message != NULL;
    } else {
        CORE_WAIT_FOR(endpoint, (message = core_probe(endpoint, pattern)),
                      core_awaits_message(endpoint, pattern));
    }
    if (message)
        status_set_envelope(status, core_envelope(message)->tag, core_envelope(message)->length);
    if (matched)
        *matched = message ? claim(message, comm) : NULL;
    return MPI_SUCCESS;
}

int mpi_probe(int source, int tag, Comm *comm, MPI_Status *status)
{
    return probe(source, tag, comm, NULL, NULL, status);
}

int mpi_iprobe(int source, int tag, Comm *comm, int *flag, MPI_Status *status)
{
    return probe(source, tag, comm, flag, NULL, status);
}

int mpi_mprobe(int source, int tag, Comm *comm, Matched **message, MPI_Status *status)
{
    return probe(source, tag, comm, NULL, message, status);
}

int mpi_improbe(int source, int tag, Comm *comm, int *flag, Matched **message, MPI_Status *status)
{
    return probe(source, tag, comm, flag, message, status);
}

static int receive_matched(void *buf, MPI_Count count, const Datatype *datatype, Matched **message,
                           int flags, Request **request)
{
    Matched *matched = *message;
    if (matched == &from_nobody) {
        *request = request_take(REQUEST_RECEIVE, NULL);
        receive_start(&(*request)->operation, (Route){.rank = MPI_PROC_NULL}, 0);
        *message = NULL;
        return MPI_SUCCESS;
    }
    Buffer buffer;
    int error = datatype_buffer(datatype, buf, count, &buffer);
    if (error) {
        error_blame(&matched->comm->object);
        return error;
    }
    buffer_retain(buffer);
    *request = request_take(REQUEST_RECEIVE, &matched->comm->object);
    core_receive_claimed(endpoint, &(*request)->operation, matched->message, buffer, flags);
    handle_remove(KIND_MESSAGE, matched->handle);
    comm_release(matched->comm);
    free(matched);
    *message = NULL;
    return MPI_SUCCESS;
}

int mpi_imrecv(void *buf, MPI_Count count, Datatype *datatype, Matched **message, Request **request)
{
    return receive_matched(buf, count, datatype, message, CORE_UNATTENDED, request);
}

int mpi_mrecv(void *buf, MPI_Count count, Datatype *datatype, Matched **message, MPI_Status *status)
{
    Request *request;
    TRY(receive_matched(buf, count, datatype, message, 0, &request));
    return request_wait(&request, status);
}
