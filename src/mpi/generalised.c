/* Generalised requests: the program does the work, and says when it is done.
 *
 * Its callbacks run without the library's lock. They commonly take a lock of the program's, which
 * the thread that calls MPI_Grequest_complete may hold.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "base/lock.h"
#include "mpi/bodies.h"
#include "mpi/error.h"
#include "mpi/request.h"

typedef struct {
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *release;
    MPI_Grequest_cancel_function *cancel;
    void *state;
} Callbacks;

static int report_generalised(Request *request, MPI_Status *status)
{
    const Callbacks *callbacks = request->state;
    return callbacks->query ? UNLOCKED(callbacks->query(callbacks->state, status)) : MPI_SUCCESS;
}

static int cancel_generalised(Request *request)
{
    Callbacks callbacks = *(Callbacks *)request->state;
    int complete = operation_has_ended(&request->operation);
    return callbacks.cancel ? UNLOCKED(callbacks.cancel(callbacks.state, complete)) : MPI_SUCCESS;
}

/* Takes the callbacks from the request, so that only the first call does anything. */
static int destroy_generalised(Request *request)
{
    Callbacks *callbacks = request->state;
    if (!callbacks)
        return MPI_SUCCESS;
    request->state = NULL;
    int error = callbacks->release ? UNLOCKED(callbacks->release(callbacks->state)) : MPI_SUCCESS;
    free(callbacks);
    return error;
}

static const RequestClass generalised_class = {
    .report = report_generalised, .cancel = cancel_generalised, .destroy = destroy_generalised};

int mpi_grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
                       MPI_Grequest_cancel_function *cancel_fn, void *extra_state,
                       Request **request)
{
    Callbacks *callbacks = allocate(sizeof *callbacks);
    *callbacks = (Callbacks){query_fn, free_fn, cancel_fn, extra_state};
    *request = request_create(&generalised_class, NULL, callbacks);
    return MPI_SUCCESS;
}

/* The program may have freed the request, and its free callback is then due here. */
int mpi_grequest_complete(MPI_Request handle)
{
    Request *request = handle_find_added(KIND_REQUEST, HANDLE_VALUE(handle));
    if (!request || request->class != &generalised_class)
        return fail(MPI_ERR_REQUEST, "the request is not a generalised one");
    if (operation_has_ended(&request->operation))
        return fail(MPI_ERR_REQUEST, "the request is complete already");
    request_end(request);
    return request->stage == REQUEST_ABANDONED ? destroy_generalised(request) : MPI_SUCCESS;
}
