/* Requests. Sends and receives are built in; every other kind supplies a RequestClass.
 *
 * A request has ended when its `operation` has, so waiting never asks a kind. Requests are pooled
 * and keep their handle from one use to the next.
 */
#pragma once

#include "core/core.h"
#include "mpi/handle.h"

/* Each function may be NULL, and returns an error class. */
typedef struct {
    /* Makes the kind persistent. The request is active and not ended when this is called. */
    int (*start)(Request *request);
    /* Gives the result of an ended request, perhaps more than once. `status` is never
     * MPI_STATUS_IGNORE, and starts out empty. */
    int (*report)(Request *request, MPI_Status *status);
    int (*cancel)(Request *request);
    /* Frees `state`, once the request has ended or is inactive and the program has let go of it. */
    int (*destroy)(Request *request);
    /* Says whom an external operation that has not ended waits for; see core/account.h. */
    void (*tell_awaited)(const Request *request);
} RequestClass;

typedef enum {
    REQUEST_UNUSED,
    REQUEST_RECEIVE, /* active and of no class, as is the next */
    REQUEST_SEND,
    REQUEST_ACTIVE,
    REQUEST_INACTIVE,
    REQUEST_FINISHED,  /* the shared one */
    REQUEST_ABANDONED, /* freed by the program while active */
} RequestStage;

struct Request {
    uint32_t handle;
    RequestStage stage;
    Object *owner; /* retained; its error handler hears of the request's failure. May be NULL. */
    Request *next; /* among the unused, or the abandoned */
    Operation operation;
    const RequestClass *class;
    void *state; /* the class's own */
};

/* Active and not ended, or inactive if the class is persistent. */
Request *request_create(const RequestClass *class, Object *owner, void *state);

/* For a send or a receive, whose operation the caller starts. */
Request *request_take(RequestStage stage, Object *owner);

/* The result of an ended request, which stays as it is. An error is blamed on its owner. */
int request_report(Request *request, MPI_Status *status);

/* Reports an ended request, then frees it and sets `*request` to NULL, or makes it inactive. */
int request_conclude(Request **request, MPI_Status *status);

/* Frees the commonest requests, a send that left at once and a contiguous receive that has
 * succeeded, for a caller that wants no status. Returns false, and does nothing, for any other. */
bool request_drop(MPI_Request handle);

/* Ends an active request, from any thread or callback that holds the lock. */
void request_end(Request *request);

/* One shared request that has ended with an empty status, for work that finished at once. */
Request *request_finished(void);

COLD void request_tell_awaited(const Request *request);

/* As MPI_Wait. Sets `*request` to NULL unless it is persistent. */
int request_wait(Request **request, MPI_Status *status);

/* As MPI_Request_free: an active request is destroyed when it ends. */
int request_release(Request *request);

/* Waits for the sends and receives on `owner` that the program freed while they were active. */
void request_finish_freed(const Object *owner);

/* The same for all of a session, or of the world model if that is NULL, but not for a receive that
 * has no message. */
void request_finish_session(const Session *session);

int request_from_handle(MPI_Request handle, Request **request);

static inline MPI_Request request_to_handle(const Request *request)
{
    return request ? HANDLE_OF(MPI_Request, request->handle) : MPI_REQUEST_NULL;
}

/* A message that a matched probe has claimed. */
int message_from_handle(MPI_Message handle, Matched **message);
MPI_Message message_to_handle(const Matched *message);
