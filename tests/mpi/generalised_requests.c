/* A generalised request's callbacks run when the standard says, and their errors are passed on. */
/* ranks: 1 */
/* threaded */
#include <pthread.h>
#include <unistd.h>

#include "communicators.h"

typedef struct {
    MPI_Request request;
    int queries, frees, cancels_before, cancels_after, error;
} Work;

static int query(void *state, MPI_Status *status)
{
    Work *work = state;
    work->queries++;
    status->MPI_TAG = 42;
    MPI_Status_set_elements(status, MPI_INT, 3);
    return work->error;
}

static int release(void *state)
{
    ((Work *)state)->frees++;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
    Work *work = state;
    ++*(complete ? &work->cancels_after : &work->cancels_before);
    return MPI_SUCCESS;
}

static MPI_Request begin(Work *work)
{
    *work = (Work){};
    MPI_Grequest_start(query, release, cancel, work, &work->request);
    return work->request;
}

static void *complete_later(void *state)
{
    usleep(50000); /* long enough for the waiter to fall asleep */
    MPI_Grequest_complete(((Work *)state)->request);
    return NULL;
}

int main(void)
{
    Work work;
    MPI_Status status;
    pthread_t thread;
    int count;
    world_begin(MPI_THREAD_MULTIPLE);

    MPI_Request request = begin(&work);
    pthread_create(&thread, NULL, complete_later, &work);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(work.queries == 1 && work.frees == 1 && status.MPI_TAG == 42 && count == 3);

    request = begin(&work);
    MPI_Request_free(&request);
    CHECK_EQUAL(work.frees, 0);
    MPI_Grequest_complete(work.request);
    CHECK(work.queries == 0 && work.frees == 1);

    return_errors(true);
    request = begin(&work);
    work.error = MPI_ERR_IO;
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    CHECK_FAILS(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
    MPI_Cancel(&request);
    CHECK_FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK(work.cancels_before == 1 && work.cancels_after == 1 && work.frees == 1);
    return MPI_Finalize();
}
