/* The life of one request: the pool, starting, concluding, cancelling and freeing. */
#include "mpi/request.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/point_to_point.h"

enum { REQUESTS_FOR_EACH_BLOCK = 64 };

static Request *unused;
static Request finished = {.stage = REQUEST_FINISHED, .operation.progress = OPERATION_DONE};

/* Requests that the program freed while active. Destroying one may call the program or wait, which
 * the callback that ends it must not; so they are looked over later, as their number doubles. */
static Request *abandoned;
static uint64_t abandoned_count, next_sweep;

/* It is the first request, so its handle is a constant. */
__attribute__((constructor)) static void add_finished(void)
{
    finished.handle = handle_add(KIND_REQUEST, &finished);
}

COLD static void grow_pool(void)
{
    Request *block = allocate_zeroed(REQUESTS_FOR_EACH_BLOCK, sizeof *block);
    for (int i = 0; i < REQUESTS_FOR_EACH_BLOCK; i++) {
        block[i].handle = handle_add(KIND_REQUEST, &block[i]);
        block[i].next = i + 1 < REQUESTS_FOR_EACH_BLOCK ? &block[i + 1] : NULL;
    }
    unused = block;
}

Request *request_take(RequestStage stage, Object *owner)
{
    if (UNLIKELY(!unused))
        grow_pool();
    Request *request = unused;
    unused = request->next;
    request->stage = stage;
    request->owner = owner;
    if (owner)
        object_retain(owner);
    return request;
}

static void put_back(Request *request)
{
    Object *owner = request->owner;
    request->stage = REQUEST_UNUSED;
    request->next = unused;
    unused = request;
    if (LIKELY(owner))
        object_release(owner);
}

static void activate(Request *request)
{
    request->stage = REQUEST_ACTIVE;
    request->operation.progress = OPERATION_EXTERNAL;
}

Request *request_create(const RequestClass *class, Object *owner, void *state)
{
    Request *request = request_take(REQUEST_INACTIVE, owner);
    request->class = class;
    request->state = state;
    request->operation.progress = OPERATION_DONE;
    if (!class->start)
        activate(request);
    return request;
}

void request_end(Request *request)
{
    request->operation.progress = OPERATION_DONE;
    core_wake(endpoint, core_self(endpoint));
}

Request *request_finished(void)
{
    return &finished;
}

int request_from_handle(MPI_Request handle, Request **request)
{
    *request = handle_find_added(KIND_REQUEST, HANDLE_VALUE(handle));
    if (LIKELY(*request && (*request)->stage != REQUEST_UNUSED &&
               (*request)->stage != REQUEST_ABANDONED))
        return MPI_SUCCESS;
    *request = NULL;
    return error_is_certain(
        handle_refuse(KIND_REQUEST, HANDLE_VALUE(handle), handle == MPI_REQUEST_NULL));
}

static int blame(const Request *request, int error)
{
    if (UNLIKELY(error))
        error_blame(request->owner);
    return error;
}

NOINLINE static int report_by_class(Request *request, MPI_Status *status)
{
    MPI_Status ignored = {};
    if (status == MPI_STATUS_IGNORE)
        status = &ignored;
    status_set_empty(status);
    return request->class->report ? request->class->report(request, status) : MPI_SUCCESS;
}

int request_report(Request *request, MPI_Status *status)
{
    if (LIKELY(request->stage == REQUEST_RECEIVE))
        return blame(request, receive_report(&request->operation, status));
    if (request->stage == REQUEST_ACTIVE)
        return blame(request, report_by_class(request, status));
    if (request->stage == REQUEST_SEND)
        send_report(&request->operation, status);
    else
        status_set_empty(status);
    return MPI_SUCCESS;
}

NOINLINE static int destroy(Request *request)
{
    int error = MPI_SUCCESS;
    const RequestClass *class = request->class;
    if (!class)
        buffer_release(request->operation.buffer);
    else if (class->destroy)
        error = blame(request, class->destroy(request));
    request->class = NULL;
    put_back(request);
    return error;
}

int request_conclude(Request **place, MPI_Status *status)
{
    Request *request = *place;
    int error = request_report(request, status);
    if (LIKELY(request->stage == REQUEST_RECEIVE || request->stage == REQUEST_SEND)) {
        buffer_release(request->operation.buffer);
        put_back(request);
    } else if (request->stage != REQUEST_FINISHED) {
        if (request->class->start) {
            request->stage = REQUEST_INACTIVE;
            return error;
        }
        int late_error = destroy(request);
        error = error ? error : late_error;
    }
    *place = NULL;
    return error;
}

bool request_drop(MPI_Request handle)
{
    if (HANDLE_VALUE(handle) == handle_base(KIND_REQUEST))
        return true;
    Request *request = handle_find_added(KIND_REQUEST, HANDLE_VALUE(handle));
    if (UNLIKELY(!request || request->stage != REQUEST_RECEIVE))
        return false;
    const Operation *receive = &request->operation;
    if (UNLIKELY(receive->progress != OPERATION_DONE || receive->buffer.layout ||
                 receive->envelope.length > receive->buffer.length))
        return false;
    put_back(request);
    return true;
}

void request_tell_awaited(const Request *request)
{
    if (request->operation.progress != OPERATION_EXTERNAL)
        core_awaits_operation(endpoint, &request->operation);
    else if (request->class->tell_awaited)
        request->class->tell_awaited(request);
    else
        core_awaits_thing(endpoint, "a request", 0);
}

int request_wait(Request **request, MPI_Status *status)
{
    CORE_WAIT_FOR(endpoint, operation_has_ended(&(*request)->operation),
                  request_tell_awaited(*request));
    return request_conclude(request, status);
}

static void sweep(void)
{
    Request *left = abandoned;
    abandoned = NULL;
    while (left) {
        Request *request = left;
        left = request->next;
        if (operation_has_ended(&request->operation)) {
            abandoned_count--;
            destroy(request);
        } else {
            request->next = abandoned;
            abandoned = request;
        }
    }
    next_sweep = 2 * abandoned_count;
}

static bool may_belong_to(const Request *request, const Session *session)
{
    const Object *owner = request->owner;
    return !owner || owner->kind != KIND_COMM || ((const Comm *)owner)->session == session;
}

/* Whether some freed send or receive is still to move data. A receive that has no message by the
 * end never will, and a class that does not use the core's operation answers for itself. */
static bool abandoned_are_moving(const Session *session)
{
    for (const Request *request = abandoned; request; request = request->next)
        if (!operation_has_ended(&request->operation) &&
            request->operation.progress != OPERATION_POSTED &&
            request->operation.progress != OPERATION_EXTERNAL && may_belong_to(request, session))
            return true;
    return false;
}

void request_finish_session(const Session *session)
{
    CORE_WAIT_UNTIL(endpoint, !abandoned_are_moving(session));
    sweep();
}

static bool has_abandoned_transfer(const Object *owner)
{
    for (const Request *request = abandoned; request; request = request->next)
        if (request->owner == owner && !operation_has_ended(&request->operation) &&
            request->operation.progress != OPERATION_EXTERNAL)
            return true;
    return false;
}

void request_finish_freed(const Object *owner)
{
    CORE_WAIT_UNTIL(endpoint, !has_abandoned_transfer(owner));
    sweep();
}

int request_release(Request *request)
{
    if (request->stage == REQUEST_FINISHED)
        return MPI_SUCCESS;
    if (operation_has_ended(&request->operation))
        return destroy(request);
    request->stage = REQUEST_ABANDONED;
    request->next = abandoned;
    abandoned = request;
    if (++abandoned_count > next_sweep) {
        core_progress(endpoint);
        sweep();
    }
    return MPI_SUCCESS;
}

int mpi_request_free(Request **request)
{
    Request *freed = *request;
    *request = NULL;
    return request_release(freed);
}

int mpi_cancel(Request **place)
{
    Request *request = *place;
    if (request->stage == REQUEST_RECEIVE || request->stage == REQUEST_SEND)
        core_cancel(endpoint, &request->operation);
    else if (request->stage == REQUEST_ACTIVE && request->class->cancel)
        return blame(request, request->class->cancel(request));
    return MPI_SUCCESS;
}

static int check_startable(const Request *request)
{
    if (LIKELY(request->stage == REQUEST_INACTIVE))
        return MPI_SUCCESS;
    bool persistent = request->class && request->class->start;
    return blame(request, fail(MPI_ERR_REQUEST, "the request %#x is %s", request->handle,
                               persistent ? "already active" : "not persistent"));
}

int mpi_start(Request **place)
{
    Request *request = *place;
    TRY(check_startable(request));
    activate(request);
    int error = request->class->start(request);
    if (UNLIKELY(error)) {
        request->stage = REQUEST_INACTIVE;
        request->operation.progress = OPERATION_DONE;
    }
    return blame(request, error);
}

int mpi_startall(int count, MPI_Request array_of_requests[])
{
    if (count < 0)
        return fail(MPI_ERR_COUNT, "the number of requests is negative: %d", count);
    for (int i = 0; i < count; i++) {
        Request *request;
        TRY(request_from_handle(array_of_requests[i], &request));
        TRY(mpi_start(&request));
    }
    return MPI_SUCCESS;
}
