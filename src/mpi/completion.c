/* Waiting for and testing requests, one or many. Every form is a Completion: which requests must
 * have ended, whether to wait for that, and whether to conclude them or only look.
 */
#include "mpi/bodies.h"
#include "mpi/call.h"
#include "mpi/point_to_point.h"

typedef struct {
    int count;
    MPI_Request *handles;
    bool wait, conclude;
} Completion;

#define WAITING(count, handles) ((Completion){count, handles, true, true})
#define TESTING(count, handles) ((Completion){count, handles, false, true})
#define LOOKING(count, handles) ((Completion){count, (MPI_Request *)(handles), false, false})

static bool has_ended(const Request *request)
{
    return operation_has_ended(&request->operation);
}

/* Polls once if that is needed. */
static bool test(const Request *request)
{
    if (!has_ended(request))
        core_poll(endpoint);
    core_push(endpoint);
    return has_ended(request);
}

static void report_nothing(MPI_Status *status)
{
    status_set_empty(status);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

static bool is_idle(const Request *request)
{
    return !request || request->stage == REQUEST_INACTIVE;
}

int mpi_wait(Request **request, MPI_Status *status)
{
    if (LIKELY(!is_idle(*request)))
        return request_wait(request, status);
    report_nothing(status);
    return MPI_SUCCESS;
}

int mpi_test(Request **request, int *flag, MPI_Status *status)
{
    *flag = !*request || test(*request);
    return *flag ? mpi_wait(request, status) : MPI_SUCCESS;
}

int mpi_request_get_status(Request *request, int *flag, MPI_Status *status)
{
    *flag = !request || test(request);
    if (is_idle(request))
        report_nothing(status);
    else if (*flag)
        return request_report(request, status);
    return MPI_SUCCESS;
}

static int check_length(int count)
{
    if (LIKELY(count >= 0))
        return MPI_SUCCESS;
    return fail(MPI_ERR_COUNT, "the number of requests is negative: %d", count);
}

/* A null or inactive request comes out as NULL. */
static int resolve(MPI_Request handle, Request **request)
{
    *request = NULL;
    if (handle == MPI_REQUEST_NULL)
        return MPI_SUCCESS;
    TRY(request_from_handle(handle, request));
    if (UNLIKELY(is_idle(*request)))
        *request = NULL;
    return MPI_SUCCESS;
}

static int complete(Completion how, int index, Request *request, MPI_Status *status)
{
    if (!how.conclude)
        return request_report(request, status);
    int error = request_conclude(&request, status);
    if (!request)
        how.handles[index] = MPI_REQUEST_NULL;
    return error;
}

static MPI_Status *status_at(MPI_Status *statuses, int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

/* A call that fails writes MPI_ERROR in every status that it fills. */
COLD static int note_error(MPI_Status *statuses, int index, int error, int so_far)
{
    if (statuses != MPI_STATUSES_IGNORE) {
        for (int i = 0; !so_far && i < index; i++)
            statuses[i].MPI_ERROR = MPI_SUCCESS;
        statuses[index].MPI_ERROR = error ? error_code(error) : MPI_SUCCESS;
    }
    if (so_far)
        return so_far;
    char text[MPI_MAX_ERROR_STRING];
    error_text(error_code(error), text);
    return fail(MPI_ERR_IN_STATUS, "%s", text);
}

COLD static void tell_awaited(int count, const MPI_Request *handles)
{
    for (int i = 0; i < count; i++) {
        const Request *request = handle_find_added(KIND_REQUEST, HANDLE_VALUE(handles[i]));
        if (request && !has_ended(request))
            request_tell_awaited(request);
    }
}

static int complete_all(Completion how, MPI_Status *statuses)
{
    int result = MPI_SUCCESS;
    core_push(endpoint);
    for (int i = 0; i < how.count; i++) {
        if (statuses == MPI_STATUSES_IGNORE && how.conclude) {
            while (i < how.count && LIKELY(request_drop(how.handles[i])))
                how.handles[i++] = MPI_REQUEST_NULL;
            if (i == how.count)
                break;
        }
        Request *request;
        TRY(resolve(how.handles[i], &request));
        int error = MPI_SUCCESS;
        if (request) {
            CORE_WAIT_FOR(endpoint, has_ended(request), tell_awaited(how.count, how.handles));
            error = complete(how, i, request, status_at(statuses, i));
            /* The standard does not ask for this, but programs written for MPICH read it. */
            if (statuses != MPI_STATUSES_IGNORE)
                statuses[i].MPI_ERROR = MPI_SUCCESS;
        } else {
            report_nothing(status_at(statuses, i));
        }
        if (UNLIKELY(error | result))
            result = note_error(statuses, i, error, result);
    }
    return result;
}

int mpi_waitall(int count, MPI_Request array_of_requests[], MPI_Status array_of_statuses[])
{
    TRY(check_length(count));
    return complete_all(WAITING(count, array_of_requests), array_of_statuses);
}

static int test_all(Completion how, int *flag, MPI_Status *statuses)
{
    TRY(check_length(how.count));
    *flag = false;
    for (int i = 0; i < how.count; i++) {
        Request *request;
        TRY(resolve(how.handles[i], &request));
        if (request && !test(request))
            return MPI_SUCCESS;
    }
    *flag = true;
    return complete_all(how, statuses);
}

int mpi_testall(int count, MPI_Request array_of_requests[], int *flag,
                MPI_Status array_of_statuses[])
{
    return test_all(TESTING(count, array_of_requests), flag, array_of_statuses);
}

int mpi_request_get_status_all(int count, const MPI_Request array_of_requests[], int *flag,
                               MPI_Status array_of_statuses[])
{
    return test_all(LOOKING(count, array_of_requests), flag, array_of_statuses);
}

/* `*index` is that of the first ended request; `count` if none has; MPI_UNDEFINED if all are idle.
 */
static int scan(Completion how, int *index, Request **request)
{
    bool any_active = false;
    for (*index = 0; *index < how.count; ++*index) {
        TRY(resolve(how.handles[*index], request));
        if (*request && has_ended(*request))
            return MPI_SUCCESS;
        any_active |= *request != NULL;
    }
    *request = NULL;
    if (!any_active)
        *index = MPI_UNDEFINED;
    return MPI_SUCCESS;
}

/* As scan, after waiting or polling. `*request` is NULL unless one has ended. */
static int find_ended(Completion how, int *index, Request **request)
{
    TRY(check_length(how.count));
    core_push(endpoint);
    TRY(scan(how, index, request));
    for (Waiter waiter = {}; *index == how.count;) {
        if (!how.wait) {
            core_poll(endpoint);
        } else if (UNLIKELY(waiter.is_asked)) {
            tell_awaited(how.count, how.handles);
            core_give_account(endpoint, &waiter);
        } else {
            core_wait_step(endpoint, &waiter);
        }
        TRY(scan(how, index, request));
        if (!how.wait)
            break;
    }
    return MPI_SUCCESS;
}

static int complete_any(Completion how, int *index, int *flag, MPI_Status *status)
{
    Request *request;
    TRY(find_ended(how, index, &request));
    *flag = *index != how.count;
    if (request)
        return complete(how, *index, request, status);
    if (*flag)
        report_nothing(status);
    *index = MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int mpi_waitany(int count, MPI_Request array_of_requests[], int *indx, MPI_Status *status)
{
    return complete_any(WAITING(count, array_of_requests), indx, &(int){}, status);
}

int mpi_testany(int count, MPI_Request array_of_requests[], int *indx, int *flag,
                MPI_Status *status)
{
    return complete_any(TESTING(count, array_of_requests), indx, flag, status);
}

int mpi_request_get_status_any(int count, const MPI_Request array_of_requests[], int *indx,
                               int *flag, MPI_Status *status)
{
    return complete_any(LOOKING(count, array_of_requests), indx, flag, status);
}

static int complete_some(Completion how, int *done, int *indices, MPI_Status *statuses)
{
    /* Requests that are always ready must not keep the others from ever advancing. */
    core_progress(endpoint);
    Request *request;
    int first, result = MPI_SUCCESS;
    TRY(find_ended(how, &first, &request));
    *done = first == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    for (int i = first; first != MPI_UNDEFINED && i < how.count; i++) {
        TRY(resolve(how.handles[i], &request));
        if (!request || !has_ended(request))
            continue;
        int error = complete(how, i, request, status_at(statuses, *done));
        if (error || result)
            result = note_error(statuses, *done, error, result);
        indices[(*done)++] = i;
    }
    return result;
}

int mpi_waitsome(int incount, MPI_Request array_of_requests[], int *outcount,
                 int array_of_indices[], MPI_Status array_of_statuses[])
{
    return complete_some(WAITING(incount, array_of_requests), outcount, array_of_indices,
                         array_of_statuses);
}

int mpi_testsome(int incount, MPI_Request array_of_requests[], int *outcount,
                 int array_of_indices[], MPI_Status array_of_statuses[])
{
    return complete_some(TESTING(incount, array_of_requests), outcount, array_of_indices,
                         array_of_statuses);
}

int mpi_request_get_status_some(int incount, const MPI_Request array_of_requests[], int *outcount,
                                int array_of_indices[], MPI_Status array_of_statuses[])
{
    return complete_some(LOOKING(incount, array_of_requests), outcount, array_of_indices,
                         array_of_statuses);
}
