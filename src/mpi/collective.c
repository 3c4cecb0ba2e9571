/* Carries out a described collective, at once or as a request; and the barrier, which needs no
 * describing.
 */
#include "mpi/collective.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/request.h"

void *call_table(Call *call, int count, size_t size)
{
    if (count * size > CALL_OWN_ROOM - call->own_used)
        return call->tables[!!call->tables[0]] = allocate(count * size);
    void *table = call->own + call->own_used;
    call->own_used += count * size;
    return table;
}

static int call_end(Call *call, int error)
{
    if (UNLIKELY(call->tables[0])) {
        free(call->tables[0]);
        free(call->tables[1]);
    }
    return error;
}

static int error_of(CollResult result)
{
    if (LIKELY(result == COLL_OK))
        return MPI_SUCCESS;
    if (result == COLL_TRUNCATED)
        return fail(MPI_ERR_TRUNCATE, "more data was sent than this rank's count and type hold");
    if (result == COLL_SHORT)
        return fail(MPI_ERR_COUNT, "less data was sent than this rank's count and type call for");
    return fail(MPI_ERR_NO_MEM, "no memory is left for the collective to work in");
}

/* While it waits, another thread may free the communicator, the operation or a datatype. */
static inline int run(Comm *comm, const Collective *collective)
{
    const Reducer *reducer = collective->reducer;
    object_retain(&comm->object);
    if (reducer)
        op_retain_reducer(reducer);
    CollResult result = coll_run(comm->team, collective);
    if (reducer)
        op_release_reducer(reducer);
    comm_release(comm);
    return error_of(result);
}

int call_run(Call *call, int error)
{
    return call_end(call, error ? error : run(call->comm, &call->collective));
}

static void end_request(void *request)
{
    request_end(request);
}

static int start(Request *request)
{
    if (plan_start(request->state, end_request, request))
        request_end(request);
    return MPI_SUCCESS;
}

static int report(Request *request, MPI_Status *status)
{
    (void)status;
    return error_of(plan_result(request->state));
}

static int cancel(Request *request)
{
    (void)request;
    return fail(MPI_ERR_REQUEST, "a collective cannot be cancelled");
}

static int destroy(Request *request)
{
    const Reducer *reducer = plan_reducer(request->state);
    if (reducer)
        op_release_reducer(reducer);
    plan_free(request->state);
    return MPI_SUCCESS;
}

static void tell_awaited(const Request *request)
{
    plan_tell_awaited(request->state);
}

static const RequestClass started_class = {NULL, report, cancel, destroy, tell_awaited};
static const RequestClass persistent_class = {start, report, cancel, destroy, tell_awaited};

static int make_request(Comm *comm, const Collective *collective, bool persistent,
                        Request **request)
{
    Plan *plan = plan_create(comm->team, collective, persistent);
    if (!plan)
        return error_of(COLL_NO_MEMORY);
    if (collective->reducer)
        op_retain_reducer(collective->reducer);
    *request = request_create(persistent ? &persistent_class : &started_class, &comm->object, plan);
    return persistent ? MPI_SUCCESS : start(*request);
}

int call_plan(Call *call, int error, bool persistent, Request **request)
{
    return call_end(call, error ? error
                                : make_request(call->comm, &call->collective, persistent, request));
}

static const Collective barrier = {.kind = COLL_BARRIER};

int mpi_barrier(Comm *comm)
{
    return run(comm, &barrier);
}

int mpi_ibarrier(Comm *comm, Request **request)
{
    return make_request(comm, &barrier, false, request);
}

int mpi_barrier_init(Comm *comm, Info *info, Request **request)
{
    (void)info;
    return make_request(comm, &barrier, true, request);
}
